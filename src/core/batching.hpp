// Which rows a step trains on.
#pragma once

#include "core/random.hpp"

namespace snapfit {

/// The same for every member of a job, so that they advance in step.
struct Batching {
  u32 size = 1;
  u32 steps_per_epoch = 1;  ///< Rounding it down drops the last short batch.
  bool shuffle = true;
};

/// A stretch of one epoch's row order.
struct Batch {
  i64 epoch;
  u32 first;
  u32 rows;
};

SNAPFIT_SHARED Batch batch_in_epoch(const Batching& batching, u32 member_rows, i64 epoch, u32 step_in_epoch) {
  const u32 first = step_in_epoch * batching.size;
  return {epoch, first, lesser(batching.size, member_rows - first)};
}

SNAPFIT_SHARED Batch batch_at(const Batching& batching, u32 member_rows, i64 step) {
  return batch_in_epoch(batching, member_rows, step / batching.steps_per_epoch,
                        static_cast<u32>(step % batching.steps_per_epoch));
}

/// Maps a position in an epoch to a row of the data.
class RowOrder {
 public:
  RowOrder() = default;
  /// `subset` lists the member's rows, or is null if it has the first `member_rows`.
  SNAPFIT_SHARED RowOrder(const Batching& batching, u64 seed, i64 epoch, u32 member_rows, const u32* subset)
      : permutation_(random_bits(seed, Purpose::shuffle, static_cast<u64>(epoch), 0), member_rows),
        subset_(subset),
        shuffled_(batching.shuffle && batching.size < member_rows) {}

  SNAPFIT_SHARED u32 operator()(u32 position) const {
    const u32 index = shuffled_ ? permutation_(position) : position;
    return subset_ != nullptr ? subset_[index] : index;
  }

 private:
  Permutation permutation_;
  const u32* subset_;
  bool shuffled_;
};

}  // namespace snapfit
