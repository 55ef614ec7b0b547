// Small kernels whose answers are known, to hold the emulator and a real card to the same behaviour.
#pragma once

#include "engine/gpu/device/ptx.cuh"

namespace snapfit::gpu {

struct Probe {
  const float* input;
  float* output;
  u32* counter;
};

extern "C" __global__ void add_one(const Probe probe) { probe.output[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

/// Each block sums its inputs, and the last one then sums those sums.
extern "C" __global__ void sum_over_grid(const Probe probe) {
  auto* sums = reinterpret_cast<float*>(dynamic_shared());
  float sum = probe.input[blockIdx.x * blockDim.x + threadIdx.x];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(0xffffffff, sum, step);
  if (threadIdx.x % 32 == 5) sums[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (u32 warp = 1; warp < blockDim.x / 32; ++warp) sum += sums[warp];
  probe.output[1 + blockIdx.x] = sum;
  count_up(probe.counter);
  wait_for_count(probe.counter, gridDim.x);
  if (blockIdx.x + 1 != gridDim.x) return;
  for (u32 block = 0; block < blockIdx.x; ++block) sum += probe.output[1 + block];
  probe.output[0] = sum;
}

/// output (16 x 8) = a (16 x 16) * b (16 x 8), where the input is a and then b, row after row.
template <Precision kType>
SNAPFIT_DEVICE void multiply_pairs(const Probe& probe) {
  auto* floats = reinterpret_cast<float*>(dynamic_shared());
  auto* pairs = reinterpret_cast<u32*>(floats + 384);
  const int lane = threadIdx.x;
  for (int i = 4 * lane; i < 384; i += 128) copy_async(floats + i, probe.input + i);
  commit_copies();
  wait_for_copies<0>();
  __syncwarp();
  for (int i = lane; i < 192; i += 32) pairs[i] = pack<kType>(floats[2 * i], floats[2 * i + 1]);
  __syncwarp();
  u32 a[4];
  u32 b[2];
  u32 b_rows[2];
  load_matrices<false>(a, pairs + lane % 16 * 8 + lane / 16 * 4);
  load_matrices<true>(b, pairs + 128 + lane % 16 * 4);
  load_matrices<false>(b_rows, pairs + 128 + lane % 16 * 4);
  float sum[4] = {};
  mma<kType>(sum, a, b[0], transpose_matrix(b_rows[1]));
  for (int i = 0; i < 4; ++i) probe.output[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = sum[i];
}

extern "C" __global__ void multiply_bf16(const Probe probe) { multiply_pairs<Precision::bf16>(probe); }
extern "C" __global__ void multiply_fp16(const Probe probe) { multiply_pairs<Precision::fp16>(probe); }

extern "C" __global__ void multiply_tf32(const Probe probe) {
  const int g = threadIdx.x / 4;
  const int t = threadIdx.x % 4;
  float sum[4] = {};
  for (int k = t; k < 16; k += 8) {
    u32 a[4];
    for (int i = 0; i < 4; ++i) a[i] = to_tf32(probe.input[(g + i % 2 * 8) * 16 + k + i / 2 * 4]);
    mma<Precision::tf32>(sum, a, to_tf32(probe.input[256 + k * 8 + g]), to_tf32(probe.input[256 + (k + 4) * 8 + g]));
  }
  for (int i = 0; i < 4; ++i) probe.output[(g + i / 2 * 8) * 8 + 2 * t + i % 2] = sum[i];
}

extern "C" __global__ void name_architecture(const Probe probe) { probe.output[0] = __CUDA_ARCH__; }

extern "C" __global__ void clamp_to_fp16(const Probe probe) {
  const float2 pair = reinterpret_cast<const float2*>(probe.input)[threadIdx.x];
  reinterpret_cast<float2*>(probe.output)[threadIdx.x] =
      unpack<Precision::fp16>(pack_clamped<Precision::fp16>(pair.x, pair.y));
}

extern "C" __global__ void round_to_bf16(const Probe probe) {
  const float2 pair = reinterpret_cast<const float2*>(probe.input)[threadIdx.x];
  reinterpret_cast<float2*>(probe.output)[threadIdx.x] = unpack<Precision::bf16>(pack<Precision::bf16>(pair.x, pair.y));
}

#if __CUDA_ARCH__ >= 900
/// In one cluster, each block gets four inputs by multicast and the number of the block before it.
extern "C" __global__ void pass_round_cluster(const Probe probe) {
  auto* received = reinterpret_cast<float4*>(dynamic_shared());
  auto* mbarrier = reinterpret_cast<Mbarrier*>(received + 2);
  if (threadIdx.x == 0) init_mbarrier(mbarrier);
  fence_before_async();
  cluster_arrive();
  cluster_wait();
  if (threadIdx.x == 0) {
    expect_bytes(mbarrier, 2 * sizeof(float4));
    if (blockIdx.x == 0) multicast(received, probe.input, sizeof(float4), mbarrier, gridDim.x);
    send(received + 1, {static_cast<float>(blockIdx.x), 0, 0, 0}, mbarrier, (blockIdx.x + 1) % gridDim.x);
  }
  wait_for_mbarrier(mbarrier, 0);
  if (threadIdx.x == 1) probe.output[blockIdx.x] = 100 * received[0].w + received[1].x;
  __syncwarp();
  cluster_arrive();
  cluster_wait();
}
#endif

}  // namespace snapfit::gpu
