// Which parameters this compilation holds fixed. If none is, every test of it folds away.
#pragma once

#include "engine/gpu/device/warp.cuh"

namespace snapfit::fused {

/// The bounds are the first and the end of each range, in rising order, so an odd number lie at or below a frozen
/// index.
template <int... kBounds>
SNAPFIT_DEVICE bool is_between([[maybe_unused]] int index) {
  return (false != ... != (index >= kBounds));
}

#ifndef SNAPFIT_FROZEN
#define SNAPFIT_FROZEN
#endif

/// `index` is in the graph's layout.
SNAPFIT_DEVICE bool is_frozen(int index) { return is_between<SNAPFIT_FROZEN>(index); }

}  // namespace snapfit::fused
