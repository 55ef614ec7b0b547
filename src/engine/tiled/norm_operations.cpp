// The operations of batch and layer normalisation.
#include "engine/tiled/operations.hpp"

namespace snapfit::tiled {

Norm Operations::norm(const Node& node) const {
  const NodeParameters& own = plan_.parameters(node);
  return {space_.values(node.index), parameters(own.weights), parameters(own.biases),
          space_.of(node).mean,      space_.of(node).inverse, node.activation};
}

void Operations::batch_statistics(const Node& node, Mode mode) {
  const NodeParameters& own = plan_.parameters(node);
  const Sweep sweep = describe_sweep(plan_, node, pass_.rows);
  const u32 columns = sweep.octets * kOctet;
  const int parts = mode == Mode::training ? space_.of(node).sweep_parts : 0;
  float* sums = space_.scratch();
  float* squares = sums + std::size_t{columns} * parts;
  if (parts > 0) run(launch_for(sweep, parts), ColumnMoments{{}, sweep, space_.values(node.index), sums, squares});
  run(launch_for_warps(columns), BatchStatistics{.lines = sweep.lines,
                                                 .columns = columns,
                                                 .parts = parts,
                                                 .sums = sums,
                                                 .squares = squares,
                                                 .running_mean = parameters(own.running_mean),
                                                 .running_variance = parameters(own.running_variance),
                                                 .norm = norm(node)});
}

Sweep Operations::output_sweep(const Node& node) const {
  Sweep sweep = describe_sweep(plan_, node, pass_.rows);
  if (plan_.is_pooled_away(node.index + 1)) sweep.lines = pass_.rows * plan_.layout(node.index + 2).extent.pixels();
  return sweep;
}

void Operations::batchnorm(const Node& node, Mode mode) {
  batch_statistics(node, mode);
  const Sweep sweep = output_sweep(node);
  const gpu::Launch launch = launch_for(sweep, choose_parts(sweep, context_.limits()));
  if (!plan_.is_pooled_away(node.index + 1))
    return run(launch, BatchNormForward{{}, sweep, norm(node), output_sink(node)});
  const Node& pool = plan_.graph().nodes[node.index + 1];
  run(launch, PooledNormForward{{}, sweep, norm(node), pooling(pool), space_.values(pool.index), output_sink(pool)});
}

void Operations::norm_gradients(const Node& node) {
  const NodeSpace& own = space_.of(node);
  const Sweep sweep = output_sweep(node);
  Norm swept = norm(node);
  if (plan_.is_pooled_away(node.index + 1)) swept.input = space_.values(node.index + 1);
  run(launch_for(sweep, own.sweep_parts), NormGradients{.sweep = sweep,
                                                        .by_line = node.operation == Operation::layernorm,
                                                        .norm = swept,
                                                        .gradient = space_.gradient(node.index + 1),
                                                        .scales = own.weight_gradient.values,
                                                        .biases = own.bias_gradient.values});
}

void Operations::batchnorm_backward(const Node& node) {
  const NodeSpace& own = space_.of(node);
  const Sweep sweep = describe_sweep(plan_, node, pass_.rows);
  const u32 columns = sweep.octets * kOctet;
  float* scales = own.weight_gradient.values;
  float* biases = own.bias_gradient.values;
  norm_gradients(node);
  if (own.sweep_parts > 1) run(launch_for_warps(columns), JoinGradients{{}, columns, own.sweep_parts, scales, biases});
  if (!node.passes_gradient) return;
  const gpu::Launch launch = launch_for(sweep, own.sweep_parts);
  const BatchNormBackward batch{
      {}, sweep, norm(node), space_.gradient(node.index + 1), scales, biases, input_gradient_sink(node)};
  if (!plan_.is_pooled_away(node.index + 1)) return run(launch, batch);
  run(launch, PooledNormBackward{{}, batch, pooling(plan_.graph().nodes[node.index + 1])});
}

gpu::Launch Operations::block_per_row(const Node& node) const {
  gpu::Launch launch = launch_for_threads(std::size_t{pass_.rows} * kThreads);
  launch.threads = static_cast<int>(lesser<u32>(round_up<u32>(plan_.layout(node.index).row_octets(), kWarp), kThreads));
  return launch;
}

void Operations::layernorm(const Node& node) {
  run(block_per_row(node), LayerNormForward{{}, norm(node), output_sink(node)});
}

void Operations::layernorm_backward(const Node& node) {
  norm_gradients(node);
  if (!node.passes_gradient) return;
  run(block_per_row(node),
      LayerNormBackward{{}, norm(node), space_.gradient(node.index + 1), input_gradient_sink(node)});
}

}  // namespace snapfit::tiled
