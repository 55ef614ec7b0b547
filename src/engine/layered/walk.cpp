#include "engine/layered/walk.hpp"

#include <stdexcept>

#include "core/format.hpp"

namespace snapfit {
namespace {

constexpr const char* kNotDeclined = "an engine was given a layer that it should have declined";

std::string profile_label(const Graph& graph, const Node& node, const Profiler& profiler) {
  return profiler.enabled() ? formatted("{} {}", node.index + 1, graph.labels[node.index]) : std::string();
}

}  // namespace

void LayerOperations::forward_node(const Node& node, Mode mode) {
  switch (node.operation) {
    case Operation::dense: return dense(node);
    case Operation::conv: return conv(node);
    case Operation::maxpool:
    case Operation::avgpool: return pool(node);
    case Operation::batchnorm: return batchnorm(node, mode);
    case Operation::layernorm: return layernorm(node);
    case Operation::add: return add(node);
    case Operation::embed: return embed(node);
    case Operation::dropout:
    case Operation::identity: return pointwise(node, mode);
    case Operation::other: return other(node, mode);
  }
}

void LayerOperations::backward_node(const Node& node) {
  switch (node.operation) {
    case Operation::dense: return dense_backward(node);
    case Operation::conv: return conv_backward(node);
    case Operation::maxpool:
    case Operation::avgpool: return pool_backward(node);
    case Operation::batchnorm: return batchnorm_backward(node);
    case Operation::layernorm: return layernorm_backward(node);
    case Operation::embed: return embed_backward(node);
    case Operation::add:
    case Operation::dropout:
    case Operation::identity: return pointwise_backward(node);
    case Operation::other: return other_backward(node);
  }
}

void LayerOperations::other(const Node& /*node*/, Mode /*mode*/) { throw std::logic_error(kNotDeclined); }
void LayerOperations::other_backward(const Node& /*node*/) { throw std::logic_error(kNotDeclined); }

std::optional<std::string> why_not_layers(const Graph& graph, bool (*takes)(LayerKind)) {
  for (const Node& node : graph.nodes) {
    const Layer& layer = graph.layers[node.index];
    if (node.operation == Operation::other && (takes == nullptr || !takes(layer.kind))) {
      return formatted("it has no kernel for {}", to_text(layer));
    }
  }
  return {};
}

void walk_forward(const Graph& graph, NodeOperations& operations, Mode mode, Profiler& profiler) {
  for (const Node& node : graph.nodes) {
    profiler.measure(Phase::forward, profile_label(graph, node, profiler),
                     [&] { operations.forward_node(node, mode); });
  }
}

void walk_backward(const Graph& graph, NodeOperations& operations, Profiler& profiler, int last) {
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    profiler.measure(Phase::backward, profile_label(graph, node, profiler), [&] {
      if (node.activation != Activation::identity) operations.activation_backward(node);
      operations.backward_node(node);
      for (std::size_t later = i; node.passes_gradient && later < graph.nodes.size(); ++later) {
        const Node& add = graph.nodes[later];
        if (add.operation == Operation::add && add.skip == node.index) operations.join_skip(add);
      }
    });
    if (!node.passes_gradient || node.index == last) return;
  }
}

}  // namespace snapfit
