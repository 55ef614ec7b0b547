// The parts of a step that are not layers.
#pragma once

#include "core/loss.hpp"
#include "core/optimizer.hpp"
#include "core/pixels.hpp"
#include "engine/element/node_view.hpp"

namespace snapfit::element {

/// Turns gathered rows into the first tensor.
struct LoadBatch {
  const void* features;
  ElementType type;
  Extent extent;
  int rows;
  Augment augment;
  u64 seed;
  i64 step;
  float* batch;
  i64 epoch;
  const u32* images;  ///< Each row's number in the data, if flips alternate.

  [[nodiscard]] i64 count() const { return i64{rows} * extent.size(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    if (!changes_images(augment)) {
      batch[index] = feature_at(features, type, index);
      return;
    }
    const Place place = place_of(index, extent);
    const Showing showing{epoch, augment.alternate ? images[place.row] : 0};
    const Jitter jitter = jitter_for(augment, seed, step, static_cast<u32>(place.row), showing);
    const int source = jitter.source(place.y, place.x, extent.height, extent.width);
    const i64 plane = index_of({place.row, place.channel, 0, 0}, extent);
    batch[index] = source < 0 ? 0.F : feature_at(features, type, plane + source);
  }
};

struct RowLoss {
  Objective objective;
  float smoothing;
  int rows;
  const float* outputs;
  const float* targets;
  const float* weights;
  float* gradients;
  float* losses;

  [[nodiscard]] i64 count() const { return rows; }
  SNAPFIT_SHARED void operator()(i64 row) const {
    const i64 first = row * objective.outputs;
    const float share = weights[row] / static_cast<float>(rows);
    const auto output = [&](int i) { return outputs[first + i]; };
    const auto emit = [&](int i, float slope) { gradients[first + i] = slope * share; };
    losses[row] = weights[row] * row_loss(objective, smoothing, output, targets + row * objective.targets, emit);
  }
};

/// An element is the sum over one run of the gradients.
struct SquaredGradients {
  static constexpr i64 kRun = 256;
  i64 trainable;
  const float* gradients;
  float* sums;
  const u8* frozen;  ///< 1 for each parameter that is, or null if none is.

  [[nodiscard]] i64 count() const { return (trainable + kRun - 1) / kRun; }
  SNAPFIT_SHARED void operator()(i64 run) const {
    float sum = 0;
    for (i64 i = run * kRun; i < lesser((run + 1) * kRun, trainable); ++i) {
      if (frozen == nullptr || frozen[i] == 0) sum += gradients[i] * gradients[i];
    }
    sums[run] = sum;
  }
};

struct UpdateWeight {
  UpdateRule rule;
  UpdateRates rates;
  int trainable;
  const float* gradients;
  float gradient_scale;
  float* slots[kMaxSlots];
  const u8* frozen;

  [[nodiscard]] i64 count() const { return trainable; }
  SNAPFIT_SHARED void operator()(i64 index) const {
    float values[kMaxSlots] = {};
    for (int slot = 0; slot < rule.slots(); ++slot) values[slot] = slots[slot][index];
    if (frozen != nullptr && frozen[index] != 0) {
      hold_weight(rule, values);
    } else {
      update_weight(rule, rates, gradients[index] * gradient_scale, values);
    }
    for (int slot = 0; slot < rule.slots(); ++slot) slots[slot][index] = values[slot];
  }
};

struct AverageStatistics {
  UpdateRates rates;
  int values;
  const float* statistics;
  float* averages;

  [[nodiscard]] i64 count() const { return values; }
  SNAPFIT_SHARED void operator()(i64 index) const {
    averages[index] = moving_average(rates, averages[index], statistics[index]);
  }
};

}  // namespace snapfit::element
