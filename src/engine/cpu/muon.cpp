#include "engine/cpu/muon.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace snapfit::cpu {

MuonMatrices::MuonMatrices(const Job& job, const GraphPlan& plan) : kernels_(plan.kernels()) {
  i64 most_values = 0;
  i64 most_square = 0;
  for (const ParameterTensor* tensor : job.muon_matrices()) {
    const i64 side = lesser(tensor->shape[0], tensor->fan_in());
    const i64 length = greater(tensor->shape[0], tensor->fan_in());
    Matrix matrix{&plan.layer(plan.graph().nodes[tensor->node]), side, length, round_up<i64>(side, kernels_.lanes), {}};
    for (i64 line = 0; line < length; ++line) matrix.lines.push_back(line * matrix.pitch);
    most_values = greater(most_values, length * matrix.pitch);
    most_square = greater(most_square, side * matrix.pitch);
    counting_.resize(greater(std::ssize(counting_), side));
    matrices_.push_back(std::move(matrix));
  }
  std::iota(counting_.begin(), counting_.end(), 0);
  directions_ = Buffer(most_values);
  spare_ = Buffer(most_values);
  gram_ = Buffer(most_square);
  polynomial_ = Buffer(most_square);
}

/// Calls `visit(place in the packed parameters, place in the copy)`.
template <class Visit>
void MuonMatrices::for_weights(const Matrix& matrix, Visit visit) const {
  const Panels& panels = matrix.layer->product.weights;
  const i64 units = matrix.layer->output.columns();
  const i64 input_stride = units <= panels.depth ? matrix.pitch : 1;
  const i64 unit_stride = units <= panels.depth ? 1 : matrix.pitch;
  for (i64 first = 0; first < units; first += panels.panel) {
    for (i64 input = 0; input < panels.depth; ++input) {
      const i64 start = matrix.layer->weights + panels.offset(input, first) - first;
      for (i64 unit = first; unit < lesser(first + panels.panel, units); ++unit)
        visit(start + unit, input * input_stride + unit * unit_stride);
    }
  }
}

void MuonMatrices::update(const Update& update, const float* gradients, float scale, const Team& team) {
  const UpdateRates rates = update.rates;
  float* weights = update.slots[0];
  float* averages = update.rule.averages != 0 ? update.slots[2] : nullptr;
  float* directions = directions_.data();
  for (const Matrix& matrix : matrices_) {
    const i64 values = matrix.length * matrix.pitch;
    std::fill_n(directions, values, 0.F);
    double direction_squares = 0;
    double weight_squares = 0;
    for_weights(matrix, [&](i64 at, i64 copy) {
      const float direction = muon::direction(rates, gradients[at] * scale, update.slots[1][at]);
      directions[copy] = direction;
      direction_squares += direction * direction;
      weight_squares += weights[at] * weights[at];
    });
    const muon::Factors factors =
        muon::factors_for(static_cast<float>(direction_squares), static_cast<float>(weight_squares),
                          static_cast<int>(matrix.layer->output.columns()));
    for (i64 i = 0; i < values; ++i) directions[i] *= factors.direction;
    const float* orthogonal = orthogonalize(matrix, team);
    for_weights(matrix, [&](i64 at, i64 copy) {
      weights[at] = muon::stepped(rates, factors, weights[at], orthogonal[copy], averages ? averages + at : nullptr);
    });
  }
}

const float* MuonMatrices::orthogonalize(const Matrix& matrix, const Team& team) const {
  const i64* lines = matrix.lines.data();
  const i64* counting = counting_.data();
  float* x = directions_.data();
  float* next = spare_.data();
  float* gram = gram_.data();
  float* polynomial = polynomial_.data();
  for (int round = 0; round < muon::kRounds; ++round) {
    multiply(matrix, matrix.side, matrix.length, {x, counting, lines}, x, gram, team);
    multiply(matrix, matrix.side, matrix.side, {gram, lines, counting}, gram, polynomial, team);
    for (i64 i = 0; i < matrix.side * matrix.pitch; ++i) polynomial[i] = muon::kB * gram[i] + muon::kC * polynomial[i];
    for (i64 i = 0; i < matrix.side; ++i) polynomial[lines[i] + i] += muon::kA;
    multiply(matrix, matrix.length, matrix.side, {x, lines, counting}, polynomial, next, team);
    std::swap(x, next);
  }
  return x;
}

void MuonMatrices::multiply(const Matrix& matrix, i64 rows, i64 depth, const Indexed& left, const float* right,
                            float* result, const Team& team) const {
  constexpr i64 kBlockRows = 48;
  const Panels columns{depth, matrix.pitch, kernels_.panel};
  const i64 blocks = ceil_div(rows, kBlockRows);
  team.run(blocks * columns.count(), rows * columns.size() / kernels_.lanes / 2, [&](i64 task, int /*worker*/) {
    const i64 first = task % blocks * kBlockRows;
    const i64 column = task / blocks * columns.panel;
    kernels_.multiply({.rows = lesser(kBlockRows, rows - first),
                       .depth = depth,
                       .width = columns.width_from(column),
                       .a = {left.data, left.rows + first, left.columns},
                       .b = right + column,
                       .b_pitch = matrix.pitch,
                       .c = result + first * matrix.pitch + column,
                       .c_pitch = matrix.pitch});
  });
}

}  // namespace snapfit::cpu
