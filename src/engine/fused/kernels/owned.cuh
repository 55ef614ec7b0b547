// Weights and their optimizer state in the registers of the warp that updates them.
#pragma once

#include "engine/fused/kernels/config.cuh"

namespace snapfit::fused {

/// A block's part of a layer's matrix, and where its published copies are.
struct MatrixView {
  int inputs;
  int units;
  int weights;
  int biases;
  int first_input;
  int first_unit;
  int input_tiles;
  int unit_tiles;
  int operands_at;    ///< Negative if no product reads this copy.
  int transposed_at;  ///< Likewise.
  int biases_at;
};

template <int kIndex>
SNAPFIT_DEVICE MatrixView matrix_of() {
  constexpr LayerPlan kPlanned = kLayer<kIndex>;
  return {kPlanned.inputs,       kPlanned.units,         kPlanned.weights,     kPlanned.biases,
          first_input<kIndex>(), first_unit<kIndex>(),   kPlanned.input_tiles, kPlanned.unit_tiles,
          kPlanned.operands_at,  kPlanned.transposed_at, kPlanned.biases_at};
}

/// One member's parameters and moments, in the graph's layout.
struct MemberState {
  const StateArrays& arrays;
  int member;

  [[nodiscard]] SNAPFIT_DEVICE float& at(int slot, int index) const {
    return arrays.slots[slot][member * arrays.member_stride + index];
  }
};

/// The part of a step's record that an update needs.
struct Update {
  UpdateRates rates;
  float gradient_factor;
};

SNAPFIT_DEVICE Update update_of(const StepRecord& step) { return {step.rates, step.gradient_factor}; }

/// `kCount` parameters a lane. `index(i)` gives one's place in the member's state, or -1 for padding,
/// which starts at zero and stays there because its gradient is zero.
template <int kCount>
struct Owned {
  static constexpr int kSlots = 1 + kPlan.moments;
  alignas(16) float slots[3][kCount];

  template <class Index>
  SNAPFIT_DEVICE void read(const MemberState& state, Index index) {
#pragma unroll
    for (int i = 0; i < kSlots * kCount; ++i) {
      const int place = index(i % kCount);
      slots[i / kCount][i % kCount] = place < 0 ? 0.F : state.at(i / kCount, place);
    }
  }

  template <class Index>
  SNAPFIT_DEVICE void write(const MemberState& state, Index index) const {
#pragma unroll
    for (int i = 0; i < kSlots * kCount; ++i) {
      if (const int place = index(i % kCount); place >= 0) state.at(i / kCount, place) = slots[i / kCount][i % kCount];
    }
  }

  SNAPFIT_DEVICE void update_one(int i, const Update& update, float sum) {
    update_weight(kPlan.moments, update.rates, sum * update.gradient_factor, slots[0][i], slots[1][i], slots[2][i]);
  }
};

/// A tile of weights, laid out as the `SquareSums` of its gradient. That is also an operand's layout.
struct WeightTile : Owned<8> {
  static SNAPFIT_DEVICE auto indices(const MatrixView& matrix, int unit_tile, int input_tile) {
    return [=](int i) {
      const int unit = matrix.first_unit + 16 * unit_tile + Sums::down(i % 4);
      const int input = matrix.first_input + 16 * input_tile + i / 4 * 8 + Sums::across(i % 4);
      const bool real = unit_tile < matrix.unit_tiles && input_tile < matrix.input_tiles && unit < matrix.units &&
                        input < matrix.inputs;
      return real ? matrix.weights + unit * matrix.inputs + input : -1;
    };
  }

  [[nodiscard]] SNAPFIT_DEVICE Operand operand() const {
    Operand result;
#pragma unroll
    for (int i = 0; i < 4; ++i) result.pairs[i] = pack<kType>(slots[0][2 * i], slots[0][2 * i + 1]);
    return result;
  }

  SNAPFIT_DEVICE void update(const Update& update, const SquareSums& gradient) {
#pragma unroll
    for (int i = 0; i < 8; ++i) update_one(i, update, gradient.halves[i / 4].values[i % 4]);
  }

  SNAPFIT_DEVICE void publish(char* published, const MatrixView& matrix, int unit_tile, int input_tile) const {
    const auto place = [&](int offset, int tile) {
      return reinterpret_cast<Operand*>(published + offset) + tile * 32 + lane_index();
    };
    if (matrix.operands_at >= 0) *place(matrix.operands_at, unit_tile * matrix.input_tiles + input_tile) = operand();
    if (matrix.transposed_at >= 0) {
      *place(matrix.transposed_at, input_tile * matrix.unit_tiles + unit_tile) = operand().transposed();
    }
  }
};

/// A tile of biases. Four lanes compute each, and the first of them keeps it.
struct BiasTile : Owned<2> {
  static SNAPFIT_DEVICE bool keeps() { return lane_index() % 4 == 0; }

  static SNAPFIT_DEVICE auto indices(const MatrixView& matrix, int unit_tile) {
    return [=](int i) {
      const int unit = matrix.first_unit + 16 * unit_tile + Sums::down(2 * i);
      return keeps() && unit_tile < matrix.unit_tiles && unit < matrix.units ? matrix.biases + unit : -1;
    };
  }

  SNAPFIT_DEVICE void update(const Update& update, const Sums& gradient) {
    update_one(0, update, gradient.values[0]);
    update_one(1, update, gradient.values[2]);
  }

  SNAPFIT_DEVICE void publish(char* published, const MatrixView& matrix, int unit_tile) const {
    if (!keeps()) return;
    float* biases = reinterpret_cast<float*>(published + matrix.biases_at) + 16 * unit_tile;
    biases[Sums::down(0)] = slots[0][0];
    biases[Sums::down(2)] = slots[0][1];
  }
};

}  // namespace snapfit::fused
