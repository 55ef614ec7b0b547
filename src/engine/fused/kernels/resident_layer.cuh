// A layer whose weights stay in its block's registers from the first step of a launch to the last.
#pragma once

#include "engine/fused/kernels/owned.cuh"

namespace snapfit::fused {

template <int kIndex>
class ResidentLayer {
 public:
  static constexpr int kUnitWarps = kLayer<kIndex>.owner_unit_warps;
  static constexpr int kInputWarps = kLayer<kIndex>.owner_input_warps;
  static constexpr int kDown = ceil_div(kLayer<kIndex>.unit_tiles, kUnitWarps);
  static constexpr int kAcross = ceil_div(kLayer<kIndex>.input_tiles, kInputWarps);

  SNAPFIT_DEVICE void read(const MemberState& state) {
    const MatrixView matrix = matrix_of<kIndex>();
#pragma unroll
    for (int i = 0; i < kDown * kAcross; ++i) {
      weights_[i / kAcross][i % kAcross].read(
          state, WeightTile::indices(matrix, unit_tile(i / kAcross), input_tile(i % kAcross)));
    }
    for_tiles([&](int i, int j) { publish(i, j); });
    for_biases([&](int i) {
      biases_[i].read(state, BiasTile::indices(matrix, unit_tile(i)));
      publish_bias(i);
    });
  }

  /// What several blocks hold alike is written by the first.
  SNAPFIT_DEVICE void write(const MemberState& state) const {
    const MatrixView matrix = matrix_of<kIndex>();
    if (kLayer<kIndex>.split != Split::none || rank_in_team() == 0) {
      for_tiles(
          [&](int i, int j) { weights_[i][j].write(state, WeightTile::indices(matrix, unit_tile(i), input_tile(j))); });
    }
    if (kLayer<kIndex>.split == Split::units || rank_in_team() == 0) {
      for_biases([&](int i) { biases_[i].write(state, BiasTile::indices(matrix, unit_tile(i))); });
    }
  }

  /// Lets a product whose warps are arranged as the owners are read the weights where they lie.
  [[nodiscard]] SNAPFIT_DEVICE Operand operand(int /*tile*/, int /*depth*/, int own_tile, int own_depth) const {
    return weights_[own_tile][own_depth].operand();
  }

  SNAPFIT_DEVICE void clear_gradient() {
#pragma unroll
    for (int i = 0; i < kDown * kAcross; ++i) gradient_[i / kAcross][i % kAcross] = {};
#pragma unroll
    for (int i = 0; i < kDown; ++i) bias_gradient_[i] = {};
  }

  /// Adds a slice's gradient. With `kUpdate` the slice is the whole batch, and each tile is updated as
  /// soon as it is summed, so that the gradient takes almost no registers.
  template <bool kUpdate, class Batch>
  SNAPFIT_DEVICE void accumulate(const Batch& inputs, const Update& update) {
    constexpr int kSteps = ceil_div(kGroups, 2);
    constexpr int kTogether = kUpdate ? kSteps : lesser(kSteps, 2);
    if (!has_input(0) && !has_biases()) return;
#pragma unroll 2
    for (int first = 0; first < kSteps; first += kTogether) {
      Operand deltas[kTogether][kDown];
#pragma unroll
      for (int n = 0; n < kTogether * kDown; ++n) {
        const int i = n % kDown;
        deltas[n / kDown][i] =
            feature_operand(deltas_of<kIndex>(), has_unit(i) ? unit_tile(i) : 0, 2 * (first + n / kDown));
      }
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        if (!has_input(j)) break;
        add_column(j, deltas, inputs, first);
        if constexpr (kUpdate) update_column(j, update);
      }
      for_biases([&](int i) {
#pragma unroll
        for (int step = 0; step < kTogether; ++step) add_row_sums<kType>(bias_gradient_[i], deltas[step][i]);
      });
    }
    if constexpr (kUpdate) update_biases(update);
  }

  SNAPFIT_DEVICE void update(const Update& update) {
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
      if (has_input(j)) update_column(j, update);
    }
    update_biases(update);
  }

  /// Calls `visit(own, stored)` for each part of this lane's gradient and its place in `whole`.
  template <class Visit>
  SNAPFIT_DEVICE void for_gradient(char* whole, Visit visit) {
    constexpr int kInputTiles = kLayer<kIndex>.input_tiles;
    Sums* stored = reinterpret_cast<Sums*>(whole + kLayer<kIndex>.gradient_at) + lane_index();
    for_tiles([&](int i, int j) {
      const int tile = unit_tile(i) * kInputTiles + input_tile(j);
      visit(gradient_[i][j].halves[0], stored[tile * 64]);
      visit(gradient_[i][j].halves[1], stored[tile * 64 + 32]);
    });
    stored += kLayer<kIndex>.unit_tiles * kInputTiles * 64;
    for_biases([&](int i) { visit(bias_gradient_[i], stored[unit_tile(i) * 32]); });
  }

 private:
  static SNAPFIT_DEVICE int input_warp() { return warp_index() / kUnitWarps; }
  static SNAPFIT_DEVICE int unit_tile(int i) { return warp_index() % kUnitWarps * kDown + i; }
  static SNAPFIT_DEVICE int input_tile(int j) { return input_warp() * kAcross + j; }
  static SNAPFIT_DEVICE bool has_unit(int i) {
    return within<kLayer<kIndex>.unit_tiles, kDown * kUnitWarps>(unit_tile(i));
  }
  static SNAPFIT_DEVICE bool has_input(int j) {
    return within<kLayer<kIndex>.input_tiles, kAcross * ceil_div(kWarps, kUnitWarps)>(input_tile(j));
  }
  /// The last warps have the fewest weights, or none.
  static SNAPFIT_DEVICE bool has_biases() { return input_warp() == kWarps / kUnitWarps - 1; }

  template <class Visit>
  static SNAPFIT_DEVICE void for_tiles(Visit visit) {
#pragma unroll
    for (int n = 0; n < kDown * kAcross; ++n) {
      if (has_unit(n / kAcross) && has_input(n % kAcross)) visit(n / kAcross, n % kAcross);
    }
  }

  template <class Visit>
  static SNAPFIT_DEVICE void for_biases(Visit visit) {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      if (has_biases() && has_unit(i)) visit(i);
    }
  }

  template <int kTogether, class Batch>
  SNAPFIT_DEVICE void add_column(int j, const Operand (&deltas)[kTogether][kDown], const Batch& inputs, int first) {
#pragma unroll
    for (int step = 0; step < kTogether; ++step) {
      const Operand features = feature_operand(inputs, input_tile(j), 2 * (first + step));
#pragma unroll
      for (int i = 0; i < kDown; ++i) gradient_[i][j].template add_product<kType>(deltas[step][i], features);
    }
  }

  SNAPFIT_DEVICE void update_column(int j, const Update& update) {
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      if (!has_unit(i)) break;
      weights_[i][j].update(update, gradient_[i][j]);
      publish(i, j);
    }
  }

  SNAPFIT_DEVICE void update_biases(const Update& update) {
    for_biases([&](int i) {
      biases_[i].update(update, bias_gradient_[i]);
      publish_bias(i);
    });
  }

  SNAPFIT_DEVICE void publish(int i, int j) const {
    weights_[i][j].publish(in_shared(kPlan.published_at), matrix_of<kIndex>(), unit_tile(i), input_tile(j));
  }

  SNAPFIT_DEVICE void publish_bias(int i) const {
    biases_[i].publish(in_shared(kPlan.published_at), matrix_of<kIndex>(), unit_tile(i));
  }

  WeightTile weights_[kDown][kAcross];
  BiasTile biases_[kDown];
  SquareSums gradient_[kDown][kAcross];
  Sums bias_gradient_[kDown];
};

/// The first `kCount` layers.
template <int kCount>
struct ResidentLayers : ResidentLayers<kCount - 1>, ResidentLayer<kCount - 1> {
  /// Calls `visit(layer, Constant<index>)`.
  template <class Visit>
  SNAPFIT_DEVICE void for_each(Visit visit) {
    for_each_constant<kCount>(
        [&](auto index) { visit(static_cast<ResidentLayer<decltype(index)::value>&>(*this), index); });
  }
};

template <>
struct ResidentLayers<0> {};

}  // namespace snapfit::fused
