// What the owners of parameters do with a step's gradient. Each action has `apply(parameter, sum, place)`, where
// `place(slot)` is the parameter's value in that slot, and `parameter` is the index of any of its layer's.
#pragma once

#include "engine/fused/frozen.cuh"
#include "engine/fused/schedules/team_sum.cuh"

namespace snapfit::fused {

constexpr int kSlots = kPlan.rule.slots();

struct Update {
  static constexpr bool kUpdates = true;
  UpdateRates rates;
  float gradient_factor;

  template <class Place>
  SNAPFIT_DEVICE void apply(int parameter, float sum, Place place) const {
    constexpr UpdateRule kRule = kPlan.rule;
    float values[kMaxSlots] = {};
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) values[slot] = place(slot);
    const float gradient = kScalesLoss || kPlan.clips != 0 ? sum * gradient_factor : sum;
    is_frozen(parameter) ? hold_weight(kRule, values) : update_weight(kRule, rates, gradient, values);
#pragma unroll
    for (int slot = 0; slot < kSlots; ++slot) place(slot) = values[slot];
  }
};

SNAPFIT_DEVICE Update update_of(const StepRecord& step) {
  return {step.rates, kScalesLoss ? step.row_share * (1 / kHalfLossScale) : 1.F};
}

/// A thread's part of the gradient's squared norm.
struct SquaredNorm {
  static constexpr bool kUpdates = false;
  float gradient_factor;
  float total = 0;

  template <class Place>
  SNAPFIT_DEVICE void apply(int parameter, float sum, Place /*place*/) {
    const float gradient = is_frozen(parameter) ? 0.F : sum * gradient_factor;
    total += gradient * gradient;
  }
};

/// Calls `visit_owners(action)` to update every parameter, and before that to find the gradient's norm if the plan
/// clips. The first `kBlocks` blocks of the team have different parts of the gradient. The whole block must call this.
template <int kBlocks, class Visit>
SNAPFIT_DEVICE void update_all(const TrainArguments& arguments, char* signals, const StepRecord& record, u32 step,
                               Visit visit_owners) {
  Update update = update_of(record);
  if constexpr (kPlan.clips != 0) {
    SquaredNorm norm{update.gradient_factor};
    visit_owners(norm);
    float* squares = in_shared<float>(kPlan.shared.squares_at);
    const float of_warp = LaneGroup<32>::sum(norm.total);
    if (lane_index() == 0) squares[warp_index()] = of_warp;
    __syncthreads();
    const auto of_block = [&](int) {
      Accumulator sums{};
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) sums.values[0] += squares[warp];
      return sums;
    };
    TeamSum<1, kBlocks>(signals + kPlan.squares_signals_at, step).run(of_block, [&](int, const Accumulator& total) {
      squares[kWarps] = total.values[0];
    });
    __syncthreads();
    const DeviceMember& member = arguments.teams.members[arguments.teams.member(team_index())];
    update.gradient_factor *= clip_scale(member.settings, squares[kWarps]);
  }
  visit_owners(update);
}

}  // namespace snapfit::fused
