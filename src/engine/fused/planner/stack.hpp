// A graph as the fused kernels see it: dense layers, with chains between them.
#pragma once

#include <vector>

#include "engine/engine.hpp"
#include "engine/fused/fused_arguments.hpp"

namespace snapfit::fused {

inline constexpr int kMaxWidth = 512;
inline constexpr int kMaxInputs = 4096;

struct Stack {
  Chain input_chain;
  /// With only what the graph decides filled in: sizes, parameters and chains.
  std::vector<LayerPlan> layers;
  std::vector<DropoutLayer> dropout;  ///< In the order of their masks.
  Refusal refusal;
};

Stack stack_of(const Graph& graph);

}  // namespace snapfit::fused
