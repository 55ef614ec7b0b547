// Compiling a kernel source for the host.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace snapfit::emulator {

/// The path of a shared object, built unless it is newer than all that it includes. `source` is below
/// src/ or tests/. Of `options`, only definitions count.
std::string build_kernels(std::string_view source, const std::vector<std::string>& options, int architecture);

}  // namespace snapfit::emulator
