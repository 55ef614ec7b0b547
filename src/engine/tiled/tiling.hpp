// How work is cut into blocks. These are plain functions of a shape and a card's limits.
#pragma once

#include <string>
#include <string_view>

#include "engine/gpu/runtime.hpp"
#include "engine/tiled/arguments.hpp"
#include "engine/tiled/plan.hpp"
#include "engine/tiled/product_arguments.hpp"

namespace snapfit::tiled {

/// One of a node's three products, with no memory named yet. A dense layer is a convolution of one pixel.
Product describe_product(const Plan& plan, const Node& node, Role role, u32 rows);

struct Tiling {
  std::string_view source;
  std::string kernel;
  TileShape tile{};
  int parts = 1;  ///< That the depth is split into, when there are too few tiles to fill the card.
};

/// Whether the card has the asynchronous products that the fastest tiles use, for this precision.
bool has_group_products(const gpu::Limits& limits, Precision precision);

/// The tile and split that a model of the card expects to be fastest.
Tiling choose_tiling(const Product& product, Role role, Precision precision, const gpu::Limits& limits);

/// Completes `product` for `tiling`.
gpu::Launch launch_for(Product& product, const Tiling& tiling);

/// The sweep down the matrix whose columns are a node's biases: the channels or the whole row of its output.
Sweep describe_sweep(const Plan& plan, const Node& node, u32 rows);
int choose_parts(const Sweep& sweep, const gpu::Limits& limits);
gpu::Launch launch_for(const Sweep& sweep, int parts);

/// At least one thread for each of `count`.
gpu::Launch launch_for_threads(std::size_t count);
inline gpu::Launch launch_for_warps(std::size_t count) { return launch_for_threads(count * kWarp); }

}  // namespace snapfit::tiled
