// Pieces of matrices as a warp holds them, and batches of rows in shared memory.
#pragma once

#include "engine/gpu/device/warp.cuh"

namespace snapfit::gpu {

/// 16 x 16 values of 16 bits: the left operand of a product, in `mma`'s layout.
struct alignas(16) Operand {
  u32 pairs[4];

  [[nodiscard]] SNAPFIT_DEVICE Operand transposed() const {
    return {{transpose_matrix(pairs[0]), transpose_matrix(pairs[2]), transpose_matrix(pairs[1]),
             transpose_matrix(pairs[3])}};
  }
};

/// 16 x 8 fp32 values, in `mma`'s layout.
struct alignas(16) Sums {
  float values[4];

  /// Where this lane's value `i` is.
  static SNAPFIT_DEVICE int down(int i) { return lane_index() / 4 + i / 2 * 8; }
  static SNAPFIT_DEVICE int across(int i) { return lane_index() % 4 * 2 + i % 2; }

  SNAPFIT_DEVICE void operator+=(const Sums& other) {
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] += other.values[i];
  }
};

/// 16 x 16 fp32 values.
struct SquareSums {
  Sums halves[2];

  /// Adds left * transpose(right).
  template <Precision kType>
  SNAPFIT_DEVICE void add_product(const Operand& left, const Operand& right) {
    mma<kType>(halves[0].values, left.pairs, right.pairs[0], right.pairs[2]);
    mma<kType>(halves[1].values, left.pairs, right.pairs[1], right.pairs[3]);
  }
};

/// Adds to each column of `sums` the sums along the rows of `operand`.
template <Precision kType>
SNAPFIT_DEVICE void add_row_sums(Sums& sums, const Operand& operand) {
  constexpr u32 kOnes = kType == Precision::bf16 ? 0x3f803f80U : 0x3c003c00U;
  mma<kType>(sums.values, operand.pairs, kOnes, kOnes);
}

/// A batch's features are addressed in tiles of 16 features, and its rows in groups of 8.
///
/// This layout is what products write: 8 x 8 matrices of [feature][row], each 128 bytes in a run, so
/// that neither stores nor loads meet a bank conflict.
template <int kRows>
struct TiledBatch {
  static constexpr bool kRowMajor = false;
  static constexpr int kGroups = kRows / 8;
  char* memory;

  [[nodiscard]] SNAPFIT_DEVICE char* piece(int tile, int group) const {
    return memory + (tile * kGroups + group) * 256;
  }
  [[nodiscard]] SNAPFIT_DEVICE const char* matrix_row(int tile, int group, int lane) const {
    return piece(tile, group) + lane * 16;
  }
  /// This lane's pair of the upper or lower half of a piece, in the layout of `Sums`.
  [[nodiscard]] SNAPFIT_DEVICE u32& pair(int tile, int group, int half) const {
    return reinterpret_cast<u32*>(piece(tile, group))[half * 32 + lane_index()];
  }
  [[nodiscard]] SNAPFIT_DEVICE u16& at(int feature, int row) const {
    return reinterpret_cast<u16*>(piece(feature / 16, row / 8))[feature % 16 * 8 + row % 8];
  }
};

/// Rows as they come from the data set. `kStride` must be an odd multiple of 16 bytes.
template <int kRows, int kStride>
struct RowMajorBatch {
  static constexpr bool kRowMajor = true;
  static constexpr int kGroups = kRows / 8;
  char* memory;

  [[nodiscard]] SNAPFIT_DEVICE const char* matrix_row(int tile, int group, int lane) const {
    return memory + (group * 8 + lane / 16 * 8 + lane % 8) * kStride + tile * 32 + lane / 8 % 2 * 16;
  }
};

/// The right operands of weights * batch, for one or two groups of rows: two pairs each.
template <int kPairs, class Batch>
SNAPFIT_DEVICE void load_columns(u32 (&pairs)[kPairs], const Batch& batch, int tile, int group) {
  load_matrices<!Batch::kRowMajor>(pairs, batch.matrix_row(tile, group, lane_index() % (8 * kPairs)));
}

/// Features down and rows across, for one or two groups of rows: two pairs each.
template <int kPairs, class Batch>
SNAPFIT_DEVICE void load_features(u32 (&pairs)[kPairs], const Batch& batch, int tile, int group) {
  load_matrices<Batch::kRowMajor>(pairs, batch.matrix_row(tile, group, lane_index() % (8 * kPairs)));
}

/// 16 features by 16 rows, for a sum over rows. A batch of 8 rows is filled out with zeros.
template <class Batch>
SNAPFIT_DEVICE Operand feature_operand(const Batch& batch, int tile, int group) {
  if constexpr (Batch::kGroups == 1) {
    u32 pairs[2];
    load_features(pairs, batch, tile, group);
    return {{pairs[0], pairs[1], 0, 0}};
  } else {
    Operand operand;
    load_features(operand.pairs, batch, tile, group);
    return operand;
  }
}

}  // namespace snapfit::gpu
