// Each node of the walk as kernel launches on one stream.
#pragma once

#include <memory>

#include "engine/layered/walk.hpp"
#include "engine/tiled/dense_library.hpp"
#include "engine/tiled/workspace.hpp"

namespace snapfit::tiled {

/// One member's parameters on the device.
struct Weights {
  float* parameters = nullptr;
  Tensor operands;  ///< What products read: a 16-bit copy, or the parameters themselves.
};

/// What the next walk runs.
struct Pass {
  Weights weights;
  u32 rows = 0;
  Mode mode = Mode::inference;
  Settings settings;
};

/// The rows of `subset`, or all rows, as they come.
inline RowOrder unshuffled(const u32* subset) { return {{.shuffle = false}, 0, 0, 1, subset}; }

/// A gradient gets its skip connection's share and its activation's slope from the kernel that makes
/// it. Only the last tensor's, and one with several skip connections, take launches for that.
class Operations final : public LayerOperations {
 public:
  Operations(const Plan& plan, Capacity capacity, const Variant& variant, gpu::Context& context, gpu::Stream& stream);

  /// What the constructor will allocate, other than for a library.
  static std::size_t bytes_needed(const Plan& plan, Capacity capacity, const Variant& variant,
                                  const gpu::Limits& limits);

  [[nodiscard]] const Workspace& space() const { return space_; }
  [[nodiscard]] Outputs outputs() const;

  /// Makes `weights.operands` match `weights.parameters`.
  void refresh(const Weights& weights);
  void begin(const Pass& pass) { pass_ = pass; }
  /// Fills the first tensor. `batch` need only say where the rows and labels come from and go.
  void load(LoadBatch batch);

  template <class Arguments>
  void run(const gpu::Launch& launch, const Arguments& arguments) {
    stream_.launch(context_.built_kernel(Arguments::kSource, Arguments::kName), launch, arguments);
  }

  void dense(const Node& node) override;
  void conv(const Node& node) override { forward_product(node); }
  void pool(const Node& node) override;
  void batchnorm(const Node& node, Mode mode) override;
  void layernorm(const Node& node) override;
  void add(const Node& node) override;
  void embed(const Node& node) override;
  void pointwise(const Node& node, Mode mode) override;
  void activation_backward(const Node& node) override;
  void dense_backward(const Node& node) override;
  void conv_backward(const Node& node) override { backward_products(node); }
  void pool_backward(const Node& node) override;
  void batchnorm_backward(const Node& node) override;
  void layernorm_backward(const Node& node) override;
  void embed_backward(const Node& node) override;
  void pointwise_backward(const Node& node) override;
  void join_skip(const Node& add) override;

 private:
  [[nodiscard]] bool training() const { return pass_.mode == Mode::training; }
  [[nodiscard]] float* parameters(const Stretch& stretch) const { return pass_.weights.parameters + stretch.offset; }
  [[nodiscard]] const void* operands(const Stretch& stretch) const;
  [[nodiscard]] u32 octets(const Sink& sink) const { return pass_.rows * sink.layout.row_octets(); }

  [[nodiscard]] Sink output_sink(const Node& node) const;
  [[nodiscard]] Sink plain_gradient_sink(int tensor) const;
  [[nodiscard]] Sink sloped_gradient_sink(int tensor) const;
  [[nodiscard]] Sink input_gradient_sink(const Node& node) const;
  [[nodiscard]] Tensor skip_gradient(const Node& add) const;
  [[nodiscard]] Norm norm(const Node& node) const;
  [[nodiscard]] Pooling pooling(const Node& node) const;
  [[nodiscard]] Embedding embedding() const;
  [[nodiscard]] DenseProduct dense_product(const Node& node, Role role) const;

  template <class Arguments>
  void run_for_octets(Arguments arguments) {
    arguments.octets = octets(arguments.sink);
    run(launch_for_threads(arguments.octets), arguments);
  }
  void pass_through(const Node& node, const Tensor& source, const Sink& sink);
  void multiply(Product product, const Tiling& tiling);
  void multiply_into(const Sink& sink, Product product, const Tiling& tiling);
  void forward_product(const Node& node);
  void backward_products(const Node& node);
  void bias_gradient(const Node& node);
  void batch_statistics(const Node& node, Mode mode);
  [[nodiscard]] Sweep output_sweep(const Node& node) const;
  void norm_gradients(const Node& node);
  [[nodiscard]] gpu::Launch block_per_row(const Node& node) const;

  const Plan& plan_;
  gpu::Context& context_;
  gpu::Stream& stream_;
  Arena arena_;
  Workspace space_;
  std::unique_ptr<DenseLibrary> library_;
  Pass pass_;
};

}  // namespace snapfit::tiled
