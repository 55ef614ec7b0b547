#include "engine/element/operations.hpp"

#include <cstring>

namespace snapfit::element {

Operations::Operations(const Graph& graph, Runner& runner, std::size_t capacity, Mode mode)
    : graph_(graph),
      runner_(runner),
      features_(runner.make<float>(capacity * graph.input.size())),
      batch_(runner.make<float>(capacity * graph.input.size())) {
  const bool training = mode == Mode::training;
  NormView view{};
  view.parameter_gradients = training ? runner.make<float>(graph.trainable) : nullptr;
  view.output = batch_;
  for (const Node& node : graph.nodes) {
    const std::size_t count = capacity * node.output.size();
    view.node = node;
    view.input = view.output;
    view.input_gradient = view.output_gradient;
    view.output = runner.make<float>(count);
    view.before_activation = training && slope_needs_input(node.activation) ? runner.make<float>(count) : view.output;
    view.output_gradient = training ? runner.make<float>(count) : nullptr;
    if (node.operation == Operation::batchnorm) view.statistics = runner.make<GroupStatistics>(node.input.channels);
    if (node.operation == Operation::layernorm) view.statistics = runner.make<GroupStatistics>(capacity);
    views_.push_back(view);
  }
}

void Operations::load(const Pass& pass, const Samples& samples, std::span<const u32> rows) {
  pass_ = pass;
  rows_ = static_cast<int>(rows.size());
  const std::size_t bytes = samples.row_bytes();
  gathered_.resize(rows.size() * bytes);
  for (std::size_t i = 0; i < rows.size(); ++i) std::memcpy(&gathered_[i * bytes], samples.row(rows[i]), bytes);
  runner_.upload(features_, gathered_.data(), gathered_.size());
  runner_.run(
      LoadBatch{features_, samples.type, graph_.input, rows_, pass.augment, pass.settings.seed, pass.step, batch_});
}

NormView Operations::view(const Node& node) const {
  NormView result = views_[node.index];
  result.rows = rows_;
  result.parameters = pass_.parameters;
  return result;
}

DropoutMask Operations::mask(const Node& node, Mode mode) const {
  if (node.operation != Operation::dropout || mode == Mode::inference) return kKeepEverything;
  return dropout_mask(pass_.settings, pass_.step, node.index, node.rate);
}

void Operations::add(const Node& node) {
  runner_.run(PointwiseForward{view(node), kKeepEverything, views_[node.skip].input});
}

void Operations::embed(const Node& node) {
  int first_output = 0;
  for (const EmbeddedColumn& column : graph_.embedded) {
    runner_.run(EmbedForward{view(node), column, first_output});
    first_output = column.output + column.size;
  }
}

void Operations::pointwise(const Node& node, Mode mode) {
  runner_.run(PointwiseForward{view(node), mask(node, mode), nullptr});
}

void Operations::normalize(const Node& node, bool use_running) {
  runner_.run(NormStatistics{view(node), use_running});
  runner_.run(NormForward{view(node)});
}

void Operations::dense_backward(const Node& node) {
  runner_.run(DenseWeightGradient{view(node)});
  runner_.run(BiasGradient{view(node)});
  if (node.passes_gradient) runner_.run(DenseInputGradient{view(node)});
}

void Operations::conv_backward(const Node& node) {
  runner_.run(ConvWeightGradient{view(node)});
  runner_.run(BiasGradient{view(node)});
  if (node.passes_gradient) runner_.run(ConvInputGradient{view(node)});
}

void Operations::normalize_backward(const Node& node) {
  runner_.run(NormParameterGradient{view(node)});
  if (!node.passes_gradient) return;
  runner_.run(NormGradientMeans{view(node)});
  runner_.run(NormInputGradient{view(node)});
}

void Operations::embed_backward(const Node& node) {
  for (const EmbeddedColumn& column : graph_.embedded) runner_.run(EmbedWeightGradient{view(node), column});
}

void Operations::pointwise_backward(const Node& node) {
  runner_.run(PointwiseInputGradient{view(node), mask(node, Mode::training)});
}

void Operations::join_skip(const Node& add) { runner_.run(JoinSkip{view(add), views_[add.skip].input_gradient}); }

}  // namespace snapfit::element
