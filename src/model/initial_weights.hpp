#pragma once

#include <span>

#include "model/graph.hpp"

namespace snapfit {

/// Fills `graph.parameters` values. `he` is normal with variance 2 / fan-in and `xavier` is Glorot's
/// uniform, both with zero biases; `torch` draws weights and biases uniformly in ±1 / √fan-in. `identity` is as
/// `torch`, but a convolution's first filters pass its input on, and a last dense layer's weights have the deviation 1
/// / fan-in.
void draw_initial_weights(const Graph& graph, Init init, u64 seed, std::span<float> parameters);

}  // namespace snapfit
