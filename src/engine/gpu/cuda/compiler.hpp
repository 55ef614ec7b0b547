// Compiling kernels at run time with NVRTC.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace snapfit::gpu {

/// Names all that the result of `compile` depends on: the sources, the compiler's file and the
/// arguments. It does not load NVRTC.
std::string compilation_key(std::string_view source, const std::vector<std::string>& options, int architecture);

}  // namespace snapfit::gpu
