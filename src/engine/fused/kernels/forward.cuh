// The forward-only pass, for predictions and validation scores.
#include "engine/fused/kernels/owned.cuh"
#include "engine/fused/kernels/row_pass.cuh"

namespace snapfit::fused {

SNAPFIT_DEVICE int member_of(const ForwardArguments& arguments, int team) {
  return arguments.chosen != nullptr ? arguments.chosen[team] : team;
}

SNAPFIT_DEVICE char* published_for(const ForwardArguments& arguments, int team) {
  return arguments.published + i64{team} * kPlan.published_bytes;
}

/// The warps of a team's blocks, which lie along y, share the tiles of each layer.
SNAPFIT_DEVICE void publish_weights(const ForwardArguments& arguments) {
  const int team = static_cast<int>(blockIdx.x);
  const MemberState state{arguments.state, member_of(arguments, team)};
  for_each_constant<kPlan.layer_count>([&](auto layer) {
    const MatrixView matrix = matrix_of<decltype(layer)::value>();
    const int warps = static_cast<int>(gridDim.y) * kWarps;
#pragma unroll 1
    for (int i = static_cast<int>(blockIdx.y) * kWarps + warp_index(); i < matrix.unit_tiles * matrix.input_tiles; i += warps) {
      const int unit = i / matrix.input_tiles;
      const int input = i % matrix.input_tiles;
      WeightTile weights;
      weights.read(state, WeightTile::indices(matrix, unit, input));
      weights.publish(published_for(arguments, team), matrix, unit, input);
      if (input != 0) continue;
      BiasTile biases;
      biases.read(state, BiasTile::indices(matrix, unit));
      biases.publish(published_for(arguments, team), matrix, unit);
    }
  });
}

/// The rows of one block.
struct ScoredRows {
  const u32* subset;
  i64 first;
  int count;

  [[nodiscard]] SNAPFIT_DEVICE i64 number(int row) const { return subset != nullptr ? subset[first + row] : first + row; }
};

SNAPFIT_DEVICE void load_rows(const ForwardArguments& arguments, const ScoredRows& rows) {
  constexpr int kPieces = 2 * kLayer<0>.input_tiles;
  for_dealt<kRows * kPieces, kThreads>(thread_index(), [&](int piece) {
    const int row = piece / kPieces;
    const int offset = piece % kPieces * 16;
    const bool real = row < rows.count && offset < kRowBytes;
    copy_async_or_zero(in_shared(kPlan.inputs_at + row * kRowStride + offset),
                       arguments.features + (real ? rows.number(row) * kRowBytes + offset : 0), real);
  });
  commit_copies();
  wait_for_copies<0>();
  __syncthreads();
}

SNAPFIT_DEVICE void score_rows(const ForwardArguments& arguments, const ScoredRows& rows) {
  constexpr Objective kObjective = kPlan.objective;
  ScoreSums<float> sums;
  for (int row = lane_index(); row < rows.count; row += 32) {
    const i64 number = rows.number(row);
    sums.add(score_row(kObjective, [&](int i) { return logit(row, i); }, arguments.targets + number * kObjective.targets,
                       arguments.weights != nullptr ? arguments.weights[number] : 1.F, arguments.target_scales));
  }
  using Warp = LaneGroup<32>;
  sums = {Warp::sum(sums.weight),   Warp::sum(sums.loss),           Warp::sum(sums.correct),
          Warp::sum(sums.log_loss), Warp::sum(sums.absolute_error), Warp::sum(sums.squared_error)};
  if (lane_index() == 0) arguments.scores[blockIdx.x] = sums;
}

SNAPFIT_DEVICE void run_forward(const ForwardArguments& arguments) {
  constexpr int kOutputs = kPlan.objective.outputs;
  const int team = static_cast<int>(blockIdx.x) / arguments.slices;
  const bool scoring = arguments.outputs == nullptr;
  const TeamMember* member = scoring ? arguments.members + member_of(arguments, team) : nullptr;
  const i64 first = i64{blockIdx.x} % arguments.slices * kRows;
  const i64 left = (scoring ? member->validation_count : arguments.rows) - first;
  const ScoredRows rows{scoring ? member->validation_rows : nullptr, first, static_cast<int>(lesser<i64>(left, kRows))};

  load_rows(arguments, rows);
  forward_from<0>({{in_shared(kPlan.inputs_at)}}, published_for(arguments, team));
  __syncthreads();
  if (!scoring) {
    float* outputs = arguments.outputs + (team * arguments.rows + first) * kOutputs;
    for (int i = thread_index(); i < rows.count * kOutputs; i += kThreads) outputs[i] = logit(i / kOutputs, i % kOutputs);
  } else if (warp_index() == 0) {
    score_rows(arguments, rows);
  }
}

}  // namespace snapfit::fused

extern "C" __global__ void __launch_bounds__(snapfit::fused::kThreads)
    publish(const __grid_constant__ snapfit::fused::ForwardArguments arguments) {
  snapfit::fused::publish_weights(arguments);
}

extern "C" __global__ void __launch_bounds__(snapfit::fused::kThreads)
    forward(const __grid_constant__ snapfit::fused::ForwardArguments arguments) {
  snapfit::fused::run_forward(arguments);
}
