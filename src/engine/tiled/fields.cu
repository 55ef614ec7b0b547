// Fourier features and hash grids.
#include "engine/gpu/device/grid_gradient.cuh"
#include "engine/tiled/device/cohort.cuh"
#include "engine/tiled/device/octet.cuh"
#include "engine/tiled/device/reduce.cuh"
#include "engine/tiled/field_arguments.hpp"

namespace snapfit::tiled {
namespace {

template <int kFeatures>
struct alignas(4 * lesser(kFeatures, 4)) GridVector {
  float at[kFeatures];
};

/// The outputs from `first`, which are whole levels.
template <int kInputs, int kFeatures>
SNAPFIT_DEVICE Octet interpolate(const GridShape& grid, const float* table, const Octet& point, int first) {
  Octet sums(0.F);
  unrolled<kOctet / kFeatures>([&](int own) {
    // Padding repeats the last level, so that no branch stands between the loads.
    const GridLevel level = grid.levels[lesser(first / kFeatures + own, grid.level_count - 1)];
    const GridCell<kInputs> cell(level, [&](int i) { return point.at[i]; });
    unrolled<1 << kInputs>([&](int corner) {
      const auto vector = reinterpret_cast<const GridVector<kFeatures>*>(table)[level.first + cell.entry(corner)];
      unrolled<kFeatures>([&](int i) { sums.at[own * kFeatures + i] += cell.weight(corner) * vector.at[i]; });
    });
  });
  return without_padding(sums, grid.level_count * kFeatures - first);
}

}  // namespace

extern "C" __global__ void tiled_fourier_forward(const __grid_constant__ FourierForward pass) {
  const u32 member = enter(pass);
  const u32 octet = thread_in_grid();
  if (octet >= pass.octets) return;
  const Site site = pass.sink.layout.site(octet);
  const int waves = pass.sink.layout.extent.channels / 2;
  const float* point =
      static_cast<const float*>(pass.points.of(member).data) + u64{site.row} * round_up(pass.inputs, kOctet);
  const Octet values = octet_of([&](int i) {
    const int output = lesser(site.channel + i, 2 * waves - 1);
    const float* frequencies = pass.frequencies.of(member) + (output < waves ? output : output - waves) * pass.inputs;
    return sin_of(wave_angle(wave_turns(frequencies, point, pass.inputs), output >= waves));
  });
  store(pass.sink.tensor.of(member), octet, without_padding(values, 2 * waves - site.channel));
}

extern "C" __global__ void tiled_grid_forward(const __grid_constant__ GridForward pass) {
  const u32 member = enter(pass);
  const u32 octet = thread_in_grid();
  if (octet >= pass.octets) return;
  const Site site = pass.sink.layout.site(octet);
  const Octet point = load(static_cast<const float*>(pass.points.of(member).data), site.row);
  Octet values;
  with_grid_inputs(pass.grid.inputs, [&](auto inputs) {
    with_grid_features(pass.grid.features, [&](auto features) {
      values = interpolate<decltype(inputs)::kCount, decltype(features)::kCount>(pass.grid, pass.table.of(member),
                                                                                 point, site.channel);
    });
  });
  store(pass.sink.tensor.of(member), octet, values);
}

/// A thread for each row.
extern "C" __global__ void tiled_turn_grid_batch(const __grid_constant__ TurnGridBatch pass) {
  const u32 member = enter(pass);
  const u32 row = thread_in_grid();
  const u64 line = round_up<u32>(pass.turned.rows, kOctet);
  if (row >= line) return;
  const bool live = row < pass.turned.rows;
  const Octet point = live ? load(pass.points.of(member), row) : Octet(0.F);
  unrolled<kMostGridInputs>([&](int i) {
    if (i < pass.inputs) pass.turned.points.of(member)[i * line + row] = point.at[i];
  });
  const u32 octets = pass.layout.octets.value();
  const Tensor turned = pass.turned.gradient.of(member);
  for (u32 octet = 0; octet < octets; ++octet) {
    const Octet gradients = live ? load(pass.gradient.of(member), row * octets + octet) : Octet(0.F);
    unrolled<kOctet>([&](int i) {
      if (i < pass.layout.live(octet)) store_value(turned, (octet * kOctet + i) * line + row, gradients.at[i]);
    });
  }
}

extern "C" __global__ void __launch_bounds__(GridGradient::kBlockThreads)
    tiled_grid_gradient(const __grid_constant__ GridGradient pass) {
  const u32 member = enter(pass);
  const Tensor turned = pass.turned.gradient.of(member);
  const auto gradients = [&](i64 index) {
    return __builtin_bit_cast(gpu::EightRows, load(turned, static_cast<u32>(index)));
  };
  const gpu::TurnedBatch<decltype(gradients)> batch{
      static_cast<int>(ceil_div<u32>(pass.turned.rows, kOctet)),
      reinterpret_cast<const gpu::EightRows*>(pass.turned.points.of(member)), gradients};
  with_grid_inputs(pass.grid.inputs, [&](auto inputs) {
    gpu::sum_grid_task<decltype(inputs)::kCount, GridGradient::kBlockThreads>(
        pass.grid, pass.cut, static_cast<int>(blockIdx.x), batch, reinterpret_cast<int*>(gpu::dynamic_shared()),
        pass.parts.of(member), pass.part_stride);
  });
}

}  // namespace snapfit::tiled
