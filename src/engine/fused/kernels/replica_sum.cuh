// Adds up the gradients of replicas, through global memory and with no barrier.
#pragma once

#include "engine/fused/kernels/config.cuh"

namespace snapfit::fused {

/// A gradient is a row of columns, each one lane's `Sums`. Every column is summed by one warp, always in
/// the same order.
///
/// Each word gives up its lowest bit to say whether it is from an odd or an even step, so a reader
/// waits on the data itself: one trip to L2, where a barrier takes three. One bit is enough because a
/// replica cannot write a column again before it has that column's total. The memory starts at zero.
class ReplicaSum {
 public:
  SNAPFIT_DEVICE ReplicaSum(char* workspace, int step)
      : rows_(reinterpret_cast<uint4*>(workspace)), tag_(~static_cast<u32>(step) & 1) {}

  SNAPFIT_DEVICE void contribute(int column, const Sums& sums) const { put(rank_in_team(), column, sums); }

  /// Every warp of the team must call this.
  SNAPFIT_DEVICE void add_up() const {
    for_dealt<kColumns / kWidth, kTeamWarps>(warp_index() * kPlan.team + rank_in_team(), [&](int stripe) {
      const int column = stripe * kWidth + lane_index() % kWidth;
      Sums total{};
      poll([&] { return try_sum(column, total); });
      __syncwarp();
      total = total.summed_over_lanes<kWidth>();
      if (lane_index() < kWidth) put(kPlan.team, column, total);
    });
  }

  SNAPFIT_DEVICE bool try_total(int column, Sums& total) const { return try_get(kPlan.team, column, total); }

 private:
  static constexpr int kColumns = kPlan.gradient_bytes / sizeof(Sums);
  static constexpr int kTeamWarps = kPlan.team * kWarps;
  static constexpr int kWanted = ceil_div(kColumns, kTeamWarps);
  /// The columns that a warp sums side by side. Its lanes divide the replicas among them.
  static constexpr int kWidth = kWanted > 16 ? 32 : kWanted > 8 ? 16 : kWanted > 4 ? 8 : kWanted > 2 ? 4 : 2;

  SNAPFIT_DEVICE bool try_sum(int column, Sums& total) const {
    bool complete = true;
    total = {};
#pragma unroll 16
    for (int first = 0; first < kPlan.team; first += 32 / kWidth) {
      Sums part{};
      const int replica = first + lane_index() / kWidth;
      if (replica < kPlan.team) complete &= try_get(replica, column, part);
      total += part;
    }
    return complete;
  }

  SNAPFIT_DEVICE void put(int row, int column, const Sums& sums) const {
    const auto tagged = [&](int i) { return (__float_as_uint(sums.values[i]) & ~1U) | tag_; };
    store_racing(rows_ + row * kColumns + column, {tagged(0), tagged(1), tagged(2), tagged(3)});
  }

  SNAPFIT_DEVICE bool try_get(int row, int column, Sums& sums) const {
    const uint4 words = load_racing(rows_ + row * kColumns + column);
    const auto plain = [&](u32 word) { return __uint_as_float(word ^ tag_); };
    sums = {{plain(words.x), plain(words.y), plain(words.z), plain(words.w)}};
    return (((words.x ^ tag_) | (words.y ^ tag_) | (words.z ^ tag_) | (words.w ^ tag_)) & 1) == 0;
  }

  uint4* rows_;
  u32 tag_;
};

}  // namespace snapfit::fused
