// A thread's place in its block, and work that a warp's lanes share.
#pragma once

#include "engine/gpu/device/ptx.cuh"

namespace snapfit::gpu {

inline constexpr u32 kAllLanes = 0xffffffffU;

SNAPFIT_DEVICE int thread_index() { return static_cast<int>(thread_id()); }
SNAPFIT_DEVICE int lane_index() { return static_cast<int>(thread_id() % 32); }
SNAPFIT_DEVICE int warp_index() { return static_cast<int>(thread_id() / 32); }

/// Groups of `kLanes` neighbouring lanes, as the `Lanes` of a loss. The whole warp must take part.
template <int kLanes>
struct LaneGroup {
  static constexpr int kCount = kLanes;

  static SNAPFIT_DEVICE int index() { return lane_index() % kLanes; }

  static SNAPFIT_DEVICE float sum(float value) {
#pragma unroll
    for (int distance = 1; distance < kLanes; distance *= 2) value += __shfl_xor_sync(kAllLanes, value, distance);
    return value;
  }

  static SNAPFIT_DEVICE float max(float value) {
#pragma unroll
    for (int distance = 1; distance < kLanes; distance *= 2) {
      value = ::fmaxf(value, __shfl_xor_sync(kAllLanes, value, distance));
    }
    return value;
  }
};

template <int kValue>
struct Constant {
  static constexpr int value = kValue;
};

/// Calls `visit(Constant<i>)` for each i below `kCount`, so that it can use i as a template argument.
/// It halves the range, which keeps a long one within the compiler's depth of templates.
template <int kCount, int kFirst = 0, class Visit>
SNAPFIT_DEVICE void for_each_constant(Visit&& visit) {
  if constexpr (kCount == 1) {
    visit(Constant<kFirst>{});
  } else if constexpr (kCount > 1) {
    for_each_constant<kCount / 2, kFirst>(visit);
    for_each_constant<kCount - kCount / 2, kFirst + kCount / 2>(visit);
  }
}

/// Whether `index`, known to be below `kBound`, is below `kCount`. It costs nothing when they agree.
template <int kCount, int kBound>
SNAPFIT_DEVICE bool within(int index) {
  return kBound <= kCount || index < kCount;
}

/// Takers have runs of `kEach` of `kCount` things. Whether one whose run starts in range, at `first`, has
/// its thing number `own`. It costs nothing where all of them have.
template <int kCount, int kEach>
SNAPFIT_DEVICE bool run_has(int first, int own) {
  return own <= (kCount - 1) % kEach || (own < kEach && first + own < kCount);
}

/// Deals the numbers below `kCount` round to `kTakers` takers, and visits those of `taker`.
template <int kCount, int kTakers, int kUnroll = 4, class Visit>
SNAPFIT_DEVICE void for_dealt(int taker, Visit visit) {
#pragma unroll kUnroll
  for (int first = 0; first < kCount; first += kTakers) {
    if (within<kCount, round_up(kCount, kTakers)>(first + taker)) visit(first + taker);
  }
}

}  // namespace snapfit::gpu
