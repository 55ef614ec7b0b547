// The plan that this compilation is for, and what a block knows of its team.
#pragma once

#include "engine/fused/frozen.cuh"
#include "engine/fused/fused_arguments.hpp"
#include "engine/fused/layerwise/layerwise_plan.hpp"
#include "engine/gpu/device/tiles.cuh"

namespace snapfit::fused::layerwise {

using namespace gpu;

template <class T>
struct WordsOf {
  int words[sizeof(T) / 4];
};

constexpr TeamPlan kPlan = __builtin_bit_cast(TeamPlan, (WordsOf<TeamPlan>{{SNAPFIT_PLAN}}));

struct Shapes {
  TaskShape at[kPlan.shape_count];
};
struct Tasks {
  Task at[kPlan.task_count];
};

constexpr Shapes kShapes = __builtin_bit_cast(Shapes, (WordsOf<Shapes>{{SNAPFIT_SHAPES}}));
constexpr Tasks kTasks = __builtin_bit_cast(Tasks, (WordsOf<Tasks>{{SNAPFIT_TASKS}}));
/// The same, for code that several tasks share.
__constant__ const Tasks kTaskTable = kTasks;

template <int kIndex>
constexpr TaskShape kShape = kShapes.at[kIndex];

constexpr Precision kType = kPlan.precision;
/// fp16 deltas are scaled up, and their sums scaled to the mean in fp32. bf16 has the range to do without.
constexpr bool kScalesLoss = kType == Precision::fp16;
constexpr int kTeam = kPlan.team;
constexpr int kBatch = kPlan.batch;
constexpr int kSlots = kPlan.rule.slots();
/// Whether a thread has only half of the registers that it could address.
constexpr bool kCrowded = kPlan.blocks_per_multiprocessor > 1;

SNAPFIT_DEVICE int team_index() { return static_cast<int>(blockIdx.x / kTeam); }
SNAPFIT_DEVICE int rank_in_team() { return static_cast<int>(blockIdx.x % kTeam); }

/// The rows whose sums a block takes together.
constexpr int kMostRowsAtOnce = 4;

/// In shared memory, so that a task takes few arguments and leaves nothing in registers.
struct Team {
  char* workspace;
  float* slots[kMaxSlots];  ///< The member's.
  u32* arrivals;
  const char* features;
  const float* targets;
  const Settings* settings;
  float* losses;
  float* outputs;
  Agenda agenda;
  Embeddings embeddings;
  float clip_scale;
  float warp_losses[kWarps];
  float warp_squares[kWarps];
  float2 warp_values[kMostRowsAtOnce][kWarps];  ///< Where the warps that share a row meet.
};
static_assert(sizeof(Team) <= kTeamBytes);

SNAPFIT_DEVICE Team& team() { return *reinterpret_cast<Team*>(dynamic_shared()); }

/// A task has this memory to itself for a tile.
template <class T = char>
SNAPFIT_DEVICE T* scratch(int offset = 0) {
  return reinterpret_cast<T*>(dynamic_shared() + kPlan.scratch_at + offset);
}

SNAPFIT_DEVICE float* slot_of(int slot) { return known_global(team().slots[slot]); }

SNAPFIT_DEVICE StepRecord* record_of(int step) { return known_global(team().agenda.step(team_index(), step)); }

SNAPFIT_DEVICE SliceRecord rows_of(int step) {
  return {known_global(team().agenda.slice(team_index(), step, 0)), kBatch};
}

SNAPFIT_DEVICE const float* targets_of(const SliceRecord& rows, int row) {
  if constexpr (kPlan.refers_to_targets()) {
    return known_global(team().targets) + i64{rows.source_rows()[row]} * kPlan.objective.targets;
  } else {
    return rows.targets() + row;
  }
}

}  // namespace snapfit::fused::layerwise
