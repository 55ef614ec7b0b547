#include "engine/layered/walk.hpp"

#include "core/format.hpp"

namespace snapfit {
namespace {

void forward(const Node& node, LayerOperations& operations, Mode mode) {
  switch (node.operation) {
    case Operation::dense: return operations.dense(node);
    case Operation::conv: return operations.conv(node);
    case Operation::maxpool:
    case Operation::avgpool: return operations.pool(node);
    case Operation::batchnorm: return operations.batchnorm(node, mode);
    case Operation::layernorm: return operations.layernorm(node);
    case Operation::add: return operations.add(node);
    case Operation::embed: return operations.embed(node);
    case Operation::dropout:
    case Operation::identity: return operations.pointwise(node, mode);
  }
}

void backward(const Node& node, LayerOperations& operations) {
  if (node.activation != Activation::identity) operations.activation_backward(node);
  switch (node.operation) {
    case Operation::dense: return operations.dense_backward(node);
    case Operation::conv: return operations.conv_backward(node);
    case Operation::maxpool:
    case Operation::avgpool: return operations.pool_backward(node);
    case Operation::batchnorm: return operations.batchnorm_backward(node);
    case Operation::layernorm: return operations.layernorm_backward(node);
    case Operation::embed: return operations.embed_backward(node);
    case Operation::add:
    case Operation::dropout:
    case Operation::identity: return operations.pointwise_backward(node);
  }
}

std::string profile_label(const Graph& graph, const Node& node, const Profiler& profiler) {
  return profiler.enabled() ? formatted("{} {}", node.index + 1, graph.labels[node.index]) : std::string();
}

}  // namespace

void walk_forward(const Graph& graph, LayerOperations& operations, Mode mode, Profiler& profiler) {
  for (const Node& node : graph.nodes) {
    profiler.measure(Phase::forward, profile_label(graph, node, profiler), [&] { forward(node, operations, mode); });
  }
}

void walk_backward(const Graph& graph, LayerOperations& operations, Profiler& profiler) {
  for (std::size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    profiler.measure(Phase::backward, profile_label(graph, node, profiler), [&] {
      backward(node, operations);
      for (std::size_t later = i; node.passes_gradient && later < graph.nodes.size(); ++later) {
        const Node& add = graph.nodes[later];
        if (add.operation == Operation::add && add.skip == node.index) operations.join_skip(add);
      }
    });
    if (!node.passes_gradient) return;
  }
}

}  // namespace snapfit
