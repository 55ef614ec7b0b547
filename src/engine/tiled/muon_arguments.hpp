// What the kernels of Muon's step are told. Each `blockIdx.y` takes one matrix, so a launch serves all layers.
#pragma once

#include "core/muon.hpp"
#include "engine/tiled/arguments.hpp"
#include "engine/tiled/product_arguments.hpp"

namespace snapfit::tiled {

struct MuonKernel : CohortKernel {
  static constexpr const char* kSource = "engine/tiled/muon.cu";
};

/// A layer's weights, padding included. The iteration is on a copy whose lines are the longer side.
struct MuonMatrix {
  u64 offset;  ///< In the parameters.
  u64 start;   ///< In the directions, and in the two arrays that the iteration goes between.
  u32 lines;
  u32 columns;
  int units;  ///< The lines that are not padding.
  u32 first_slice;
  u32 slices;

  [[nodiscard]] SNAPFIT_SHARED u32 size() const { return lines * columns; }
  [[nodiscard]] SNAPFIT_SHARED u64 place_in_copy(u32 index) const {
    return start + (lines <= columns ? index : index % columns * lines + index / columns);
  }
};

/// What Muon does with an `UpdateSlice`.
struct MuonSlice {
  muon::Group group = muon::Group::vector;
  u64 start = 0;  ///< Of a matrix's slice, in the directions.
};

struct MuonSquares {
  float directions;
  float weights;
};

/// In place of `Update`. Of a matrix it only moves the momentum on, and writes the direction.
struct MuonDirections : UpdateKernel {
  static constexpr const char* kName = "tiled_muon_directions";
  const UpdateSlice* slices;
  const MuonSlice* uses;
  WeightUpdate update;
  PerMember<float> directions;
  PerMember<MuonSquares> squares;  ///< Of each slice.
};

struct MuonNorms : MuonKernel {
  static constexpr const char* kName = "tiled_muon_norms";
  const MuonMatrix* matrices;
  PerMember<MuonSquares> squares;
  PerMember<muon::Factors> factors;
};

/// Scales the directions into the copy.
struct MuonStart : MuonKernel {
  static constexpr const char* kName = "tiled_muon_start";
  const MuonMatrix* matrices;
  PerMember<muon::Factors> factors;
  PerMember<float> directions;
  Tensor copy;
};

/// One matrix's result = factor * left * right + share * addend. The addend is laid out as the result is.
struct MuonProduct {
  MatrixView left;
  MatrixView right;
  Tensor addend;
  Tensor result;
  u32 rows;
  u32 columns;
  u32 steps;
};

/// For tiled_muon_ROLE_TYPE. As in that `Role`, the lines of `right` are the result's columns, or run along the depth.
struct MuonProducts : MuonKernel {
  const MuonProduct* products;
  float factor;
  float share;
};

struct MuonStep : MuonKernel {
  static constexpr const char* kName = "tiled_muon_step";
  const MuonMatrix* matrices;
  PerMember<muon::Factors> factors;
  Tensor orthogonal;
  WeightUpdate update;
};

}  // namespace snapfit::tiled
