// How the gradient of a hash grid is shared among blocks. Host and device code share this file.
#pragma once

#include "model/fields.hpp"

namespace snapfit::gpu {

/// A task sums one feature of a chunk of one level's vectors, in shared memory, over one part of the batch.
struct GridCut {
  int chunk = 0;    ///< The most vectors in one.
  int columns = 0;  ///< The chunks of all levels, times the features.
  int parts = 0;

  /// A block adds up its warps' sums in the words before the chunk.
  static constexpr int kSpareWords = 32;

  [[nodiscard]] SNAPFIT_SHARED constexpr int tasks() const { return columns * parts; }
  [[nodiscard]] SNAPFIT_SHARED constexpr int shared_bytes() const { return chunk > 0 ? 4 * (kSpareWords + chunk) : 0; }
};

/// The cycles that a multiprocessor takes to find one row's vectors: L1 serves one scattered load in each.
SNAPFIT_SHARED constexpr double lookup_cycles(const GridShape& grid) { return grid.level_count << grid.inputs; }

/// The cycles that `blocks`, each with a multiprocessor, take for the tasks and for adding up the parts.
double grid_cycles(const GridShape& grid, const GridCut& cut, i64 rows, int blocks);

/// The fastest cut that needs no more than `shared_bytes`.
GridCut cut_grid(const GridShape& grid, i64 rows, int blocks, int shared_bytes);

}  // namespace snapfit::gpu
