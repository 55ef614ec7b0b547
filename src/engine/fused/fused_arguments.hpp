// What the host hands to the fused kernels.
#pragma once

#include "core/batching.hpp"
#include "core/dropout.hpp"
#include "core/optimizer.hpp"
#include "core/pixels.hpp"
#include "core/score.hpp"
#include "engine/fused/mlp_plan.hpp"

namespace snapfit::fused {

inline constexpr int kMaxMasks = 16;

/// What a step needs besides its rows. Its dropout masks follow it.
struct alignas(16) StepRecord {
  UpdateRates rates;
  float gradient_factor;  ///< Turns a sum over the batch into the gradient of its mean loss.
  float label_smoothing;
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
  int slices_a_step;
  int targets;

  static SNAPFIT_SHARED constexpr int step_bytes(int masks) {
    return static_cast<int>(sizeof(StepRecord) + masks * sizeof(DropoutMask));
  }
  static SNAPFIT_SHARED constexpr int slice_bytes(int rows, int targets) { return 4 * rows * (2 + targets); }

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
};

struct TeamMember {
  Settings settings;
  const u32* rows;  ///< Null for the first `row_count`.
  const u32* validation_rows;
  u32 row_count;
  u32 validation_count;
};

struct DropoutLayer {
  int node;
  float rate;
};

/// Rows on the device as the data layer encoded them.
struct SourceRows {
  const void* features;
  const float* targets;
  const float* weights;  ///< Null if all are 1.
  ElementType type;
  /// 0 if this is the data set. Otherwise it holds each team's batches in the order they are used, each
  /// at a full batch's distance, and this is the distance between teams.
  i64 team_stride;
};

struct AgendaArguments {
  Agenda agenda;
  const TeamMember* members;
  const int* chosen;  ///< Each team's member.
  int teams;
  i64 first_step;
  Batching batching;
  float loss_scale;
  DropoutLayer dropout[kMaxMasks];
  SourceRows source;
};

/// Rows become 16-bit operands, each padded with zeros to a multiple of 16 bytes.
struct PackArguments {
  SourceRows source;
  u32* packed;
  i64 rows;
  int channels;
  int height;
  int width;
  Precision precision;
  Chain chain;  ///< What comes before the first layer.
};

/// Packs each batch of an agenda, with that step's augmentation and dropout, and points the agenda at it.
struct PackBatchesArguments {
  PackArguments pack;
  Agenda agenda;
  const TeamMember* members;
  const int* chosen;
  i64 first_step;
  u32 batch;
  Augment augment;
};

/// The members' weights and moments, in the graph's layout.
struct StateArrays {
  float* slots[3];
  i64 member_stride;
};

struct TrainArguments {
  StateArrays state;
  const int* chosen;
  const char* features;
  Agenda agenda;
  char* workspace;
  float* losses;  ///< [team][slot][row block][warp]
  int loss_slots;
};

struct SumLossesArguments {
  const float* losses;
  double* totals;  ///< [team][epoch]; the slots are added from the first.
  int slots;
  int parts;
  i64 epochs;
};

struct ForwardArguments {
  StateArrays state;
  const int* chosen;  ///< Null if team i is member i.
  char* published;
  const char* features;
  i64 rows;
  int slices;
  float* outputs;  ///< [team][row][output], or null to score the rows instead.

  const TeamMember* members;
  const float* targets;
  const float* weights;
  const float* target_scales;
  ScoreSums<float>* scores;  ///< [team][slice]
};

}  // namespace snapfit::fused
