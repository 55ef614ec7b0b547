#include "model/graph_builder.hpp"

#include <algorithm>
#include <utility>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "model/layer_definition.hpp"

namespace snapfit {
namespace {

double product(const Shape& shape) {
  double result = 1;
  for (const int size : shape) result *= size;
  return result;
}

Extent extent_of(const Shape& shape, bool signals) {
  if (shape.empty() || shape.size() > 3 || std::ranges::min(shape) < 1) {
    fail("a row must have one to three positive sizes, not [{}]", shape_text(shape));
  }
  if (product(shape) > limits::kValuesPerRow) {
    fail("a row of {} has more than {} values", shape_text(shape), limits::kValuesPerRow);
  }
  if (shape.size() == 1) return {shape[0], 1, 1};
  if (signals) return {shape[0], 1, shape[1]};
  return shape.size() == 2 ? Extent{1, shape[0], shape[1]} : Extent{shape[0], shape[1], shape[2]};
}

/// A block's layers have labels of their own.
std::string label_of(const Layer& layer) {
  return layer.body.empty() ? to_text(layer) : std::string(definition_of(layer.kind).name);
}

}  // namespace

GraphBuilder::GraphBuilder(const Shape& input, bool signals)
    : signals_(signals),
      extent_(extent_of(signals ? signal_shape(input) : input, signals)),
      flat_(!signals && input.size() == 1) {
  graph_.input = extent_;
}

int GraphBuilder::add_layers(const std::vector<Layer>& layers) {
  if (std::cmp_greater(keys_.size(), limits::kModelNesting)) {
    fail("residual blocks nest more than {} deep", limits::kModelNesting);
  }
  const int before = static_cast<int>(graph_.nodes.size());
  takes_activation_ = false;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    keys_.push_back(std::to_string(i));
    try {
      definition_of(layers[i].kind).build(layers[i], *this);
    } catch (const InputError& cause) {
      fail("layer {}, {}: {}", i + 1, label_of(layers[i]), cause_of(cause));
    }
    keys_.pop_back();
  }
  return before;
}

Graph GraphBuilder::finish() && {
  if (graph_.parameters == 0) fail("the model has nothing to learn: add a layer such as dense(10)");
  graph_.trainable = graph_.parameters;
  for (const ParameterTensor& tensor : statistics_) {
    const int offset = place(tensor);
    if (int& first = graph_.nodes[tensor.node].statistics; first == 0) first = offset;
  }
  return std::move(graph_);
}

Shape GraphBuilder::shape() const {
  if (flat_) return {extent_.size()};
  return signals_ ? Shape{extent_.channels, extent_.width} : Shape{extent_.channels, extent_.height, extent_.width};
}

void GraphBuilder::take_features_as_channels() {
  if (flat_) extent_ = {extent_.size(), 1, 1};
}

Node& GraphBuilder::start(const Layer& layer, Operation operation) {
  Node node;
  node.operation = operation;
  node.input = node.output = extent_;
  node.index = static_cast<int>(graph_.nodes.size());
  node.passes_gradient = graph_.parameters > 0;
  graph_.layers.push_back(layer);
  graph_.labels.push_back(label_of(layer));
  takes_activation_ = true;
  return graph_.nodes.emplace_back(node);
}

void GraphBuilder::set_output(const Shape& shape) {
  graph_.nodes.back().output = extent_ = extent_of(shape, signals_);
  flat_ = shape.size() == 1;
}

void GraphBuilder::slide(int channels, Window window) {
  if (flat_ && signals_) fail("it needs a signal, but gets {} plain features", extent_.size());
  if (flat_)
    fail("it needs an image, but gets {} plain features (is {} missing?)", extent_.size(), "input-shape"_option);
  const int spare_height = extent_.height + 2 * window.y_pad - window.height;
  const int spare_width = extent_.width + 2 * window.x_pad - window.span();
  if (signals_ && spare_width < 0)
    fail("its window spans {} samples, but its input has only {}", window.span(), extent_.width + 2 * window.x_pad);
  if (spare_height < 0 || spare_width < 0) {
    fail("its window is larger than its input of {}x{} pixels", extent_.height, extent_.width);
  }
  graph_.nodes.back().window = window;
  const int width = spare_width / window.stride + 1;
  set_output(signals_ ? Shape{channels, width} : Shape{channels, spare_height / window.stride + 1, width});
}

void GraphBuilder::add_activation(const Layer& layer) {
  if (takes_activation_) {
    graph_.labels.back() += " " + to_text(layer);
  } else {
    start(layer, Operation::identity);
  }
  graph_.nodes.back().activation = {layer.activation, layer.argument};
  takes_activation_ = false;
}

int GraphBuilder::add_parameters(std::string_view name, const Shape& shape, ParameterRole role, float initial) {
  return place(describe(name, shape, role, initial));
}

ParameterTensor& GraphBuilder::fix_parameters() {
  ParameterTensor& tensor = graph_.tensors.back();
  Node& node = graph_.nodes.back();
  (tensor.role == ParameterRole::bias ? node.fixed_biases : node.fixed_weights) = tensor.is_fixed = true;
  return tensor;
}

void GraphBuilder::add_statistics(std::string_view name, const Shape& shape, ParameterRole role, float initial) {
  statistics_.push_back(describe(name, shape, role, initial));
}

ParameterTensor GraphBuilder::describe(std::string_view name, const Shape& shape, ParameterRole role,
                                       float initial) const {
  return {.name = formatted("{}.{}", join(keys_, "."), name),
          .shape = shape,
          .role = role,
          .node = graph_.nodes.back().index,
          .initial = initial};
}

int GraphBuilder::place(ParameterTensor tensor) {
  if (graph_.parameters + product(tensor.shape) > limits::kParameters) {
    fail("the model would have more than {} parameters", limits::kParameters);
  }
  tensor.offset = graph_.parameters;
  tensor.size = static_cast<int>(product(tensor.shape));
  graph_.parameters += tensor.size;
  return graph_.tensors.emplace_back(std::move(tensor)).offset;
}

}  // namespace snapfit
