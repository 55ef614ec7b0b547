#include "engine/cpu/plan.hpp"

#include <algorithm>

namespace snapfit::cpu {
namespace {

constexpr i64 kLineValues = kCacheLine / sizeof(float);

/// Returns the start of `count` more values, and moves `end` past them to the next cache line.
i64 take(i64& end, i64 count) {
  const i64 start = end;
  end += round_up(count, kLineValues);
  return start;
}

bool is_skipped_from(const Graph& graph, int tensor) {
  return std::ranges::any_of(graph.nodes,
                             [&](const Node& node) { return node.operation == Operation::add && node.skip == tensor; });
}

bool keeps_layout(const Node& node) {
  return !is_product(node) && node.operation != Operation::maxpool && node.operation != Operation::avgpool &&
         node.operation != Operation::embed && node.operation != Operation::other;
}

/// PyTorch keeps a unit's weights together, channel by channel and then tap by tap.
template <class Visit>
void for_product_weights(const ParameterTensor& tensor, const LayerPlan& layer, Visit visit) {
  const ProductPlan& product = layer.product;
  const Panels& panels = product.weights;
  i64 index = tensor.offset;
  for (i64 unit = 0; unit < layer.output.columns(); ++unit) {
    const i64 start = layer.weights + panels.offset(0, unit);
    const i64 pitch = panels.width_from(unit - unit % panels.panel);
    for (i64 channel = 0; channel < product.channels; ++channel) {
      for (i64 tap = 0; tap < product.taps; ++tap) visit(index++, start + (tap * product.channels + channel) * pitch);
    }
  }
}

/// Such a node's trainable values lie together, in the graph's order.
bool keeps_parameter_order(const Node& node) {
  return node.operation == Operation::embed || node.operation == Operation::other;
}

i64 trainable_values(const Graph& graph, const Node& node) {
  i64 count = 0;
  for (const ParameterTensor& tensor : graph.tensors) {
    if (tensor.node == node.index && tensor.offset < graph.trainable) count += tensor.size;
  }
  return count;
}

i64 packed_start(const ParameterTensor& tensor, const LayerPlan& layer) {
  switch (tensor.role) {
    case ParameterRole::bias: return layer.biases;
    case ParameterRole::frequency:
    case ParameterRole::running_mean: return layer.statistics;
    case ParameterRole::running_variance: return layer.statistics + layer.output.width();
    case ParameterRole::embedding:
    case ParameterRole::grid:
    case ParameterRole::weight:
    case ParameterRole::scale: break;
  }
  return layer.weights;
}

}  // namespace

GraphPlan::GraphPlan(const Graph& graph, const Kernels& kernels)
    : graph_(graph), kernels_(kernels), input_(graph.input, true, {}, kernels.lanes), row_values_(input_.row_size()) {
  for (const Node& node : graph_.nodes) add_layer(node);
  output_places_ = output().places();
  // Rows a large power of two long would crowd into a few sets of the cache, so those are copied.
  reads_rows_in_place_ = graph_.nodes.front().operation == Operation::dense && !is_skipped_from(graph_, 0) &&
                         graph_.input.size() % 256 != 0;
  place_parameters();
}

PaddedLayout GraphPlan::input_layout(const Node& node) const {
  const PaddedLayout& own = tensor(node.index);
  switch (node.operation) {
    // Forward, a window's values may lie anywhere; only their gradients need whole vectors.
    case Operation::conv:
      return {
          node.input, own.planar() && !node.passes_gradient, {node.window.y_pad, node.window.x_pad}, kernels_.lanes};
    case Operation::maxpool:
    case Operation::avgpool:
    case Operation::other:
    case Operation::batchnorm: return {node.input, false, {}, kernels_.lanes};
    default: return own;
  }
}

void GraphPlan::add_layer(const Node& node) {
  LayerPlan layer;
  layer.input = input_layout(node);
  layer.output = keeps_layout(node) ? layer.input : PaddedLayout(node.output, false, {}, kernels_.lanes);
  layer.staging = Staging(tensor(node.index), layer.input);
  if (node.operation == Operation::add) layer.skip_staging = Staging(tensor(node.skip), layer.input);
  if (is_product(node)) plan_product(node, layer);
  if (node.operation == Operation::layernorm) {
    layer.mask = Buffer(layer.input.row_size());
    for (const i64 place : layer.input.places()) layer.mask.data()[place] = 1;
  }
  if (node.passes_gradient && !is_skipped_from(graph_, node.index)) {
    layers_.back().slope_applied_by_next = node.operation != Operation::dense || layer.input.planar();
    const Node& before = graph_.nodes[node.index - 1];
    layer.in_place = node.operation == Operation::dropout && before.operation != Operation::other &&
                     traits_of(before.activation.kind).piecewise_linear;
  }
  if (!layer.in_place) row_values_ += layer.output.row_size();
  if (layer.staging.needed()) row_values_ += layer.input.row_size();
  layers_.push_back(std::move(layer));
}

void GraphPlan::plan_product(const Node& node, LayerPlan& layer) {
  const PaddedLayout& input = layer.input;
  const bool dense = node.operation == Operation::dense;
  ProductPlan& product = layer.product;
  product.taps = dense ? input.lines() : i64{node.window.height} * node.window.width;
  product.channels = dense ? input.columns() : node.input.channels;
  product.weights = {product.taps * product.channels, layer.output.width(), kernels_.panel};
  for (i64 tap = 0; tap < product.taps; ++tap) {
    for (i64 channel = 0; channel < product.channels; ++channel) {
      product.places.push_back(
          dense ? tap * input.pitch() + channel
                : input.offset(channel, tap / node.window.width, tap % node.window.width * node.window.dilation));
      if (channel % kernels_.lanes == 0) product.vector_places.push_back(product.places.back());
    }
  }
  if (node.passes_gradient) {
    product.transposed = {layer.output.columns(), product.taps * input.width(), kernels_.panel};
    product.transposed_at = take(transposed_weights_, product.transposed.size());
    for (i64 unit = 0; unit < layer.output.columns(); ++unit) product.units.push_back(unit);
  }
  row_products_ += layer.output.lines() * product.weights.size();
}

void GraphPlan::place_parameters() {
  for (LayerPlan& layer : layers_) layer.weights = take(parameters_, layer.product.weights.size());
  product_weights_ = parameters_;
  for (const Node& node : graph_.nodes) {
    LayerPlan& layer = layers_[node.index];
    const i64 size = node.operation == Operation::layernorm ? layer.output.row_size() : layer.output.width();
    const bool scales = node.operation == Operation::layernorm || node.operation == Operation::batchnorm;
    if (scales) layer.weights = take(parameters_, size);
    if (scales || is_product(node)) layer.biases = take(parameters_, size);
    if (keeps_parameter_order(node)) layer.weights = take(parameters_, trainable_values(graph_, node));
  }
  trainable_ = parameters_;
  for (const Node& node : graph_.nodes) {
    LayerPlan& layer = layers_[node.index];
    if (node.operation == Operation::batchnorm) layer.statistics = take(parameters_, 2 * layer.output.width());
  }
  for (const ParameterTensor& tensor : graph_.tensors) {
    if (tensor.role == ParameterRole::frequency) layers_[tensor.node].statistics = take(parameters_, tensor.size);
  }
}

void GraphPlan::reserve(i64 rows) {
  for (const Node& node : graph_.nodes) {
    if (!is_product(node)) continue;
    LayerPlan& layer = layers_[node.index];
    std::vector<i64>& corners = layer.product.corners;
    const i64 stride = node.window.stride;
    for (i64 row = std::ssize(corners) / node.output.pixels(); row < rows; ++row) {
      for (int y = 0; y < node.output.height; ++y) {
        for (int x = 0; x < node.output.width; ++x) {
          layer.product.line_starts.push_back(std::ssize(corners) * layer.output.pitch());
          corners.push_back(row * layer.input.row_size() + layer.input.offset(0, y * stride, x * stride));
        }
      }
    }
  }
}

/// Calls `visit(index in the graph's layout, index in ours)`.
template <class Visit>
void GraphPlan::for_parameters(Visit visit) const {
  for (const ParameterTensor& tensor : graph_.tensors) {
    const LayerPlan& layer = layers_[tensor.node];
    const i64 start = packed_start(tensor, layer);
    if (keeps_parameter_order(graph_.nodes[tensor.node]) && tensor.offset < graph_.trainable) {
      const i64 first = std::ranges::find(graph_.tensors, tensor.node, &ParameterTensor::node)->offset;
      for (i64 i = tensor.offset; i < tensor.offset + tensor.size; ++i) visit(i, layer.weights + i - first);
    } else if (tensor.role == ParameterRole::weight) {
      for_product_weights(tensor, layer, visit);
    } else if (graph_.nodes[tensor.node].operation == Operation::layernorm) {
      const i64 lines = layer.input.lines();
      for (i64 i = 0; i < tensor.size; ++i)
        visit(tensor.offset + i, start + i % lines * layer.input.pitch() + i / lines);
    } else {
      for (i64 i = 0; i < tensor.size; ++i) visit(tensor.offset + i, start + i);
    }
  }
}

void GraphPlan::pack(std::span<const float> values, float* packed) const {
  std::fill_n(packed, parameters_, 0.F);
  for_parameters([=](i64 theirs, i64 ours) { packed[ours] = values[theirs]; });
}

void GraphPlan::unpack(const float* packed, std::span<float> values) const {
  for_parameters([=](i64 theirs, i64 ours) { values[theirs] = packed[ours]; });
}

}  // namespace snapfit::cpu
