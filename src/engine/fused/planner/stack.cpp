#include "engine/fused/planner/stack.hpp"

#include "core/format.hpp"

namespace snapfit::fused {
namespace {

Refusal add_link(Stack& stack, Pointwise link) {
  Chain& chain = stack.layers.empty() ? stack.input_chain : stack.layers.back().chain;
  if (chain.count == kMaxChain) return formatted("it takes up to {} activations and dropouts in a row", kMaxChain);
  chain.links[chain.count++] = link;
  return {};
}

Refusal add_dense(Stack& stack, const Node& node) {
  const int inputs = node.input.size();
  const int units = node.output.size();
  if (stack.layers.size() == kMaxLayers) return formatted("it takes up to {} dense layers", kMaxLayers);
  if (units > kMaxWidth) return formatted("it takes layers up to {} wide, not {}", kMaxWidth, units);
  if (inputs > kMaxInputs) return formatted("it takes up to {} inputs, not {}", kMaxInputs, inputs);
  stack.layers.push_back({.inputs = inputs,
                          .units = units,
                          .weights = node.weights,
                          .biases = node.biases,
                          .input_tiles = ceil_div(inputs, 16),
                          .unit_tiles = ceil_div(units, 16)});
  return {};
}

Refusal add_operation(Stack& stack, const Graph& graph, const Node& node) {
  if (node.operation == Operation::dense) return add_dense(stack, node);
  if (node.operation == Operation::identity) return {};
  if (node.operation != Operation::dropout) return formatted("it has no kernel for {}", graph.labels[node.index]);
  if (stack.dropout.size() == kMaxMasks) return formatted("it takes up to {} dropout layers", kMaxMasks);
  stack.dropout.push_back({node.index, node.rate});
  return add_link(stack, {.mask = static_cast<int>(stack.dropout.size()) - 1});
}

}  // namespace

Stack stack_of(const Graph& graph) {
  Stack stack;
  for (const Node& node : graph.nodes) {
    stack.refusal = add_operation(stack, graph, node);
    if (!stack.refusal && node.activation != Activation::identity) stack.refusal = add_link(stack, {node.activation});
    if (stack.refusal) break;
  }
  return stack;
}

}  // namespace snapfit::fused
