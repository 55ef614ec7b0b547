// One value's way through the activations and dropout between two layers.
#pragma once

#include "core/dropout.hpp"
#include "engine/fused/mlp_plan.hpp"
#include "engine/gpu/device/ptx.cuh"

namespace snapfit::fused {

struct ValueAndSlope {
  float value;
  float slope = 1;
};

/// `masks` is null outside training. `index` is the value's place in the batch.
SNAPFIT_DEVICE ValueAndSlope apply(Pointwise link, ValueAndSlope before, const DropoutMask* masks, u32 index) {
  if (link.mask >= 0) {
    const float factor = masks != nullptr ? masks[link.mask](index) : 1.F;
    return {before.value * factor, before.slope * factor};
  }
  const float value = activate(link.activation, before.value);
  return {value, before.slope * activation_slope(link.activation, before.value, value)};
}

}  // namespace snapfit::fused
