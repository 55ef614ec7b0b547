// Plans for the resident schedule, which needs the weights and their optimizer state to fit in registers.
#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "engine/fused/planner/rows.hpp"

namespace snapfit::fused {
namespace {

constexpr int kRegistersInMultiprocessor = 65536;
/// What a thread needs for products and addresses, besides the state that it owns.
constexpr int kWorkingRegisters = 72;
/// What every card from sm_75 on can hold on a multiprocessor.
constexpr int kMostBlocksTogether = 16;
/// The part of a step that each warp of another block on the same multiprocessor adds.
constexpr double kSlowingByWarp = 0.05;

int tiles_down(const OpPlan& layer) { return ceil_div(layer.unit_tiles, layer.matrix.owner_unit_warps); }
int tiles_across(const OpPlan& layer) { return ceil_div(layer.input_tiles, layer.matrix.owner_input_warps); }

/// Fewest tiles a warp first, then the squarest share, which loads the fewest operands.
void choose_owners(OpPlan& layer, int warps) {
  OpPlan best;
  int least = std::numeric_limits<int>::max();
  for (layer.matrix.owner_unit_warps = 1; layer.matrix.owner_unit_warps <= warps; layer.matrix.owner_unit_warps *= 2) {
    layer.matrix.owner_input_warps = warps / layer.matrix.owner_unit_warps;
    const int burden = 3 * tiles_down(layer) * tiles_across(layer) + 2 * tiles_down(layer) + tiles_across(layer);
    if (burden < least) {
      least = burden;
      best = layer;
    }
  }
  layer = best;
}

int owned_registers(const RowPlan& plan) {
  const int copies = plan.rule.slots() + (plan.resident.updates_at_once != 0 ? 0 : 1);
  int kept = 4 * (plan.rule.slots() + 1) * ceil_div(plan.vector_columns, plan.threads());
  int passing = 0;
  for (const OpPlan& layer : dense_layers(plan)) {
    kept += tiles_down(layer) * (8 * tiles_across(layer) * (copies - plan.resident.shared_moments) + 2 * copies);
    const int steps = plan.resident.updates_at_once != 0 ? ceil_div(plan.groups(), 2) : 4;
    passing = greater(passing, tiles_down(layer) * (4 * steps + 8));
  }
  return kept + greater(0, passing - 32);
}

double gradient_cycles(const RowPlan& plan) {
  const int steps = ceil_div(plan.groups(), 2);
  double bytes = 0;
  double issue = 0;
  for (const OpPlan& layer : dense_layers(plan)) {
    const int down = tiles_down(layer);
    const int across = tiles_across(layer);
    const int warps = ceil_div(layer.unit_tiles, down) * ceil_div(layer.input_tiles, across);
    bytes += 1.0 * warps * (down + across) * plan.groups() * kPieceBytes;
    issue += cost::kSharedLatency +
             steps * greater(cost::kMmaLatency, 2 * down * across * cost::kMmaIssue * cost::crowding(warps));
  }
  return cost::kBlockBarrier + greater(issue, bytes / cost::kSharedBytesPerCycle);
}

double update_cycles(const RowPlan& plan) {
  double cycles = 0;
  for (const OpPlan& layer : dense_layers(plan)) {
    const int each = tiles_down(layer) * tiles_across(layer);
    cycles += each * cost::tile_update(plan.rule.moments()) *
              cost::crowding(ceil_div(layer.unit_tiles * layer.input_tiles, each));
    cycles += 2 * shared_moment_bytes(plan, layer) / cost::kSharedBytesPerCycle;
  }
  return cycles;
}

double exchange_cycles(const RowPlan& plan) {
  const double bytes = 1.0 * exchanged_pieces(plan) * kAccumulatorBytes;
  if (plan.resident.sums_directly != 0)
    return cost::kExchangeLatency + bytes * plan.resident.cluster / cost::kExchangeBytesPerCycle;
  return 2 * (cost::kExchangeLatency +
              greater(bytes, 1.0 * plan.resident.cluster * kAccumulatorBytes) / cost::kExchangeBytesPerCycle);
}

/// Gives up stages, then makes the partial sums take turns, until the plan fits.
std::optional<Allocator> fit_in_shared(RowPlan& plan, int room) {
  Product& first = plan.ops[0].matrix.forward;
  // Short steps fetch further ahead, to stay ahead of the memory's latency.
  plan.slices.stages = plan.slices.rows <= 32 || plan.slices.each % 2 == 0 ? 4 : 3;
  while (true) {
    SharedPlacement placed = place_in_shared(plan, room);
    if (plan.shared.bytes <= room) return std::move(placed.memory);
    if (plan.slices.stages > 2) {
      --plan.slices.stages;
    } else if (first.depth_warps > 1 && first.groups_at_once > 1) {
      first.groups_at_once /= 2;
    } else {
      return {};
    }
  }
}

void keep_first_in_registers(RowPlan& plan) {
  OpPlan& layer = plan.ops[0];
  plan.resident.first_in_registers = 1;
  layer.matrix.forward = {.result_tiles = layer.unit_tiles,
                          .depth_tiles = layer.input_tiles,
                          .groups = plan.groups(),
                          .result_warps = layer.matrix.owner_unit_warps,
                          .depth_warps = ceil_div(layer.input_tiles, tiles_across(layer)),
                          .tiles_at_once = tiles_down(layer),
                          .groups_at_once = plan.groups(),
                          .depth_at_once = std::clamp(8 / tiles_down(layer), 1, tiles_across(layer))};
  while (layer.matrix.forward.groups_at_once > 1 && layer.matrix.forward.groups_at_once * tiles_down(layer) > 8)
    layer.matrix.forward.groups_at_once /= 2;
}

double replica_cycles(const RowPlan& plan) {
  return plan.slices.blocks > 1 ? 8 * cost::kGlobalLatency + 3 * plan.gradient_bytes / cost::kGlobalBytesPerCycleEach
                                : 0;
}

/// Clusters cannot span the groups of multiprocessors that a card is made of, which leaves some idle.
int teams_apart(const RowPlan& plan, const gpu::Limits& limits) {
  const int usable = plan.resident.cluster > 2 ? limits.multiprocessors * 10 / 11 : limits.multiprocessors;
  return greater(1, usable / plan.team);
}

/// The time for all members, given that of one alone. A lone block leaves most of its multiprocessor's cycles
/// unused, so members of one block share multiprocessors as far as they fit.
Candidate in_waves(const Problem& problem, RowPlan plan, const Allocator& shared, double step, int registers) {
  const int apart = teams_apart(plan, problem.limits);
  // Each quarter of a multiprocessor has its own registers, for whole warps.
  const int warps = 4 * (kRegistersInMultiprocessor / 4 / (32 * round_up(registers, 8)));
  const int fitting = std::min(
      {warps / plan.warps, problem.limits.shared_per_multiprocessor / (plan.shared.bytes + 1024), kMostBlocksTogether});
  const int together = plan.team == 1 ? std::clamp(fitting, 1, ceil_div(problem.members, apart)) : 1;
  plan.resident.blocks_per_multiprocessor = together;
  const double crowding = 1 + (together - 1) * plan.warps * kSlowingByWarp;
  return {plan, step * crowding * cost::waves(problem.members, apart * together), {shared.placements()}};
}

/// Completes a plan whose team and slices are chosen, and adds it if it fits.
void add_if_it_fits(const Problem& problem, RowPlan plan, std::vector<Candidate>& candidates) {
  plan.resident.updates_at_once =
      static_cast<int>(plan.slices.count() == 1 && plan.slices.rows <= 128 && plan.clips == 0);
  const int room = lesser(255, kRegistersInMultiprocessor / plan.threads()) - kWorkingRegisters;
  while (owned_registers(plan) > room && plan.resident.shared_moments < plan.rule.slots() - 1)
    ++plan.resident.shared_moments;
  if (owned_registers(plan) > room) return;
  if (plan.slices.blocks > 1) place_gradient(plan, true);
  const double batch_sums = place_signals(plan);
  const OpPlan& first = plan.ops[0];
  if (first.is_dense() && tiles_across(first) >= 3) keep_first_in_registers(plan);
  double slice = plan_operations(plan, WeightsIn::shared) + gradient_cycles(plan) + 3 * cost::kBlockBarrier;
  if (plan.resident.cluster > 1) {
    const double twice = exchange_cycles(plan);
    plan.resident.sums_directly = 1;
    plan.resident.sums_directly = static_cast<int>(exchange_cycles(plan) < twice);
    slice += exchange_cycles(plan);
  }
  const std::optional<Allocator> shared = fit_in_shared(plan, problem.limits.shared_per_block);
  if (!shared) return;
  if (plan.resident.first_in_registers != 0)
    slice += product_cycles(first.matrix.forward, WeightsIn::registers, first.chain);
  const double loaded = 1.0 * plan.slices.loaded_rows * plan.row_bytes();
  slice = greater(slice + loaded / cost::kSharedBytesPerCycle, loaded / cost::kGlobalBytesPerCycle);
  const double step = plan.slices.each * slice + batch_sums + update_cycles(plan) + replica_cycles(plan);
  candidates.push_back(in_waves(problem, plan, *shared, step, owned_registers(plan) + kWorkingRegisters));
}

/// As `add_if_it_fits`, for a plan whose warps each take 32 rows of a slice.
void add_with_warps_apart(const Problem& problem, RowPlan plan, std::vector<Candidate>& candidates) {
  plan.resident.warps_apart = 1;
  place_gradient(plan, true);
  place_signals(plan);
  const int sums = plan.gradient_bytes / kAccumulatorBytes;
  int registers = 4 * sums + owned_registers(plan) + 8 * plan.ops[0].input_tiles;
  double slice = 0;
  for (const OpPlan& layer : dense_layers(plan)) {
    registers += 16 * layer.unit_tiles;
    slice += layer.unit_tiles * (12 * layer.input_tiles * cost::kMmaIssue + 4 * finish_instructions(layer.chain));
  }
  if (registers > 216) return;
  plan_operations(plan, WeightsIn::shared);
  const std::optional<Allocator> shared = fit_in_shared(plan, problem.limits.shared_per_block);
  if (!shared) return;
  const double gathering = 2.0 * plan.warps * plan.gradient_bytes / cost::kSharedBytesPerCycle;
  const double step =
      plan.slices.each * slice * cost::crowding(plan.warps) + gathering + update_cycles(plan) + replica_cycles(plan);
  candidates.push_back(in_waves(problem, plan, *shared, step, registers));
}

/// A cluster's blocks share their rows by multicast copies. From sm_120 on, those are emulated by a call to the driver.
bool has_multicast(const gpu::Limits& limits) { return limits.architecture < 120; }

void add_clusters(const Problem& problem, const RowPlan& whole, std::vector<Candidate>& candidates) {
  if (!has_multicast(problem.limits)) return;
  const int tiles = whole.ops[0].unit_tiles;
  for (int blocks = 2; whole.op_count > 1 && blocks <= lesser(tiles, problem.limits.cluster_size); ++blocks) {
    const int each = ceil_div(tiles, blocks);
    if (ceil_div(tiles, each) != blocks) continue;
    RowPlan plan = whole;
    plan.team = plan.resident.cluster = blocks;
    plan.ops[0].matrix.split = Split::units;
    plan.ops[1].matrix.split = Split::inputs;
    plan.ops[0].unit_tiles = plan.ops[1].input_tiles = each;
    choose_owners(plan.ops[0], plan.warps);
    choose_owners(plan.ops[1], plan.warps);
    divide_batch(plan, problem.batch, 1);
    add_if_it_fits(problem, plan, candidates);
  }
}

void add_replicas(const Problem& problem, RowPlan plan, std::vector<Candidate>& candidates) {
  int tried = 0;
  for (const int blocks : team_sizes(problem, plan)) {
    divide_batch(plan, problem.batch, blocks);
    plan.team = plan.slices.blocks;
    if (std::exchange(tried, plan.team) == plan.team || (plan.team > 1 && plan.warps < 8)) continue;
    add_if_it_fits(problem, plan, candidates);
    if (plan.warps == 8 && plan.slices.rows == plan.threads() && is_plain_stack(plan))
      add_with_warps_apart(problem, plan, candidates);
  }
}

}  // namespace

void add_resident_plans(const Problem& problem, std::vector<Candidate>& candidates) {
  if (problem.rows.plan.has_images() || problem.rows.plan.field.has_grid() || problem.program.has(Operation::embed))
    return;
  for (const int warps : {8, 16, 4, 2, 1}) {
    // Small blocks only pay by sharing multiprocessors.
    if (warps < 8 && problem.members <= problem.limits.multiprocessors) continue;
    for (const int rows : slice_sizes(problem.batch, 512)) {
      if (rows > 32 * warps) continue;
      RowPlan plan = start_plan(problem, RowSchedule::resident, warps, rows);
      for (OpPlan& layer : dense_layers(plan)) choose_owners(layer, warps);
      add_replicas(problem, plan, candidates);
      // The gradient's norm would be a second exchange.
      if (warps >= 8 && is_plain_stack(plan) && plan.clips == 0) add_clusters(problem, plan, candidates);
    }
  }
}

}  // namespace snapfit::fused
