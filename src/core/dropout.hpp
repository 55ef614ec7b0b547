// The dropout mask of one layer in one step.
#pragma once

#include "core/random.hpp"
#include "core/settings.hpp"

namespace snapfit {

struct DropoutMask {
  u32 key0;
  u32 key1;
  u32 threshold;
  float scale;

  /// The factor for a value and for its gradient. `index` is row * width + feature, with rows
  /// counted in the batch and features in channel, height, width order.
  SNAPFIT_SHARED float operator()(u32 index) const { return scramble(index, key0, key1) < threshold ? 0.F : scale; }
};

inline constexpr DropoutMask kKeepEverything = {0, 0, 0, 1.F};

/// `node` is the layer's index in the graph.
SNAPFIT_SHARED DropoutMask dropout_mask(const Settings& settings, i64 step, int node, float layer_rate) {
  const float rate = settings.dropout < 0 ? layer_rate : settings.dropout;
  const RandomBits keys = random_bits(settings.seed, Purpose::dropout, static_cast<u64>(step), static_cast<u32>(node));
  return {keys.word[0], keys.word[1], static_cast<u32>(rate * 0x1p32F), 1.F / (1.F - rate)};
}

}  // namespace snapfit
