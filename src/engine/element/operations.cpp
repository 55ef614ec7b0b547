#include "engine/element/operations.hpp"

#include <cstring>
#include <stdexcept>

namespace snapfit::element {

Operations::Operations(const Graph& graph, Runner& runner, std::size_t capacity, Mode mode)
    : graph_(graph),
      runner_(runner),
      features_(runner.make<float>(capacity * graph.input.size())),
      batch_(runner.make<float>(capacity * graph.input.size())),
      images_(runner.make<u32>(capacity)) {
  const bool training = mode == Mode::training;
  NodeView view{};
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
    views_.push_back(view);
    bodies_.push_back(bind(node, capacity));
  }
}

Operations::BoundBody Operations::bind(const Node& node, std::size_t capacity) const {
  const Layer& layer = graph_.layers[node.index];
  BoundBody bound;
  for_each_layer_body([&]<class Body>(Body) {
    if (Body::kKind != layer.kind) return;
    const std::size_t bytes = Body::scratch_bytes(node, capacity);
    bound = {[](const NodePass& at, Runner& runner) { Body::forward(at, runner); },
             [](const NodePass& at, Runner& runner) { Body::backward(at, runner); },
             bytes > 0 ? runner_.allocate(bytes) : nullptr};
  });
  if (bound.forward == nullptr) throw std::logic_error(to_text(layer) + " has no reference body");
  return bound;
}

void Operations::load(const Pass& pass, const Samples& samples, std::span<const u32> rows) {
  pass_ = pass;
  rows_ = static_cast<int>(rows.size());
  const std::size_t bytes = samples.expansion ? samples.width * sizeof(float) : samples.row_bytes();
  gathered_.resize(rows.size() * bytes);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (samples.expansion) {
      samples.write_inputs(rows[i], reinterpret_cast<float*>(&gathered_[i * bytes]));
    } else {
      std::memcpy(&gathered_[i * bytes], samples.row(rows[i]), bytes);
    }
  }
  runner_.upload(features_, gathered_.data(), gathered_.size());
  if (pass.augment.alternate) runner_.upload(images_, rows.data(), rows.size_bytes());
  runner_.run(LoadBatch{features_, samples.type, graph_.input, rows_, pass.augment, pass.settings.seed, pass.step,
                        batch_, pass.epoch, images_});
}

NodeView Operations::view(const Node& node) const {
  NodeView result = views_[node.index];
  result.rows = rows_;
  result.parameters = pass_.parameters;
  return result;
}

NodePass Operations::node_pass(const Node& node, Mode mode) const {
  return {.view = view(node),
          .graph = graph_,
          .training = mode == Mode::training,
          .settings = pass_.settings,
          .step = pass_.step,
          .skipped = views_[node.skip].input,
          .scratch = bodies_[node.index].scratch};
}

void Operations::forward_node(const Node& node, Mode mode) {
  bodies_[node.index].forward(node_pass(node, mode), runner_);
}

void Operations::backward_node(const Node& node) {
  bodies_[node.index].backward(node_pass(node, Mode::training), runner_);
}

void Operations::join_skip(const Node& add) { runner_.run(JoinSkip{view(add), views_[add.skip].input_gradient}); }

}  // namespace snapfit::element
