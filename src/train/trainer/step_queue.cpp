#include "train/trainer/step_queue.hpp"

#include <algorithm>
#include <utility>

namespace snapfit {
namespace {

/// A block's launch and its thread take about 0.1 ms, which this many steps make little of.
constexpr std::size_t kMostSteps = 128;
constexpr std::size_t kBlockFloats = 4 << 20;

}  // namespace

StepQueue::StepQueue(gpu::ArrayStage& stage, const ArrayCoding& coding, u32 most_rows, Handlers handlers)
    : stage_(stage),
      most_rows_(most_rows),
      most_steps_(std::clamp<std::size_t>(kBlockFloats / most_rows / (coding.inputs + coding.targets), 1, kMostSteps)),
      handlers_(std::move(handlers)) {
  for (Block& block : blocks_) block.memory = stage.allocate(most_steps_ * most_rows, coding.targets, most_steps_);
}

void StepQueue::push(const RawRows& raw, i64 number) {
  if (blocks_[filling_].steps.size() == most_steps_) hand_over();
  Block& block = blocks_[filling_];
  stage_.code(raw, block.memory, block.rows, block.steps.size());
  block.steps.push_back({number, raw.rows});
  block.rows += raw.rows;
}

void StepQueue::hand_over() {
  if (taking_.valid()) taking_.get();
  taking_ = std::async(std::launch::async, [this, &block = blocks_[filling_], written = stage_.mark()] {
    written->synchronize();
    take(block);
  });
  filling_ = 1 - filling_;
}

void StepQueue::drain() {
  stage_.finish();
  if (taking_.valid()) taking_.get();
  take(blocks_[filling_]);
}

void StepQueue::take(Block& block) const {
  const std::vector<Step> steps = std::exchange(block.steps, {});
  block.rows = 0;
  std::vector<RowFault> faults(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) faults[i] = block.memory.take_fault(i);
  const auto is_sound = [&](std::size_t i) { return faults[i].kind == RowFault::none; };
  for (std::size_t first = 0, row = 0; first < steps.size();) {
    std::size_t end = first + 1;
    while (is_sound(first) && end < steps.size() && is_sound(end) && steps[end].rows == steps[first].rows) ++end;
    const std::size_t rows = (end - first) * steps[first].rows;
    if (is_sound(first)) {
      handlers_.train(block.memory.samples(row, rows), static_cast<i64>(end - first));
    } else {
      handlers_.skip(steps[first].number, faults[first]);
    }
    row += rows;
    first = end;
  }
}

}  // namespace snapfit
