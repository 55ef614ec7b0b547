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

  [[nodiscard]] i64 count() const { return i64{rows} * extent.size(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    if (!changes_images(augment)) {
      batch[index] = feature_at(features, type, index);
      return;
    }
    const Place place = place_of(index, extent);
    const Jitter jitter = jitter_for(augment, seed, step, static_cast<u32>(place.row));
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

struct UpdateWeight {
  UpdateRates rates;
  int moments;
  int trainable;
  const float* gradients;
  float* parameters;
  float* first;
  float* second;

  [[nodiscard]] i64 count() const { return trainable; }
  SNAPFIT_SHARED void operator()(i64 index) const {
    float unused = 0;
    update_weight(moments, rates, gradients[index], parameters[index], moments > 0 ? first[index] : unused,
                  moments > 1 ? second[index] : unused);
  }
};

}  // namespace snapfit::element
