// A trainer's rows that are in the GPU's memory.
#pragma once

#include <memory>
#include <span>

#include "train/trainer/step_queue.hpp"

namespace snapfit {

/// What a call returns lasts until the next one of its kind. Each throws InputError for a row with a fault.
class GpuRows {
 public:
  GpuRows(const Runtime& runtime, const ArrayCoding& coding) : coding_(coding), stage_(runtime, coding) {}
  GpuRows(const GpuRows&) = delete;
  GpuRows& operator=(const GpuRows&) = delete;
  ~GpuRows();

  /// Later calls read and write in the order of this stream.
  void follow(void* stream) { stage_.follow(stream); }

  /// Waits for them.
  void finish() { stage_.finish(); }

  /// With an `order`, only those rows.
  Samples encode(const RawRows& raw, std::span<const u32> order = {});
  void check(const RawRows& raw);

  /// `find(rows, outputs)` runs the members forward. Their mean goes to `values`.
  using Find = std::function<void(const Samples& rows, float* outputs)>;
  void predict(const RawRows& raw, int members, const Find& find, float* values);
  /// The same for one member, with logits as they are. It keeps the rows and the outputs for `with_gradient`.
  void rehearse(const RawRows& raw, const Find& find, float* values);
  Samples with_gradient(RawArray gradient, u32 rows);

  /// Null until `open_queue`, which replaces one that must have been drained.
  [[nodiscard]] StepQueue* queue() const { return queue_.get(); }
  void open_queue(u32 most_rows, StepQueue::Handlers handlers);

 private:
  void reserve(gpu::RowBlock& block, std::size_t rows, int targets);
  void finish(const gpu::RowBlock& block);

  const ArrayCoding& coding_;
  gpu::ArrayStage stage_;
  gpu::RowBlock passing_;
  gpu::Buffer predicted_;
  gpu::RowBlock rehearsed_;
  gpu::Buffer rehearsed_outputs_;
  std::unique_ptr<StepQueue> queue_;
};

}  // namespace snapfit
