#include "engine/tiled/tiling.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "core/format.hpp"
#include "snapfit/names.hpp"

namespace snapfit::tiled {
namespace {

#ifdef SNAPFIT_WITHOUT_SM90A
constexpr bool kBuiltForHopper = false;
#else
constexpr bool kBuiltForHopper = true;
#endif

/// Below this, a part is not worth the filling of its pipeline.
constexpr u32 kLeastStepsPerPart = 3;

/// A tile's costs in cycles. They are estimates that need only rank the choices.
struct Candidate {
  std::string_view name;
  TileShape tile;
  bool group;
  double step;     ///< Of a multiprocessor's time, for one block's step on tensor cores.
  double latency;  ///< The least that a step takes, however empty the multiprocessor.
  double ends;     ///< To fill the pipeline and to store the result.
};

constexpr std::array kCandidates = {
    Candidate{"small", kSmallTile, false, 330, 600, 3500},  Candidate{"large", kLargeTile, false, 1000, 1000, 6000},
    Candidate{"narrow", kNarrowTile, true, 450, 700, 4000}, Candidate{"square", kSquareTile, true, 680, 800, 5000},
    Candidate{"wide", kWideTile, true, 1150, 1150, 8000},
};

constexpr double kPlainCoreSlowdown = 5.5;
constexpr double kLaunchCycles = 4500;
constexpr double kBytesPerCycle = 16;  ///< For each multiprocessor, through the L2 cache.

u32 count_tiles(const Product& product, const TileShape& tile) {
  return ceil_div<u32>(product.rows, tile.rows) * ceil_div<u32>(product.columns, tile.columns);
}

double expected_cycles(const Product& product, Role role, const Candidate& candidate, u32 parts,
                       const gpu::Limits& limits) {
  const TileShape& tile = candidate.tile;
  const double steps = ceil_div(product.steps, parts);
  const double blocks = std::ceil(1.0 * count_tiles(product, tile) * parts / limits.multiprocessors);
  const int resident = std::clamp(limits.shared_per_multiprocessor / tile.shared_bytes(), 1, tile.resident);
  const double rounds = std::ceil(blocks / resident);
  const double cycles = std::max(blocks * (steps * candidate.step + candidate.ends / resident / 2),
                                 rounds * steps * std::max(candidate.latency, candidate.step)) +
                        rounds * candidate.ends / 2;
  if (parts == 1) return cycles;
  const double part_bytes = 2.0 * parts * product.rows * product.columns * sizeof(float);
  // The update adds up the parts of a weight gradient. The others take a launch.
  return cycles + part_bytes / (kBytesPerCycle * limits.multiprocessors) +
         (role == Role::weights ? 0 : kLaunchCycles + 100.0 * parts);
}

/// SNAPFIT_TILE names the one tile to use, to test it or to time it.
bool is_allowed(const Candidate& candidate, Precision precision, const gpu::Limits& limits) {
  const char* only = std::getenv("SNAPFIT_TILE");
  return (only == nullptr || candidate.name == only) && (!candidate.group || has_group_products(limits, precision)) &&
         candidate.tile.shared_bytes() <= limits.shared_per_block;
}

std::string_view source_of(const Candidate& candidate, Precision precision) {
  if (candidate.group) return "engine/tiled/products_hopper.cu";
  return storage_for(precision) == Storage::f32 ? "engine/tiled/products_32.cu" : "engine/tiled/products_16.cu";
}

/// Pairs the pixels of `grid` with those of `source`, which has `chunks` to a pixel.
WindowView windows_over(const Extent& grid, const Extent& source, const Window& window, u32 rows, u32 chunks) {
  return {.lines = rows * grid.pixels(),
          .chunks = chunks * window.height * window.width,
          .grid_width = Divisor(grid.width),
          .grid_height = Divisor(grid.height),
          .pixel_chunks = Divisor(static_cast<int>(chunks)),
          .window_width = Divisor(window.width),
          .stride = Divisor(window.stride),
          .pad = window.pad,
          .source_width = source.width,
          .source_height = source.height,
          .phase_gap = (greater(grid.height, grid.width) + 2 * window.pad) / window.stride + 2};
}

MatrixView plain_matrix(u32 lines, u32 chunks) { return {.lines = lines, .chunks = chunks, .group_stride = chunks}; }

}  // namespace

Product describe_product(const Plan& plan, const Node& node, Role role, u32 rows) {
  const Layout& stored = plan.layout(node.index);
  const Extent input =
      node.operation == Operation::dense ? Extent{static_cast<int>(stored.row_values()), 1, 1} : stored.extent;
  const u32 channels = round_up(input.channels, kOctet);
  const u32 filters = plan.layout(node.index + 1).padded_channels();
  const u32 taps = node.window.height * node.window.width;
  const u32 per_chunk = kChunkBytes / bytes_of(plan.storage());
  const u32 depth = kLineBytes / bytes_of(plan.storage());
  const u32 pixel_chunks = channels / per_chunk;
  if (role == Role::data) {
    const WindowView windows = windows_over(input, node.output, node.window, rows, filters / per_chunk);
    // The depth runs over taps and then filters, though the weights are stored filter by filter.
    const MatrixView weights{nullptr,      taps * filters,     pixel_chunks, Divisor(static_cast<int>(filters)),
                             pixel_chunks, taps * pixel_chunks};
    return {windows, weights, windows.lines, channels, {}, ceil_div(taps * filters, depth)};
  }
  const WindowView windows = windows_over(node.output, input, node.window, rows, pixel_chunks);
  if (role == Role::forward) {
    return {windows, plain_matrix(filters, windows.chunks), windows.lines, filters,
            {},      ceil_div(taps * channels, depth)};
  }
  return {windows, plain_matrix(windows.lines, filters / per_chunk),
          filters, taps * channels,
          {},      ceil_div(windows.lines, depth)};
}

bool has_group_products(const gpu::Limits& limits, Precision precision) {
  return kBuiltForHopper && limits.architecture == 90 && storage_for(precision) != Storage::f32;
}

Tiling choose_tiling(const Product& product, Role role, Precision precision, const gpu::Limits& limits) {
  Candidate best = kCandidates[0];
  u32 best_parts = 1;
  double least = HUGE_VAL;
  for (Candidate candidate : kCandidates) {
    if (!is_allowed(candidate, precision, limits)) continue;
    if (precision == Precision::fp32) candidate.step *= kPlainCoreSlowdown;
    const u32 room = 2 * limits.multiprocessors * candidate.tile.resident / count_tiles(product, candidate.tile);
    for (u32 parts = 1; parts == 1 || parts <= lesser(room, product.steps / kLeastStepsPerPart); ++parts) {
      const double cycles = expected_cycles(product, role, candidate, parts, limits);
      if (cycles >= least) continue;
      least = cycles;
      best = candidate;
      best_parts = parts;
    }
  }
  constexpr std::array kRoles = {"forward", "data", "weights"};
  return {source_of(best, precision),
          formatted("tiled_{}_{}_{}", kRoles[static_cast<std::size_t>(role)], name_of(precision), best.name), best.tile,
          static_cast<int>(best_parts)};
}

gpu::Launch launch_for(Product& product, const Tiling& tiling) {
  const auto parts = static_cast<u32>(tiling.parts);
  product.column_tiles = Divisor(static_cast<int>(ceil_div<u32>(product.columns, tiling.tile.columns)));
  product.steps_per_part = ceil_div(product.steps, parts);
  return {{count_tiles(product, tiling.tile), parts}, tiling.tile.threads, tiling.tile.shared_bytes()};
}

Sweep describe_sweep(const Plan& plan, const Node& node, u32 rows) {
  const auto octets = static_cast<u32>(plan.parameters(node).biases.size / kOctet);
  const u32 across = ceil_div(octets, ceil_div<u32>(octets, kWarp));
  return {rows * (plan.layout(node.index + 1).row_octets() / octets), octets, static_cast<int>(across)};
}

int choose_parts(const Sweep& sweep, const gpu::Limits& limits) {
  constexpr u32 kLeastLinesPerThread = 4;
  constexpr u32 kResident = 2;
  const u32 useful = ceil_div(sweep.lines, kThreads / sweep.across * kLeastLinesPerThread);
  const u32 room = kResident * limits.multiprocessors / ceil_div<u32>(sweep.octets, sweep.across);
  return static_cast<int>(greater(1U, lesser(useful, room)));
}

gpu::Launch launch_for(const Sweep& sweep, int parts) {
  return {{ceil_div<u32>(sweep.octets, sweep.across), static_cast<u32>(parts)},
          kThreads,
          kThreads * kOctet * static_cast<int>(sizeof(float))};
}

gpu::Launch launch_for_threads(std::size_t count) {
  return {{static_cast<u32>(ceil_div<std::size_t>(count, kThreads))},
          kThreads,
          kThreads / kWarp * static_cast<int>(sizeof(float))};
}

}  // namespace snapfit::tiled
