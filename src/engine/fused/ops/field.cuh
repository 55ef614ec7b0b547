// Fourier features and hash grids, from a row's inputs in fp32. state/field.cuh has what they keep.
#pragma once

#include "engine/fused/ops/epilogue.cuh"

namespace snapfit::fused {

/// For code that finds a level at run time.
__device__ const GridShape kGridShape = kPlan.field.grid;

template <int kIndex>
struct RowOp<kIndex, Operation::other> {
  static SNAPFIT_DEVICE void forward(const Slice& slice, const MemberMemory& memory) {
    Pieces::for_tiles([&](int tile) {
      // Padding repeats the last output, and `finish_forward` clears it.
      const int upper = 16 * tile + Accumulator::down(0);
      const Output outputs[2] = {{memory, lesser(upper, kUnits - 1)}, {memory, lesser(upper + 8, kUnits - 1)}};
      // All the loads come before the first store, so that they wait together.
      Accumulator pieces[Pieces::kGroupsEach];
      Pieces::for_groups([&](int own, int group) {
#pragma unroll
        for (int i = 0; i < 4; ++i)
          pieces[own].values[i] = outputs[i / 2].at(point(slice, 8 * group + Accumulator::across(i)));
      });
      Pieces::for_groups([&](int own, int group) { finish_forward<kIndex>(slice, tile, group, pieces[own]); });
    });
    if constexpr (kTraining && kPlan.field.has_grid()) {
      for_dealt<kInputs * kRows, kThreads>(thread_index(), [&](int i) {
        memory.grid_points[i / kRows * kLine + slice.first_row + i % kRows] = point(slice, i % kRows)[i / kRows];
      });
    }
  }

  /// Leaves a grid's deltas in global memory, with a line for each output.
  static SNAPFIT_DEVICE void backward(const Slice& slice, const MemberMemory& memory) {
    __syncthreads();
    if constexpr (kPlan.field.has_grid()) {
      for_dealt<kUnits * kGroups, kThreads>(thread_index(), [&](int i) {
        memory.grid_deltas[(i / kGroups * kLine + slice.first_row) / 8 + i % kGroups] =
            *reinterpret_cast<const uint4*>(&deltas_of<kIndex>().at(i / kGroups, i % kGroups * 8));
      });
    }
  }

 private:
  using Pieces = PieceGrid<kOp<kIndex>.unit_tiles>;
  static constexpr int kInputs = kOp<kIndex>.inputs();
  static constexpr int kUnits = kOp<kIndex>.units();
  static constexpr i64 kLine = kPlan.grid_rows();

  static SNAPFIT_DEVICE const float* point(const Slice& slice, int row) {
    return reinterpret_cast<const float*>(slice.inputs.memory + row * kRowStride);
  }

  /// One of the operation's outputs, as a function of the point.
  class Output {
   public:
    SNAPFIT_DEVICE Output(const MemberMemory& memory, int unit) {
      if constexpr (kPlan.field.has_grid()) {
        level_ = kGridShape.levels[unit / kFeatures];
        values_ = memory.parameters + kOp<kIndex>.weights + level_.first * kFeatures + unit % kFeatures;
      } else {
        is_cosine_ = unit >= kUnits / 2;
        values_ = memory.parameters + kOp<kIndex>.statistics + unit % (kUnits / 2) * kInputs;
      }
    }

    [[nodiscard]] SNAPFIT_DEVICE float at(const float* point) const {
      if constexpr (kPlan.field.has_grid()) {
        const GridCell<kInputs> cell(level_, [&](int i) { return point[i]; });
        float sum = 0;
#pragma unroll
        for (int corner = 0; corner < 1 << kInputs; ++corner)
          sum += cell.weight(corner) * values_[cell.entry(corner) * kFeatures];
        return sum;
      } else {
        return sin_of(wave_angle(wave_turns(values_, point, kInputs), is_cosine_));
      }
    }

   private:
    static constexpr int kFeatures = greater(kPlan.field.grid.features, 1);
    const float* values_;
    GridLevel level_{};
    bool is_cosine_ = false;
  };
};

}  // namespace snapfit::fused
