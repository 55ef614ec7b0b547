// A graph's nodes, each run by its layer's reference body.
#pragma once

#include <span>
#include <vector>

#include "core/samples.hpp"
#include "engine/element/runner.hpp"
#include "engine/layered/walk.hpp"

namespace snapfit::element {

/// Whose batch is being computed.
struct Pass {
  float* parameters = nullptr;
  Settings settings;
  i64 step = 0;
  Augment augment;
  i64 epoch = 0;
};

class Operations final : public NodeOperations {
 public:
  /// Takes the memory for batches of up to `capacity` rows.
  Operations(const Graph& graph, Runner& runner, std::size_t capacity, Mode mode);

  /// Copies the listed rows to the runner as the first tensor.
  void load(const Pass& pass, const Samples& samples, std::span<const u32> rows);

  [[nodiscard]] const float* outputs() const { return views_.back().output; }
  [[nodiscard]] float* output_gradients() const { return views_.back().output_gradient; }
  [[nodiscard]] const float* parameter_gradients() const { return views_.back().parameter_gradients; }

  void forward_node(const Node& node, Mode mode) override;
  void activation_backward(const Node& node) override { runner_.run(ActivationGradient{view(node)}); }
  void backward_node(const Node& node) override;
  void join_skip(const Node& add) override;

 private:
  struct BoundBody {
    void (*forward)(const NodePass& at, Runner& runner) = nullptr;
    void (*backward)(const NodePass& at, Runner& runner) = nullptr;
    void* scratch = nullptr;
  };

  [[nodiscard]] BoundBody bind(const Node& node, std::size_t capacity) const;
  [[nodiscard]] NodeView view(const Node& node) const;
  [[nodiscard]] NodePass node_pass(const Node& node, Mode mode) const;

  const Graph& graph_;
  Runner& runner_;
  std::vector<char> gathered_;
  void* features_;
  float* batch_;
  u32* images_;
  std::vector<NodeView> views_;
  std::vector<BoundBody> bodies_;
  Pass pass_;
  int rows_ = 0;
};

}  // namespace snapfit::element
