#include "train/trainer/gpu_rows.hpp"

#include "core/format.hpp"
#include "train/trainer/row_coder.hpp"

namespace snapfit {

GpuRows::~GpuRows() {
  try {
    stage_.finish();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): a card that has failed no longer uses the memory
  }
}

void GpuRows::reserve(gpu::RowBlock& block, std::size_t rows, int targets) {
  if (block.rows >= rows) return;
  stage_.finish();
  block = {};
  block = stage_.allocate(rows, targets, 1);
}

void GpuRows::finish(const gpu::RowBlock& block) {
  stage_.finish();
  if (const RowFault fault = block.take_fault(0); fault.kind != RowFault::none) fail("{}", describe(fault));
}

Samples GpuRows::encode(const RawRows& raw, std::span<const u32> order) {
  const std::size_t rows = order.empty() ? raw.rows : order.size();
  reserve(passing_, rows, coding_.targets);
  stage_.code(raw, passing_, 0, 0, order);
  finish(passing_);
  return passing_.samples(0, rows);
}

void GpuRows::check(const RawRows& raw) {
  reserve(passing_, 1, coding_.targets);
  stage_.check(raw, passing_);
  finish(passing_);
}

void GpuRows::predict(const RawRows& raw, int members, const Find& find, float* values) {
  const Samples rows = encode(raw);
  float* outputs = stage_.reserve(predicted_, rows.rows * members * coding_.outputs);
  find(rows, outputs);
  stage_.decode(outputs, raw.rows, members, false, values);
}

void GpuRows::rehearse(const RawRows& raw, const Find& find, float* values) {
  reserve(rehearsed_, raw.rows, coding_.outputs);
  stage_.code(raw, rehearsed_, 0, 0);
  stage_.clear_targets(rehearsed_, raw.rows);  // An engine may take a whole step, and undo it.
  finish(rehearsed_);
  float* outputs = stage_.reserve(rehearsed_outputs_, std::size_t{raw.rows} * coding_.outputs);
  Samples rows = rehearsed_.samples(0, raw.rows);
  rows.weights = nullptr;
  find(rows, outputs);
  stage_.decode(outputs, raw.rows, 1, true, values);
}

Samples GpuRows::with_gradient(RawArray gradient, u32 rows) {
  stage_.code_gradient(gradient, rehearsed_outputs_.as<float>(), rows, rehearsed_);
  finish(rehearsed_);
  Samples samples = rehearsed_.samples(0, rows);
  samples.weights = nullptr;
  return samples;
}

void GpuRows::open_queue(u32 most_rows, StepQueue::Handlers handlers) {
  queue_.reset();
  queue_ = std::make_unique<StepQueue>(stage_, coding_, most_rows, std::move(handlers));
}

}  // namespace snapfit
