// Updating a hash grid, and keeping Fourier frequencies. Both stay in global memory.
#pragma once

#include "engine/fused/ops/field.cuh"
#include "engine/fused/state/owned.cuh"
#include "engine/gpu/device/grid_gradient.cuh"

namespace snapfit::fused {

/// Frequencies never change, so they are their own moving average. Once a launch.
SNAPFIT_DEVICE void average_frequencies(const MemberSlots& state) {
  if constexpr (kPlan.rule.averages != 0 && kOp<0>.field == Field::fourier) {
    if (rank_in_team() != 0) return;
    for_dealt<kOp<0>.inputs() * kOp<0>.units() / 2, kThreads, 1>(thread_index(), [&](int i) {
      state.slot(kSlots - 1)[kOp<0>.statistics + i] = state.slot(0)[kOp<0>.statistics + i];
    });
  }
}

/// Every thread of the team must call each of these, and the team's barrier must lie between the two.
class GridOwner {
 public:
  SNAPFIT_DEVICE GridOwner(const MemberMemory& memory, char* workspace)
      : memory_(memory), parts_(reinterpret_cast<float*>(workspace + kWorkspace.grid_parts_at)) {}

  SNAPFIT_DEVICE void sum_gradient() const {
    const auto deltas = [&](i64 index) {
      const uint4 words = memory_.grid_deltas[index];
      const float2 pairs[] = {unpack<kType>(words.x), unpack<kType>(words.y), unpack<kType>(words.z),
                              unpack<kType>(words.w)};
      return EightRows{
          {pairs[0].x, pairs[0].y, pairs[1].x, pairs[1].y, pairs[2].x, pairs[2].y, pairs[3].x, pairs[3].y}};
    };
    const TurnedBatch<decltype(deltas)> batch{kPlan.grid_rows() / 8,
                                              reinterpret_cast<const EightRows*>(memory_.grid_points), deltas};
    constexpr GridCut kOwnCut = kCut;
#pragma unroll 1
    for (int task = rank_in_team(); task < kOwnCut.tasks(); task += kPlan.team) {
      sum_grid_task<kInputs, kThreads>(kGridShape, kOwnCut, task, batch, in_shared<int>(kPlan.field.sums_at), parts_,
                                       kValues);
      __syncthreads();
    }
  }

  template <class Action>
  SNAPFIT_DEVICE void step(const MemberSlots& state, Action& action) const {
    constexpr int kAtOnce = 4;
    constexpr int kStride = kPlan.team * kThreads;
#pragma unroll 1
    for (int first = rank_in_team() * kThreads + thread_index(); first < kValues; first += kAtOnce * kStride) {
      // All the loads come before the first store, so that they wait together.
      OwnedValue values[kAtOnce];
      float sums[kAtOnce] = {};
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int index = lesser(first + i * kStride, kValues - 1);
        if constexpr (Action::kUpdates) values[i].read(state, kOp<0>.weights + index);
#pragma unroll 4
        for (int part = 0; part < kCut.parts; ++part) sums[i] += parts_[i64{part} * kValues + index];
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + i * kStride >= kValues) break;
        values[i].update(action, kOp<0>.weights, sums[i]);
        if constexpr (Action::kUpdates) values[i].write(state, kOp<0>.weights + first + i * kStride);
      }
    }
  }

 private:
  static constexpr int kInputs = greater(kPlan.field.grid.inputs, 1);
  static constexpr GridCut kCut = kPlan.field.cut;
  static constexpr int kValues = kPlan.field.values();

  const MemberMemory& memory_;
  float* parts_;
};

}  // namespace snapfit::fused
