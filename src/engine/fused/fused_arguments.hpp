// What the host hands to the fused kernels.
#pragma once

#include "core/batching.hpp"
#include "core/dropout.hpp"
#include "core/expansion.hpp"
#include "core/optimizer.hpp"
#include "core/pixels.hpp"
#include "core/score.hpp"
#include "engine/fused/row_plan.hpp"
#include "engine/gpu/job_arguments.hpp"
#include "model/node.hpp"

namespace snapfit::fused {

inline constexpr int kMaxMasks = 64;

/// What a step needs besides its rows. Its dropout masks follow it.
struct alignas(16) StepRecord {
  UpdateRates rates;
  float row_share;  ///< One over the rows in the batch.
  float label_smoothing;
  int rows;       ///< In the batch. Those after them only fill a slice.
  int loss_slot;  ///< Where the losses summed so far go after this step, or -1 to go on summing.
};

/// Everything about a launch's steps that does not depend on the weights. Working it out beforehand,
/// on the whole GPU at once, keeps shuffling and schedules off the training loop's critical path.
///
/// Each slice of a batch has a record: its rows' numbers, then their weights, then their targets.
/// Rows that only fill a slice have no weight.
struct Agenda {
  char* steps;
  char* slices;
  int step_count;
  int same_slices;  ///< A full batch is not shuffled, so one step's slices serve them all.
  int masks;
  int slice_rows;
  int own_rows;  ///< The rows of a slice that take a place in the batch.
  int slices_a_step;
  int targets;
  int refers_to_targets;  ///< In place of one target a record has the number of the row in its source.

  static SNAPFIT_SHARED constexpr int step_bytes(int masks) {
    return static_cast<int>(sizeof(StepRecord) + masks * sizeof(DropoutMask));
  }
  static SNAPFIT_SHARED constexpr int slice_bytes(int rows, int targets) { return 4 * rows * (2 + targets); }

  [[nodiscard]] SNAPFIT_SHARED int steps_with_slices() const { return same_slices != 0 ? 1 : step_count; }

  /// The rows of all slices that have a record, if each `steps` steps count as one.
  [[nodiscard]] SNAPFIT_SHARED i64 rows(int teams, int steps = 1) const {
    return i64{teams} * ceil_div(steps_with_slices(), steps) * slices_a_step * slice_rows;
  }

  /// `team` is a member's position in the launch.
  [[nodiscard]] SNAPFIT_SHARED StepRecord* step(int team, int index) const {
    return reinterpret_cast<StepRecord*>(steps + (i64{team} * step_count + index) * step_bytes(masks));
  }
  [[nodiscard]] SNAPFIT_SHARED char* slice(int team, int step, int index) const {
    const i64 batch = same_slices != 0 ? team : i64{team} * step_count + step;
    return slices + (batch * slices_a_step + index) * slice_bytes(slice_rows, targets);
  }
};

SNAPFIT_SHARED DropoutMask* masks_of(StepRecord* step) { return reinterpret_cast<DropoutMask*>(step + 1); }

/// A view of one slice's record.
struct SliceRecord {
  char* memory;
  int rows;

  [[nodiscard]] SNAPFIT_SHARED u32* numbers() const { return reinterpret_cast<u32*>(memory); }
  [[nodiscard]] SNAPFIT_SHARED float* weights() const { return reinterpret_cast<float*>(memory) + rows; }
  [[nodiscard]] SNAPFIT_SHARED float* targets() const { return weights() + rows; }
  [[nodiscard]] SNAPFIT_SHARED u32* source_rows() const { return numbers() + 2 * rows; }
};

struct DropoutLayer {
  int node;
  float rate;
};

/// The members of one launch, and its steps: a `Wave`, as kernels see it.
struct Teams {
  const gpu::DeviceMember* members;
  const int* chosen;  ///< The member at each position in the chunk.
  int positions;
  int first_position;
  int count;
  int steps;
  i64 first_step;
  Batching batching;

  [[nodiscard]] SNAPFIT_SHARED bool wraps(int team) const { return first_position + team >= positions; }
  [[nodiscard]] SNAPFIT_SHARED int position(int team) const {
    return first_position + team - (wraps(team) ? positions : 0);
  }
  [[nodiscard]] SNAPFIT_SHARED int member(int team) const { return chosen[position(team)]; }
  [[nodiscard]] SNAPFIT_SHARED i64 step(int team, int index) const {
    return first_step + (wraps(team) ? steps : 0) + index;
  }
  [[nodiscard]] SNAPFIT_SHARED i64 epoch(int team, int index) const {
    return step(team, index) / batching.steps_per_epoch;
  }
};

/// Writing this many steps of one row in a batch, a thread seldom has to draw another epoch's order.
inline constexpr int kAgendaStepsAThread = 8;

struct AgendaArguments {
  Agenda agenda;
  Teams teams;
  gpu::DeviceRows source;

  DropoutLayer dropout[kMaxMasks];
};

/// Turns rows into 16-bit operands, each padded with zeros to a multiple of 16 bytes.
struct Packing {
  const void* features;
  ElementType type;
  Extent extent;
  Precision precision;
  Chain chain;  ///< What comes before the first layer.
  int exact;    ///< The last so many features stay in fp32.
  char* packed;
  ExpansionView expansion{};
};

/// Some of a data set's rows, or of a member's validation rows.
struct RowRange {
  i64 first;
  i64 count;
  int of_validation_rows;

  [[nodiscard]] SNAPFIT_SHARED i64 end(const gpu::DeviceMember* member) const {
    return of_validation_rows != 0 ? lesser<i64>(first + count, member->validation_row_count) : first + count;
  }
  [[nodiscard]] SNAPFIT_SHARED i64 row(const gpu::DeviceMember* member, i64 position) const {
    return of_validation_rows != 0 && member->validation_rows != nullptr ? member->validation_rows[position] : position;
  }
};

struct PackRowsArguments {
  Packing packing;
  RowRange range;
  const gpu::DeviceMember* member;
};

/// Packs each batch of an agenda, with that step's augmentation and dropout, and points the agenda at it.
struct PackBatchesArguments {
  Packing packing;
  Agenda agenda;
  Teams teams;
  Augment augment;
};

/// The members' weights and moments, in the graph's layout.
struct StateArrays {
  float* slots[kMaxSlots];
  i64 member_stride;
};

/// The values of 16 categories of one column that lie in one tile of the embedding's features.
struct TablePatch {
  EmbeddedColumn column;
  int first_category;
  int tile;
};

struct Embeddings {
  /// The column of each feature that the embedding writes, in whole tiles. Its size is 0 where there is none.
  const EmbeddedColumn* features = nullptr;
  const TablePatch* patches = nullptr;
  int patch_count = 0;
};

/// A team's, on a cache line of its own. It starts a launch at zero.
struct alignas(128) BarrierCounter {
  u32 arrivals;
};

struct TrainArguments {
  StateArrays state;
  Teams teams;
  const char* features;
  const float* targets;  ///< For an agenda that refers to them.
  Agenda agenda;
  BarrierCounter* counters;
  char* signals;  ///< Each team's memory that starts a launch at zero.
  char* workspace;
  float* losses;  ///< [team][slot][row block][warp]
  int loss_slots;
  Embeddings embeddings;
  float* outputs;  ///< If set, a lone member whose objective `is_gradient` leaves its step's outputs here.
};

struct SumLossesArguments {
  Teams teams;
  const float* losses;  ///< A team's first slot is for the epoch of its first step.
  int slots;
  int parts;
  double* totals;  ///< [position][epoch]
  i64 first_epoch;
  i64 epochs;
};

struct ForwardArguments {
  StateArrays state;
  const int* chosen;  ///< Each team's member.
  char* published;
  const EmbeddedColumn* embedded;  ///< As `Embeddings::features`.
  float* logits;                   ///< Room for each block's, if they do not fit in its shared memory.
  int first_block;                 ///< That room may make one pass several launches.

  const char* features;
  int packed_range;  ///< Whether `features` holds just the range, in order, or the whole data set.
  RowRange range;
  int slices;
  float* outputs;  ///< [team][row in range][output], or null to score the rows instead.

  const gpu::DeviceMember* members;
  const float* targets;
  const float* weights;
  const float* target_scales;
  ScoreSums<float>* scores;  ///< [team][slice]
};

}  // namespace snapfit::fused
