#include "engine/gpu/grid_plan.hpp"

#include <span>

namespace snapfit::gpu {
namespace {

/// Fixed point leaves a row's gradient 30 bits, less those that count the rows of its part.
constexpr i64 kMostPartRows = 1 << 16;
constexpr int kLeastChunk = 1024;
constexpr int kMostParts = 64;

}  // namespace

double grid_cycles(const GridShape& grid, const GridCut& cut, i64 rows, int blocks) {
  constexpr double kTaskLatency = 3000;
  constexpr double kRowCycles = 0.3;
  constexpr double kCornerCycles = 0.2;
  constexpr double kValueCycles = 0.25;  // To write one sum to L2, or to read it back.
  const double row = kRowCycles + kCornerCycles * (1 << grid.inputs);
  const double task =
      kTaskLatency + row * static_cast<double>(ceil_div<i64>(rows, cut.parts)) + kValueCycles * cut.chunk;
  return ceil_div(cut.tasks(), blocks) * task + kValueCycles * cut.parts * grid.entries() * grid.features / blocks;
}

GridCut cut_grid(const GridShape& grid, i64 rows, int blocks, int shared_bytes) {
  const auto least_parts = static_cast<int>(ceil_div(rows, kMostPartRows));
  GridCut best;
  for (GridCut cut{kLeastChunk}; best.parts == 0 || cut.shared_bytes() <= shared_bytes; cut.chunk *= 2) {
    cut.columns = 0;
    for (const GridLevel& level : std::span(grid.levels, grid.level_count))
      cut.columns += grid.features * ceil_div(level.entries, cut.chunk);
    for (cut.parts = least_parts; cut.parts <= greater(least_parts, kMostParts); ++cut.parts) {
      if (best.parts == 0 || grid_cycles(grid, cut, rows, blocks) < grid_cycles(grid, best, rows, blocks)) best = cut;
    }
  }
  return best;
}

}  // namespace snapfit::gpu
