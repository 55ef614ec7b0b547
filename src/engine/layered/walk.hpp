// The one walk over a graph. Layer-by-layer engines differ only in their operations.
#pragma once

#include <optional>
#include <string>

#include "engine/profiler.hpp"
#include "model/graph.hpp"

namespace snapfit {

enum class Mode { training, inference };

/// What the walk calls. An implementation owns every tensor and its gradient, in any layout and type, and knows the
/// current batch and member.
class NodeOperations {
 public:
  virtual ~NodeOperations() = default;

  /// Computes the node's output, with its activation applied.
  virtual void forward_node(const Node& node, Mode mode) = 0;
  /// Takes the gradient of the node's output back through its activation, in place. An
  /// implementation may instead do so in the operation before or after this call.
  virtual void activation_backward(const Node& node) = 0;
  /// Computes the gradients of the node's parameters, and of its input if it `passes_gradient`.
  virtual void backward_node(const Node& node) = 0;
  /// Adds the gradient of an add node's sum to that of the tensor it skipped from.
  virtual void join_skip(const Node& add) = 0;
};

/// For a tuned engine: a pair of functions for each `Operation`.
class LayerOperations : public NodeOperations {
 public:
  void forward_node(const Node& node, Mode mode) final;
  void backward_node(const Node& node) final;

  virtual void dense(const Node& node) = 0;
  virtual void conv(const Node& node) = 0;
  virtual void pool(const Node& node) = 0;
  virtual void batchnorm(const Node& node, Mode mode) = 0;
  virtual void layernorm(const Node& node) = 0;
  virtual void add(const Node& node) = 0;
  virtual void embed(const Node& node) = 0;
  /// Dropout and identity nodes. Dropout does nothing in inference.
  virtual void pointwise(const Node& node, Mode mode) = 0;

  virtual void dense_backward(const Node& node) = 0;
  virtual void conv_backward(const Node& node) = 0;
  virtual void pool_backward(const Node& node) = 0;
  virtual void batchnorm_backward(const Node& node) = 0;
  virtual void layernorm_backward(const Node& node) = 0;
  virtual void embed_backward(const Node& node) = 0;
  /// Dropout, identity and add nodes.
  virtual void pointwise_backward(const Node& node) = 0;

  /// An engine that takes no such layer declines the job with `why_not_layers`, and needs neither.
  virtual void other(const Node& node, Mode mode);
  virtual void other_backward(const Node& node);
};

/// Names the first layer whose node is `Operation::other`, unless the engine `takes` it.
std::optional<std::string> why_not_layers(const Graph& graph, bool (*takes)(LayerKind) = nullptr);

void walk_forward(const Graph& graph, NodeOperations& operations, Mode mode, Profiler& profiler);

/// Starts from the gradient of the last tensor, and stops at the first node with parameters, or at node `last`.
void walk_backward(const Graph& graph, NodeOperations& operations, Profiler& profiler, int last = 0);

}  // namespace snapfit
