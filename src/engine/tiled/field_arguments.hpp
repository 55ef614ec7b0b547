// What the kernels of `fourier` and `hashgrid` are told.
#pragma once

#include "engine/gpu/grid_plan.hpp"
#include "engine/tiled/tensor.hpp"

namespace snapfit::tiled {

struct FieldsKernel : CohortKernel {
  static constexpr const char* kSource = "engine/tiled/fields.cu";
};

/// Its `points` are in fp32, as are those below.
struct FourierForward : FieldsKernel {
  static constexpr const char* kName = "tiled_fourier_forward";
  u32 octets;
  int inputs;
  Tensor points;
  PerMember<float> frequencies;
  Sink sink;
};

struct GridForward : FieldsKernel {
  static constexpr const char* kName = "tiled_grid_forward";
  u32 octets;
  GridShape grid;
  Tensor points;
  PerMember<float> table;
  Sink sink;
};

struct TurnedGridBatch {
  u32 rows;
  PerMember<float> points;
  Tensor gradient;
};

/// Gives each input and each output's gradient a line, which is all that one of `GridGradient`'s blocks reads.
struct TurnGridBatch : FieldsKernel {
  static constexpr const char* kName = "tiled_turn_grid_batch";
  int inputs;
  Tensor points;
  Tensor gradient;
  Layout layout;
  TurnedGridBatch turned;
};

/// A block for each task.
struct GridGradient : FieldsKernel {
  static constexpr const char* kName = "tiled_grid_gradient";
  static constexpr int kBlockThreads = 512;
  GridShape grid;
  gpu::GridCut cut;
  TurnedGridBatch turned;
  PerMember<float> parts;
  i64 part_stride;
};

}  // namespace snapfit::tiled
