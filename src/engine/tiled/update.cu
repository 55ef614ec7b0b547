// The update of the weights whose gradients were stored, and the clipping that must come before it.
#include "engine/tiled/device/update.cuh"

#include "engine/tiled/arguments.hpp"
#include "engine/tiled/device/cohort.cuh"
#include "engine/tiled/device/reduce.cuh"
#include "engine/tiled/muon_arguments.hpp"

namespace snapfit::tiled {
namespace {

/// A thread's share of its warp's slice. The threads of a quad are spread evenly over the warp.
class SliceShare {
 public:
  SNAPFIT_DEVICE explicit SliceShare(const UpdateSlice* slices)
      : slice_(slices[thread_in_grid() / kWarp]),
        quad_(WarpLanes::index() % (kWarp / slice_.lanes)),
        lane_(WarpLanes::index() / (kWarp / slice_.lanes)) {}

  [[nodiscard]] SNAPFIT_DEVICE bool trained() const { return slice_.trained; }
  [[nodiscard]] SNAPFIT_DEVICE bool leads() const { return lane_ == 0 && quad_ < slice_.quads; }
  [[nodiscard]] SNAPFIT_DEVICE u64 quad() const { return slice_.offset / 4 + quad_; }
  [[nodiscard]] SNAPFIT_DEVICE int quad_in_slice() const { return quad_; }

  /// The sum of the quad's parts. The whole warp calls it.
  [[nodiscard]] SNAPFIT_DEVICE float4 gradient(u32 member) const {
    float4 sum = {0, 0, 0, 0};
#pragma unroll 4
    for (int part = quad_ < slice_.quads ? lane_ : slice_.parts; part < slice_.parts; part += slice_.lanes) {
      const float4 more =
          reinterpret_cast<const float4*>(slice_.gradients.of(member) + part * slice_.part_stride)[quad_];
      sum = {sum.x + more.x, sum.y + more.y, sum.z + more.z, sum.w + more.w};
    }
    for (int gap = kWarp / slice_.lanes; gap < kWarp; gap *= 2) {
      const auto joined = [&](float own) { return own + __shfl_xor_sync(kWholeWarp, own, gap); };
      sum = {joined(sum.x), joined(sum.y), joined(sum.z), joined(sum.w)};
    }
    return sum;
  }

 private:
  UpdateSlice slice_;
  int quad_;
  int lane_;
};

}  // namespace

extern "C" __global__ void tiled_gradient_squares(const __grid_constant__ GradientSquares pass) {
  const SliceShare share(pass.slices);
  const u32 member = enter(pass);
  const float4 sums = share.gradient(member);
  const auto square = [&](float sum) { return (sum * pass.gradient_scale) * (sum * pass.gradient_scale); };
  const float total =
      block_sum(share.leads() ? square(sums.x) + square(sums.y) + square(sums.z) + square(sums.w) : 0.F);
  if (threadIdx.x == 0) pass.squares.of(member)[blockIdx.x] = total;
}

extern "C" __global__ void tiled_clip_gradient(const __grid_constant__ ClipGradient pass) {
  const u32 member = enter(pass);
  float sum = 0;
#pragma unroll 8
  for (u32 i = threadIdx.x; i < pass.count; i += kThreads) sum += pass.squares.of(member)[i];
  sum = block_sum(sum);
  StepState& state = *pass.state.of(member);
  if (threadIdx.x == 0) state.clip = clip_scale(state.settings, sum);
}

extern "C" __global__ void tiled_update(const __grid_constant__ Update pass) {
  const SliceShare share(pass.slices);
  const u32 member = enter(pass);
  const QuadUpdater updater(pass.update, member);
  const Quad values = share.leads() ? updater.fetch(share.quad()) : Quad{};
  const float4 sums = share.gradient(member);
  if (!share.leads()) return;
  if (!share.trained()) return updater.average(share.quad());
  updater.apply(share.quad(), values, sums);
}

extern "C" __global__ void tiled_muon_directions(const __grid_constant__ MuonDirections pass) {
  const SliceShare share(pass.slices);
  const u32 slice = thread_in_grid() / kWarp;
  const MuonSlice use = pass.uses[slice];
  const u32 member = enter(pass);
  QuadUpdater updater(pass.update, member);
  const Quad values = share.leads() ? updater.fetch(share.quad()) : Quad{};
  const float4 sums = share.gradient(member);
  if (use.group != muon::Group::matrix) {
    if (!share.leads()) return;
    if (!share.trained()) return updater.average(share.quad());
    updater.take_rates_of(use.group);
    return updater.apply(share.quad(), values, sums);
  }
  float4 directions = {0, 0, 0, 0};
  if (share.leads()) {
    directions = updater.direction(share.quad(), values, sums);
    reinterpret_cast<float4*>(pass.directions.of(member) + use.start)[share.quad_in_slice()] = directions;
  }
  const auto squares = [](const float4& four) {
    return WarpLanes::sum(four.x * four.x + four.y * four.y + four.z * four.z + four.w * four.w);
  };
  const MuonSquares total{squares(directions), squares(values.slots[0])};
  if (WarpLanes::index() == 0) pass.squares.of(member)[slice] = total;
}

}  // namespace snapfit::tiled
