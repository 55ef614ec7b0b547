// Encodes the caller's arrays, and decodes outputs into them, without leaving the device.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/array_coding.hpp"
#include "engine/gpu/runtime.hpp"

namespace snapfit::gpu {

/// Encoded rows on the device. They come in parts, each of which may have a fault.
struct RowBlock {
  std::size_t rows = 0;
  int inputs = 0;
  int targets = 0;
  Buffer memory;
  Buffer pinned;

  [[nodiscard]] float* features_at(std::size_t row) const { return memory.as<float>() + row * inputs; }
  [[nodiscard]] float* targets_at(std::size_t row) const { return features_at(rows) + row * targets; }
  [[nodiscard]] float* weights_at(std::size_t row) const { return targets_at(rows) + row; }
  /// For a `Feed` that is `on_device`.
  [[nodiscard]] Samples samples(std::size_t first, std::size_t count) const;
  /// Once the part is written. It clears the fault.
  [[nodiscard]] RowFault take_fault(std::size_t part) const;
};

/// Its kernels run on the caller's stream, which orders them with whatever fills and reuses the arrays. They are only
/// queued.
class ArrayStage {
 public:
  /// It copies the tables of `coding`.
  ArrayStage(const Runtime& runtime, const ArrayCoding& coding);

  [[nodiscard]] RowBlock allocate(std::size_t rows, int targets, std::size_t parts) const;
  /// Grows `buffer` to hold so many floats, and loses what it held.
  float* reserve(Buffer& buffer, std::size_t floats);

  /// Later work goes to this CUstream, and still follows the work so far.
  void follow(void* stream);
  /// The work so far, for another thread to wait for.
  [[nodiscard]] std::unique_ptr<Event> mark() const { return stream_->mark(); }
  /// Waits for the work so far. Call it before freeing a block.
  void finish();

  /// Writes the rows from `first` on. With an `order`, only those are taken, and in that order.
  void code(const RawRows& raw, const RowBlock& block, std::size_t first, std::size_t part,
            std::span<const u32> order = {});
  void clear_targets(const RowBlock& block, std::size_t rows);
  /// Only looks for faults, as the block's first part.
  void check(const RawRows& raw, const RowBlock& block);
  /// Writes the targets of the first `rows`, as the first part.
  void code_gradient(RawArray gradient, const float* outputs, u32 rows, const RowBlock& block);
  /// Writes the members' mean.
  void decode(const float* outputs, u32 rows, int members, bool keeps_logits, float* values);

 private:
  template <class Arguments>
  void launch(const Kernel& kernel, std::size_t threads, const Arguments& arguments);

  std::unique_ptr<Context> context_;
  const Kernel& code_rows_;
  const Kernel& code_gradients_;
  const Kernel& decode_outputs_;
  ArrayCoding coding_;
  std::vector<Buffer> tables_;
  Buffer order_;
  void* native_ = nullptr;
  std::unique_ptr<Stream> stream_;
  bool is_busy_ = false;  ///< Otherwise the caller may have destroyed the stream.
};

}  // namespace snapfit::gpu
