// Passes down the columns of a matrix, and the sums that they leave in parts.
#pragma once

#include "engine/tiled/arguments.hpp"
#include "engine/tiled/device/octet.cuh"
#include "engine/tiled/device/reduce.cuh"

namespace snapfit::tiled {

/// A thread's share of a `Sweep`.
class Sweeper {
 public:
  SNAPFIT_DEVICE explicit Sweeper(const Sweep& sweep)
      : sweep_(sweep),
        lanes_(kThreads / sweep.across),
        lane_(threadIdx.x / sweep.across),
        column_(blockIdx.x * sweep.across + threadIdx.x % sweep.across) {}

  /// A spare thread gets the last column, which is safe to read.
  [[nodiscard]] SNAPFIT_DEVICE u32 column() const { return lesser(column_, sweep_.octets - 1); }

  /// Calls `use(line, octet, read(octet))` for this thread's lines, with `kAtOnce` reads in flight.
  template <int kAtOnce, class Read, class Use>
  SNAPFIT_DEVICE void for_lines(Read read, Use use) const {
    if (lane_ >= lanes_ || column_ >= sweep_.octets) return;
    const u32 stride = gridDim.y * lanes_;
#pragma unroll 1
    for (u32 first = blockIdx.y * lanes_ + lane_; first < sweep_.lines; first += kAtOnce * stride) {
      decltype(read(first)) fetched[kAtOnce];
      unrolled<kAtOnce>([&](int i) { fetched[i] = read(octet(lesser(first + i * stride, sweep_.lines - 1))); });
      unrolled<kAtOnce>([&](int i) {
        const u32 line = first + i * stride;
        if (line < sweep_.lines) use(line, octet(line), fetched[i]);
      });
    }
  }

  /// Adds up the block's threads of each column, into the block's part of `parts`.
  SNAPFIT_DEVICE void write_part(float* parts, const Octet& own) const {
    auto* shared = reinterpret_cast<float*>(gpu::dynamic_shared());
    const u32 width = sweep_.across * kOctet;
    const u32 column = blockIdx.x * width + threadIdx.x;
    const u32 columns = sweep_.octets * kOctet;
    store(shared, threadIdx.x, own);
    __syncthreads();
    if (threadIdx.x < width && column < columns) {
      float sum = 0;
      for (u32 lane = 0; lane < lanes_; ++lane) sum += shared[lane * width + threadIdx.x];
      parts[u64{blockIdx.y} * columns + column] = sum;
    }
    __syncthreads();
  }

 private:
  [[nodiscard]] SNAPFIT_DEVICE u32 octet(u32 line) const { return line * sweep_.octets + column_; }

  const Sweep& sweep_;
  u32 lanes_;
  u32 lane_;
  u32 column_;
};

/// A warp's sum of one column's parts.
SNAPFIT_DEVICE float sum_parts(const float* parts, int count, u32 columns, u32 column) {
  float sum = 0;
#pragma unroll 8
  for (int part = WarpLanes::index(); part < count; part += kWarp)
    sum += parts[static_cast<u64>(part) * columns + column];
  return WarpLanes::sum(sum);
}

}  // namespace snapfit::tiled
