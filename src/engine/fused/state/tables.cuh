// Updating embeddings. A warp owns the vectors of 16 categories, so no two threads add to one place.
#pragma once

#include "engine/fused/schedules/staged_batch.cuh"
#include "engine/fused/state/owned.cuh"

namespace snapfit::fused {

/// A patch's gradient is the product of the staged deltas and the rows' one-hot categories. Only runs of 16 rows
/// that have one of its categories take part. The state stays in global memory.
class Tables {
 public:
  SNAPFIT_DEVICE Tables(const Embeddings& embeddings, const StagedBatch& staged, const u32* categories)
      : embeddings_(embeddings), staged_(staged), categories_(categories) {}

  /// Every warp of the team must call this.
  template <class Action>
  SNAPFIT_DEVICE void step(const MemberSlots& state, Action& action) const {
    // The first warps have the dense layers' patches.
    const int first = (kWarps - 1 - warp_index()) * kPlan.team + rank_in_team();
#pragma unroll 1
    for (int index = first; index < embeddings_.patch_count; index += kPlan.team * kWarps) {
      const TablePatch patch = embeddings_.patches[index];
      OwnedValue values[8];
      if constexpr (Action::kUpdates) for_each(patch, [&](int i, int parameter) { values[i].read(state, parameter); });
      const SquareAccumulator sums = gradient(patch);
      for_each(patch, [&](int i, int parameter) {
        values[i].update(action, parameter, sums.halves[i / 4].values[i % 4]);
        if constexpr (Action::kUpdates) values[i].write(state, parameter);
      });
    }
  }

 private:
  static constexpr int kNumbers = kOp<0>.inputs() - kPlan.embedded_columns;
  static constexpr int kStride = kPlan.staged_categories();
  static constexpr int kRuns = kPlan.staged_groups() / 2;

  /// Calls `visit(i, parameter)` for those of this lane's values that are in the table.
  template <class Visit>
  static SNAPFIT_DEVICE void for_each(const TablePatch& patch, Visit visit) {
    const EmbeddedColumn& column = patch.column;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int element = 16 * patch.tile + Accumulator::down(i % 4) - column.output;
      const int category = patch.first_category + i / 4 * 8 + Accumulator::across(i % 4);
      if (element >= 0 && element < column.size && category < column.categories)
        visit(i, column.weights + category * column.size + element);
    }
  }

  [[nodiscard]] SNAPFIT_DEVICE SquareAccumulator gradient(const TablePatch& patch) const {
    const u32* rows = categories_ + (patch.column.input - kNumbers) * kStride;
    const auto first_category = static_cast<u32>(patch.first_category);
    const auto owned = [&](u32 category) { return category - first_category < 16; };
    SquareAccumulator sums{};
#pragma unroll 1
    for (int first = 0; first < kRuns; first += 8) {
      const uint4 four = reinterpret_cast<const uint4*>(rows + 16 * first)[lane_index()];
      const u32 found = __ballot_sync(kAllLanes, owned(four.x) || owned(four.y) || owned(four.z) || owned(four.w));
      if (found == 0) continue;
      const auto wanted = [&](int run) {
        return (found >> 4 * run & 15) != 0 && within<kRuns, kStride / 16>(first + run);
      };
      const uint2* piece = staged_.piece(kOp<0>.staged_deltas + patch.tile, 2 * first);
      Fragment deltas[8] = {};
#pragma unroll
      for (int run = 0; run < 8; ++run) {
        if (wanted(run)) deltas[run] = StagedBatch::load<Role::left>(piece, 2 * run);
      }
#pragma unroll
      for (int run = 0; run < 8; ++run) {
        if (wanted(run)) sums.add_product<kType>(deltas[run], one_hot(rows + 16 * (first + run), first_category));
      }
    }
    return sums;
  }

  /// 16 categories by 16 rows, as a right operand.
  static SNAPFIT_DEVICE Fragment one_hot(const u32* rows, u32 first_category) {
    Fragment result;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const uint2 two = *reinterpret_cast<const uint2*>(rows + i % 2 * 8 + Accumulator::across(0));
      const u32 category = first_category + Accumulator::down(i);
      result.pairs[i] = pack<kType>(two.x == category ? 1.F : 0.F, two.y == category ? 1.F : 0.F);
    }
    return result;
  }

  const Embeddings& embeddings_;
  StagedBatch staged_;
  const u32* categories_;
};

}  // namespace snapfit::fused
