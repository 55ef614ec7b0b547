// Compiling kernels at run time with NVRTC.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/gpu/runtime.hpp"

namespace snapfit::gpu {

struct Target {
  int architecture;
  bool is_the_cards = true;  ///< Otherwise the code is PTX, which the driver compiles for a later card.
};

CompiledCode compile_for(std::string_view source, const std::vector<std::string>& options, Target target);

/// Names all that the result of `compile_for` depends on: the sources, the compiler's file and the
/// arguments. It does not load NVRTC.
std::string compilation_key(std::string_view source, const std::vector<std::string>& options, Target target);

}  // namespace snapfit::gpu
