// Sums across threads, always in the same order.
#pragma once

#include "engine/gpu/device/ptx.cuh"
#include "engine/tiled/tensor.hpp"

namespace snapfit::tiled {

inline constexpr u32 kWholeWarp = 0xffffffffU;

SNAPFIT_DEVICE int thread_in_block() { return static_cast<int>(threadIdx.x); }
SNAPFIT_DEVICE u32 thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }

/// A warp as the `Lanes` of core/loss.hpp.
struct WarpLanes {
  static constexpr int kCount = kWarp;
  static SNAPFIT_DEVICE int index() { return thread_in_block() % kWarp; }
  static SNAPFIT_DEVICE float sum(float value) {
    for (int gap = kWarp / 2; gap > 0; gap /= 2) value += __shfl_xor_sync(kWholeWarp, value, gap);
    return value;
  }
  static SNAPFIT_DEVICE float max(float value) {
    for (int gap = kWarp / 2; gap > 0; gap /= 2) value = greater(value, __shfl_xor_sync(kWholeWarp, value, gap));
    return value;
  }
};

/// Every thread gets the sum. It uses a float of shared memory for each warp.
SNAPFIT_DEVICE float block_sum(float value) {
  auto* warps = reinterpret_cast<float*>(gpu::dynamic_shared());
  value = WarpLanes::sum(value);
  if (blockDim.x == kWarp) return value;
  if (WarpLanes::index() == 0) warps[threadIdx.x / kWarp] = value;
  __syncthreads();
  float total = 0;
  for (u32 warp = 0; warp < blockDim.x / kWarp; ++warp) total += warps[warp];
  __syncthreads();
  return total;
}

}  // namespace snapfit::tiled
