// The one walk over a graph. Layer-by-layer engines differ only in their operations.
#pragma once

#include "engine/profiler.hpp"
#include "model/graph.hpp"

namespace snapfit {

enum class Mode { training, inference };

/// An implementation owns every tensor and its gradient, in any layout and type, and knows the
/// current batch and member.
class LayerOperations {
 public:
  virtual ~LayerOperations() = default;

  // Each computes the node's output, with its activation applied.
  virtual void dense(const Node& node) = 0;
  virtual void conv(const Node& node) = 0;
  virtual void pool(const Node& node) = 0;
  virtual void batchnorm(const Node& node, Mode mode) = 0;
  virtual void layernorm(const Node& node) = 0;
  virtual void add(const Node& node) = 0;
  virtual void embed(const Node& node) = 0;
  /// Dropout and identity nodes. Dropout does nothing in inference.
  virtual void pointwise(const Node& node, Mode mode) = 0;

  /// Takes the gradient of the node's output back through its activation, in place. An
  /// implementation may instead do so in the operation before or after this call.
  virtual void activation_backward(const Node& node) = 0;

  // Each computes the gradients of the node's parameters, and of its input if it `passes_gradient`.
  virtual void dense_backward(const Node& node) = 0;
  virtual void conv_backward(const Node& node) = 0;
  virtual void pool_backward(const Node& node) = 0;
  virtual void batchnorm_backward(const Node& node) = 0;
  virtual void layernorm_backward(const Node& node) = 0;
  virtual void embed_backward(const Node& node) = 0;
  /// Dropout, identity and add nodes.
  virtual void pointwise_backward(const Node& node) = 0;

  /// Adds the gradient of an add node's sum to that of the tensor it skipped from.
  virtual void join_skip(const Node& add) = 0;
};

void walk_forward(const Graph& graph, LayerOperations& operations, Mode mode, Profiler& profiler);

/// Starts from the gradient of the last tensor, and stops at the first node with parameters.
void walk_backward(const Graph& graph, LayerOperations& operations, Profiler& profiler);

}  // namespace snapfit
