// The gradient of a hash grid, summed in fixed point in shared memory.
//
// Rows add to the same vectors in no fixed order. Integers give the same sum in any order, and their atomics in shared
// memory are far faster than any in global memory.
#pragma once

#include "engine/gpu/device/warp.cuh"
#include "engine/gpu/grid_plan.hpp"

namespace snapfit::gpu {

/// One column's values in eight neighbouring rows.
struct alignas(16) EightRows {
  float at[8];
};

/// A batch with a line for each column. It is filled out to whole eights with rows whose gradient is zero.
template <class Gradients>
struct TurnedBatch {
  int eights;
  const EightRows* points;
  Gradients gradients;  ///< Gives the `EightRows` at an index, which counts along one line after another.
};

/// Which of a grid's values a task sums.
struct GridColumn {
  GridLevel level;
  int output;  ///< Among the layer's.
  int first;   ///< Among the level's vectors.
  int count;

  SNAPFIT_DEVICE GridColumn(const GridShape& grid, int chunk, int index) {
    int own = 0;
    int before = index / grid.features;
    for (; before >= ceil_div(grid.levels[own].entries, chunk); ++own)
      before -= ceil_div(grid.levels[own].entries, chunk);
    level = grid.levels[own];
    output = own * grid.features + index % grid.features;
    first = before * chunk;
    count = lesser(chunk, level.entries - first);
  }
};

/// Writes one task's share of its part's gradient. `parts` has `part_stride` values for each part. The whole block must
/// call this, and a barrier must lie between two calls.
template <int kInputs, int kBlockThreads, class Gradients>
SNAPFIT_DEVICE void sum_grid_task(const GridShape& grid, const GridCut& cut, int task,
                                  const TurnedBatch<Gradients>& batch, int* shared, float* parts, i64 part_stride) {
  const GridColumn column(grid, cut.chunk, task % cut.columns);
  const int part = task / cut.columns;
  const int each = ceil_div(batch.eights, cut.parts);
  const int first = part * each + thread_index();
  const int end = lesser((part + 1) * each, batch.eights);
  const auto gradients_at = [&](int eight) { return batch.gradients(i64{column.output} * batch.eights + eight); };

  // A row's corners have weights that add up to 1, so no sum can be larger than this.
  float bound = 0;
#pragma unroll 4
  for (int eight = first; eight < end; eight += kBlockThreads) {
    const EightRows gradients = gradients_at(eight);
#pragma unroll
    for (const float gradient : gradients.at) bound += abs_of(gradient);
  }
  bound = LaneGroup<32>::sum(bound);
  if (lane_index() == 0) shared[warp_index()] = static_cast<int>(__float_as_uint(bound));
  int* sums = shared + GridCut::kSpareWords;
  for (int i = thread_index(); i < column.count; i += kBlockThreads) sums[i] = 0;
  __syncthreads();
  bound = 1e-28F;  // Keeps the scale finite. A NaN or an infinity passes through `unit` into every sum.
#pragma unroll
  for (int warp = 0; warp < kBlockThreads / 32; ++warp) bound += __uint_as_float(static_cast<u32>(shared[warp]));
  const float unit = bound * 0x1p-30F;
  const float scale = 0x1p30F / bound;

#pragma unroll 1
  for (int eight = first; eight < end; eight += kBlockThreads) {
    const EightRows gradients = gradients_at(eight);
    EightRows points[kInputs];
#pragma unroll
    for (int i = 0; i < kInputs; ++i) points[i] = batch.points[i64{i} * batch.eights + eight];
#pragma unroll
    for (int row = 0; row < 8; ++row) {
      const GridCell<kInputs> cell(column.level, [&](int i) { return points[i].at[row]; });
      const float gradient = gradients.at[row] * scale;
#pragma unroll
      for (int corner = 0; corner < 1 << kInputs; ++corner) {
        const auto place = static_cast<u32>(cell.entry(corner) - column.first);
        if (place < static_cast<u32>(column.count))
          atomicAdd(sums + place, __float2int_rn(gradient * cell.weight(corner)));
      }
    }
  }
  __syncthreads();
  float* own =
      parts + part * part_stride + (column.level.first + column.first) * grid.features + column.output % grid.features;
#pragma unroll 4
  for (int i = thread_index(); i < column.count; i += kBlockThreads)
    own[i * grid.features] = static_cast<float>(sums[i]) * unit;
}

}  // namespace snapfit::gpu
