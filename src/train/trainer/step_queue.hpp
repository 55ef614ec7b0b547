// Steps on rows that are on the GPU, taken while the caller goes on.
#pragma once

#include <array>
#include <functional>
#include <future>
#include <vector>

#include "engine/gpu/array_stage.hpp"

namespace snapfit {

/// A launch of the training kernel costs several steps, so queueing a step only copies its rows, encoded, into a block.
/// Another thread hands a full block to the engine while the second one fills. That thread knows which steps had
/// faults before it does so, and a skipped step leaves no trace.
class StepQueue {
 public:
  /// Both are called on that thread. `train` gets `steps` batches of equal size, and `skip` a step's number.
  struct Handlers {
    std::function<void(const Samples& rows, i64 steps)> train;
    std::function<void(i64 number, RowFault fault)> skip;
  };

  /// For steps of up to `most_rows`. `stage` must outlive it.
  StepQueue(gpu::ArrayStage& stage, const ArrayCoding& coding, u32 most_rows, Handlers handlers);

  [[nodiscard]] u32 most_rows() const { return most_rows_; }
  /// It waits only if both blocks are full.
  void push(const RawRows& raw, i64 number);
  /// Takes every step, and throws what the handlers threw.
  void drain();

 private:
  struct Step {
    i64 number;
    u32 rows;
  };
  struct Block {
    gpu::RowBlock memory;
    std::vector<Step> steps;
    std::size_t rows = 0;
  };

  void hand_over();
  void take(Block& block) const;

  gpu::ArrayStage& stage_;
  u32 most_rows_;
  std::size_t most_steps_;
  Handlers handlers_;
  std::array<Block, 2> blocks_;
  std::size_t filling_ = 0;
  std::future<void> taking_;  ///< Last, so that it ends before the rest is destroyed.
};

}  // namespace snapfit
