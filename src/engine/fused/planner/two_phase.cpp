// Plans for the two-phase schedule, which takes any program whose slices fit in shared memory.
#include <algorithm>
#include <optional>
#include <utility>

#include "engine/fused/planner/rows.hpp"

namespace snapfit::fused {
namespace {

void place_staged(RowPlan& plan) {
  int& tiles = plan.two_phase.staged_tiles;
  tiles = 0;
  for (OpPlan& op : plan.ops) {
    const bool dense = op.is_dense() && plan.two_phase.sums_in_blocks == 0;
    op.staged_inputs = tiles;
    tiles += dense ? op.input_tiles : 0;
    op.staged_deltas = tiles;
    tiles += dense || op.kind == Operation::embed ? op.unit_tiles : 0;
  }
}

void set_patches(RowPlan& plan, int side, int warps) {
  TwoPhasePlan& patches = plan.two_phase;
  patches.patch_side = side;
  patches.patch_warps = warps;
  patches.patch_count = 0;
  for (OpPlan& layer : dense_layers(plan)) {
    layer.matrix.first_patch = patches.patch_count;
    patches.patch_count += ceil_div(layer.unit_tiles, side) * ceil_div(layer.input_tiles, side);
  }
}

double patch_cycles(const RowPlan& plan, double bytes_per_cycle, bool fits_l2) {
  const TwoPhasePlan& shape = plan.two_phase;
  const int turns = plan.patch_turns();
  const int patches = ceil_div(shape.patch_count, plan.team);
  const int tiles = shape.patch_side * shape.patch_side;
  const bool summed = shape.sums_in_blocks != 0;
  const int steps = summed ? plan.slices.blocks : plan.staged_groups() / 2;
  // Half of the staged deltas come from L1.
  const double each_step = summed ? 2.0 * tiles * kAccumulatorBytes : 1.5 * shape.patch_side * kFragmentBytes;
  double bytes = patches * (steps * each_step + 2.0 * tiles * kFragmentBytes);
  if (turns > 1) bytes += (fits_l2 ? 2.0 : 2.0 * cost::kBeyondL2) * patches * plan.patch_state_bytes();
  const int waits = ceil_div(ceil_div(steps, shape.patch_warps), summed ? 8 / tiles : plan.patch_steps_at_once());
  const double updating =
      tiles * cost::tile_update(plan.rule.moments()) * cost::crowding(lesser(patches, plan.warps / shape.patch_warps));
  const double gathering =
      shape.patch_warps > 1 ? 2 * cost::kBlockBarrier + 8.0 * shape.patch_warps * plan.patch_sums() : 0;
  return greater(turns * waits * cost::kGlobalLatency, bytes / bytes_per_cycle + cost::kGlobalLatency / 2) +
         turns * (updating + gathering);
}

/// The filters' and vectors' gradients are read in scattered pieces, whose pace each multiprocessor sets for itself.
double column_cycles(const RowPlan& plan) {
  const int bytes = plan.two_phase.sums_in_blocks != 0 ? plan.vector_columns * kColumnBytes : plan.gradient_bytes;
  return 1.0 * plan.slices.blocks * bytes / plan.team / cost::kGlobalBytesPerCycleEach +
         (plan.vector_columns > 0 ? cost::kGlobalLatency : 0);
}

double table_cycles(const Problem& problem, const RowPlan& plan) {
  i64 patches = 0;
  for (const EmbeddedColumn& column : problem.program.embedded)
    patches += i64{ceil_div(column.categories, 16)} * ceil_div(column.size + 8, 16);
  const auto turns = static_cast<double>(ceil_div<i64>(patches, i64{plan.team} * plan.warps));
  return turns * (1 + 2 * ceil_div(plan.staged_categories(), 128)) * cost::kGlobalLatency;
}

/// Cuts up the gradient of a hash grid, if there is one. Returns the cycles that summing and applying it take.
double plan_grid(const Problem& problem, RowPlan& plan) {
  FieldPlan& field = plan.field;
  if (!field.has_grid()) return 0;
  // The rest of shared memory is for what outlasts a step: cached weights, and rows on their way.
  field.cut = gpu::cut_grid(field.grid, plan.grid_rows(), plan.team, problem.limits.shared_per_block * 2 / 3);
  const double state_bytes = 8.0 * plan.rule.slots() * field.values();
  return cost::kTeamBarrier + gpu::grid_cycles(field.grid, field.cut, plan.grid_rows(), plan.team) +
         state_bytes / plan.team / cost::kGlobalBytesPerCycleEach;
}

double gathering_cycles(const RowPlan& plan) {
  double cycles = 0;
  for (int i = 0; plan.two_phase.sharers > 1 && i < plan.op_count - 1; ++i) {
    const double received = tensor_bytes(plan, plan.ops[i]) * (1 - 1.0 / plan.two_phase.sharers);
    cycles += (i == 0 ? 1 : 2) * (cost::kExchangeLatency + received / cost::kExchangeBytesPerCycle);
  }
  return cycles;
}

int teams_at_once(const Problem& problem, const RowPlan& plan) {
  return lesser(problem.members, problem.limits.multiprocessors / plan.team);
}

/// What one block can read from L2 while `blocks` of each team are reading.
double bandwidth(const Problem& problem, const RowPlan& plan, int blocks) {
  return lesser(cost::kGlobalBytesPerCycle, cost::kGlobalBytesPerCycleEach * problem.limits.multiprocessors /
                                                (teams_at_once(problem, plan) * blocks));
}

/// Completes the row phase of a plan whose operations are planned and whose batch is divided, and returns its cycles.
double plan_row_phase(const Problem& problem, RowPlan& plan, double slice_cycles) {
  const int sharers = plan.two_phase.sharers;
  const int each = plan.slices.each;
  const bool summed = plan.two_phase.sums_in_blocks != 0;
  place_staged(plan);
  place_gradient(plan, summed);
  const double pace = bandwidth(problem, plan, plan.slices.blocks * sharers);
  const double reading = plan.published_bytes / pace / sharers;
  const double staging = plan.two_phase.staged_tiles * plan.own_rows() * 32 / cost::kGlobalBytesPerCycle / sharers;
  const double summing = summed ? 6 * cost::kGlobalLatency + greater(each * plan_block_gradients(plan),
                                                                     (2 * each - 1.0) * plan.gradient_bytes / pace)
                         : plan.has_images() ? plan.gradient_bytes / pace
                                             : 0;
  const double slices = plan.cached_bytes == plan.published_bytes ? cost::kGlobalLatency + reading + each * slice_cycles
                                                                  : each * greater(slice_cycles, reading);
  return slices + each * (gathering_cycles(plan) + staging) + summing + place_signals(plan);
}

struct PatchChoice {
  int side;
  int warps;
  double cycles;  ///< Of a step of one member, if shared memory is ample.
  double factor;  ///< From that to all members.
};

std::vector<PatchChoice> patch_choices(const Problem& problem, RowPlan& plan, double row_phase) {
  const double barriers = 2 * (plan.team > 1 ? cost::kTeamBarrier + plan.team : cost::kBlockBarrier);
  const double overlap = plan.two_phase.sharers > 1 ? cost::kSharersShare : 1;
  std::vector<PatchChoice> choices;
  for (int side = 1; side <= (plan.warps > 8 ? 1 : 2); ++side) {
    for (int warps = 1; warps <= plan.warps; warps *= 2) {
      set_patches(plan, side, warps);
      // Adam's state for four tiles, held through the row phase, would spill registers.
      if (side == 2 && plan.rule.slots() > 2 && plan.two_phase.patch_count <= plan.team * plan.warps) break;
      const bool fits_l2 =
          std::cmp_less(workspace_of(plan).bytes * teams_at_once(problem, plan), problem.limits.l2_bytes);
      const double weight_phase = patch_cycles(plan, bandwidth(problem, plan, plan.team), fits_l2) +
                                  column_cycles(plan) + table_cycles(problem, plan);
      // Sixteen warps hide more of L2's latency than the parts above allow for, most of all when members park their
      // patches. With cached weights or gradients summed in blocks there is little of it to hide.
      const bool on_chip = plan.cached_bytes == plan.published_bytes || plan.two_phase.sums_in_blocks != 0;
      const bool crowded = problem.members > 1 && warps == 1 && plan.patch_turns() > 1;
      const double hidden = plan.warps <= 8 || plan.has_images() ? 1 : crowded ? 0.82 : on_chip ? 1.08 : 0.98;
      choices.push_back({side, warps, row_phase + (1 + plan.clips) * weight_phase + barriers,
                         overlap * hidden * cost::waves(problem.members, teams_at_once(problem, plan))});
    }
  }
  std::ranges::stable_sort(choices, {}, [](const PatchChoice& choice) { return choice.cycles * choice.factor; });
  return choices;
}

void add_best_patches(const Problem& problem, RowPlan plan, double slice_cycles, std::vector<Candidate>& candidates) {
  const int room = problem.limits.shared_per_block;
  std::optional<Candidate> best;
  const double row_phase = plan_row_phase(problem, plan, slice_cycles);
  for (const PatchChoice& choice : patch_choices(problem, plan, row_phase + plan_grid(problem, plan))) {
    if (best && choice.cycles * choice.factor >= best->cycles) break;
    set_patches(plan, choice.side, choice.warps);
    for (plan.slices.stages = 2; plan.slices.stages > 0; --plan.slices.stages) {
      const SharedPlacement placed = place_in_shared(plan, room);
      if (plan.shared.bytes > room) continue;
      const double cramped = placed.turn_cycles + (plan.slices.stages == 1 ? 3 * cost::kGlobalLatency : 0);
      const double cycles = (choice.cycles + plan.slices.each * cramped) * choice.factor;
      if (!best || cycles < best->cycles) best = {plan, cycles, {placed.memory.placements()}};
      if (placed.turn_cycles == 0) break;
    }
  }
  if (best) candidates.push_back(std::move(*best));
}

/// Sharers take one slice a step, so they need multiprocessors to spare.
void add_sharers(const Problem& problem, RowPlan plan, std::vector<Candidate>& candidates) {
  if (!is_plain_stack(plan) || plan.op_count == 1) return;
  // What is sure to be left when each group of multiprocessors has been filled with whole clusters.
  const int usable = problem.limits.multiprocessors * 6 / 7 / problem.members;
  plan.slices.blocks = ceil_div(problem.batch, plan.slices.rows);
  for (int sharers = 2; sharers <= lesser(problem.limits.cluster_size, 8); sharers *= 2) {
    plan.two_phase.sharers = sharers;
    plan.team = usable / sharers * sharers;
    if (plan.slices.blocks * sharers > plan.team) return;
    const double slice_cycles = plan_operations(plan, WeightsIn::global);
    add_best_patches(problem, plan, slice_cycles, candidates);
  }
}

/// Whether the blocks' gradients would be smaller than the staged batch.
bool worth_summing_in_blocks(const RowPlan& plan) {
  i64 saved = 0;
  for (const OpPlan& layer : dense_layers(plan)) {
    saved += i64{plan.slices.each} * plan.groups() * (layer.input_tiles + layer.unit_tiles) * kPieceBytes -
             i64{layer.unit_tiles} * layer.input_tiles * 2 * kAccumulatorBytes;
  }
  return !plan.has_images() && saved >= 0;
}

/// Returns whether the least that the plan can need fits.
bool add_teams(const Problem& problem, RowPlan plan, WeightsIn place, std::vector<Candidate>& candidates) {
  const double slice_cycles = plan_operations(plan, place);
  place_in_shared(plan, problem.limits.shared_per_block);
  if (plan.shared.bytes > problem.limits.shared_per_block) return false;
  for (const int team : team_sizes(problem, plan)) {
    plan.team = team;
    divide_batch(plan, problem.batch, team);
    for (int summed = 0; summed <= static_cast<int>(worth_summing_in_blocks(plan)); ++summed) {
      plan.two_phase.sums_in_blocks = summed;
      add_best_patches(problem, plan, slice_cycles, candidates);
    }
  }
  return true;
}

}  // namespace

void add_two_phase_plans(const Problem& problem, std::vector<Candidate>& candidates) {
  const bool images = problem.rows.plan.has_images();
  for (const int warps : {8, 16}) {
    bool caches = !images;
    for (const int rows : slice_sizes(problem.batch, images ? 8 : 128)) {
      const RowPlan plan = start_plan(problem, RowSchedule::two_phase, warps, rows);
      add_sharers(problem, plan, candidates);
      add_teams(problem, plan, WeightsIn::global, candidates);
      caches = caches && add_teams(problem, plan, WeightsIn::shared, candidates);
    }
  }
}

}  // namespace snapfit::fused
