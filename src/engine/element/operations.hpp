// The layer operations, made of bodies.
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
};

class Operations final : public LayerOperations {
 public:
  /// Takes the memory for batches of up to `capacity` rows.
  Operations(const Graph& graph, Runner& runner, std::size_t capacity, Mode mode);

  /// Copies the listed rows to the runner as the first tensor.
  void load(const Pass& pass, const Samples& samples, std::span<const u32> rows);

  [[nodiscard]] const float* outputs() const { return views_.back().output; }
  [[nodiscard]] float* output_gradients() const { return views_.back().output_gradient; }
  [[nodiscard]] const float* parameter_gradients() const { return views_.back().parameter_gradients; }

  void dense(const Node& node) override { runner_.run(DenseForward{view(node)}); }
  void conv(const Node& node) override { runner_.run(ConvForward{view(node)}); }
  void pool(const Node& node) override { runner_.run(PoolForward{view(node)}); }
  void batchnorm(const Node& node, Mode mode) override { normalize(node, mode == Mode::inference); }
  void layernorm(const Node& node) override { normalize(node, false); }
  void add(const Node& node) override;
  void embed(const Node& node) override;
  void pointwise(const Node& node, Mode mode) override;

  void activation_backward(const Node& node) override { runner_.run(ActivationGradient{view(node)}); }
  void dense_backward(const Node& node) override;
  void conv_backward(const Node& node) override;
  void pool_backward(const Node& node) override { runner_.run(PoolInputGradient{view(node)}); }
  void batchnorm_backward(const Node& node) override { normalize_backward(node); }
  void layernorm_backward(const Node& node) override { normalize_backward(node); }
  void embed_backward(const Node& node) override;
  void pointwise_backward(const Node& node) override;
  void join_skip(const Node& add) override;

 private:
  [[nodiscard]] NormView view(const Node& node) const;
  [[nodiscard]] DropoutMask mask(const Node& node, Mode mode) const;
  void normalize(const Node& node, bool use_running);
  void normalize_backward(const Node& node);

  const Graph& graph_;
  Runner& runner_;
  std::vector<char> gathered_;
  void* features_;
  float* batch_;
  std::vector<NormView> views_;
  Pass pass_;
  int rows_ = 0;
};

}  // namespace snapfit::element
