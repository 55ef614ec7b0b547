#include "engine/tiled/fields.hpp"

#include "engine/tiled/field_arguments.hpp"
#include "engine/tiled/operations.hpp"

namespace snapfit::tiled {

gpu::GridCut cut_grid_gradient(const Graph& graph, u32 rows, const Occupancy& occupancy) {
  const int blocks = greater(1, occupancy.limits.multiprocessors / static_cast<int>(occupancy.members));
  return gpu::cut_grid(grid_at(graph, graph.nodes.front()), rows, blocks, occupancy.limits.shared_per_block);
}

void Operations::other(const Node& node, Mode /*mode*/) {
  const NodeParameters& own = plan_.parameters(node);
  if (plan_.graph().layers[node.index].kind == LayerKind::fourier) {
    return run_for_octets(FourierForward{.inputs = node.input.size(),
                                         .points = space_.values(0),
                                         .frequencies = parameters(own.frequencies),
                                         .sink = output_sink(node)});
  }
  run_for_octets(GridForward{.grid = grid_at(plan_.graph(), node),
                             .points = space_.values(0),
                             .table = parameters(own.weights),
                             .sink = output_sink(node)});
}

void Operations::other_backward(const Node& node) {
  if (plan_.graph().layers[node.index].kind == LayerKind::fourier) return;
  const NodeSpace& own = space_.of(node);
  const TurnedGridBatch turned{pass_.rows, own.turned_points, own.turned_gradient};
  run(launch_for_threads(pass_.rows),
      TurnGridBatch{{}, node.input.size(), space_.values(0), space_.gradient(1), plan_.layout(1), turned});
  const gpu::GridCut& cut = own.grid_cut;
  run({{static_cast<u32>(cut.tasks())}, GridGradient::kBlockThreads, cut.shared_bytes()},
      GridGradient{{},
                   grid_at(plan_.graph(), node),
                   cut,
                   turned,
                   own.weight_gradient.values,
                   static_cast<i64>(plan_.parameters(node).weights.size)});
}

}  // namespace snapfit::tiled
