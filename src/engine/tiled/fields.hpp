// The layers that encode a point, which are only ever a graph's first.
#pragma once

#include "engine/gpu/grid_plan.hpp"
#include "engine/tiled/tiling.hpp"

namespace snapfit::tiled {

inline bool takes_other_layer(LayerKind kind) { return kind == LayerKind::fourier || kind == LayerKind::hashgrid; }

/// For a graph that starts with `hashgrid`, and batches of up to `rows`.
gpu::GridCut cut_grid_gradient(const Graph& graph, u32 rows, const Occupancy& occupancy);

}  // namespace snapfit::tiled
