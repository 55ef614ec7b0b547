// Every loss and its gradient, for one row. A batch's loss is the mean of its rows' losses, each
// times the row's weight.
#pragma once

#include "core/activation.hpp"

namespace snapfit {

inline constexpr int kMaxQuantiles = 16;

/// What a network's outputs mean.
///
/// A row's target is one class index for classification, and `targets` values otherwise.
/// Quantile outputs run target by target, `quantile_count` each. Gaussian outputs are all the
/// means, then all the log deviations. A Poisson output is a log rate.
struct Objective {
  Loss loss = Loss::mse;
  Task task = Task::regression;
  int outputs = 1;
  int targets = 1;
  int quantile_count = 1;
  float quantiles[kMaxQuantiles] = {};
};

/// How threads share a row's outputs. Kernels pass a type whose `sum` and `max` combine a group of
/// lanes; this one is a single thread.
struct OneLane {
  static constexpr int kCount = 1;
  static SNAPFIT_SHARED int index() { return 0; }
  static SNAPFIT_SHARED float sum(float value) { return value; }
  static SNAPFIT_SHARED float max(float value) { return value; }
};

/// Calls `visit(output)` for this lane's outputs. The trip count is the same in every lane, so the
/// loop unrolls where the number of outputs is a constant.
template <class Lanes, class Visit>
SNAPFIT_SHARED void for_own_outputs(int outputs, Visit visit) {
  for (int first = 0; first < outputs; first += Lanes::kCount) {
    if (first + Lanes::index() < outputs) visit(first + Lanes::index());
  }
}

struct LossTerm {
  float value;
  float slope;
};

SNAPFIT_SHARED float softplus(float z) { return greater(z, 0.F) + log_of(1.F + exp_of(-abs_of(z))); }

/// What output `index` should be. With classes that is one-hot, or the class itself for one output.
SNAPFIT_SHARED float wanted_output(const Objective& objective, const float* target, int index) {
  if (objective.task == Task::classification) {
    return objective.outputs == 1 ? target[0] : static_cast<float>(target[0] == static_cast<float>(index));
  }
  if (objective.loss == Loss::gaussian) return target[index % objective.targets];
  return target[objective.loss == Loss::quantile ? index / objective.quantile_count : index];
}

/// The losses that are a mean over outputs. `output(i)` reads the row's output i.
template <class Output>
SNAPFIT_SHARED LossTerm output_loss(const Objective& objective, float smoothing, Output output, const float* target,
                                    int index) {
  const float z = output(index);
  const float wanted = wanted_output(objective, target, index);
  const float error = z - wanted;
  const float sign = static_cast<float>(error > 0) - static_cast<float>(error < 0);
  switch (objective.loss) {
    case Loss::binary_cross_entropy: {
      const float smoothed = wanted + smoothing * (0.5F - wanted);
      return {softplus(z) - smoothed * z, logistic(z) - smoothed};
    }
    case Loss::mae: return {abs_of(error), sign};
    case Loss::huber:
      return abs_of(error) < 1 ? LossTerm{0.5F * error * error, error} : LossTerm{abs_of(error) - 0.5F, sign};
    case Loss::quantile: {
      const float slope = static_cast<float>(error > 0) - objective.quantiles[index % objective.quantile_count];
      return {slope * error, slope};
    }
    case Loss::poisson: return {exp_of(z) - wanted * z, exp_of(z) - wanted};
    case Loss::gaussian: {
      // Both outputs of a target carry its whole loss, and twice their slope: the mean halves them.
      const int mean = index % objective.targets;
      const float log_deviation = output(mean + objective.targets);
      const float inverse = exp_of(-log_deviation);
      const float scaled = (output(mean) - wanted) * inverse;
      return {log_deviation + 0.5F * scaled * scaled, 2.F * (index == mean ? scaled * inverse : 1.F - scaled * scaled)};
    }
    case Loss::mse:
    case Loss::cross_entropy: break;
  }
  return {error * error, 2.F * error};
}

/// Calls `emit(i, dLoss/dOutput)` for this lane's outputs, and returns this lane's part of the
/// row's loss. Cross-entropy may overwrite an output from `emit`; the other losses may not.
template <class Lanes = OneLane, class Output, class Emit>
SNAPFIT_SHARED float row_loss(const Objective& objective, float smoothing, Output output, const float* target,
                              Emit emit) {
  const float share = 1.F / static_cast<float>(objective.outputs);
  float loss = 0;
  if (objective.loss != Loss::cross_entropy) {
    for_own_outputs<Lanes>(objective.outputs, [&](int i) {
      const LossTerm term = output_loss(objective, smoothing, output, target, i);
      loss += term.value * share;
      emit(i, term.slope * share);
    });
    return loss;
  }
  float top = kLowest;
  for_own_outputs<Lanes>(objective.outputs, [&](int i) { top = greater(top, output(i)); });
  top = Lanes::max(top);
  float total = 0;
  for_own_outputs<Lanes>(objective.outputs, [&](int i) { total += exp_of(output(i) - top); });
  total = Lanes::sum(total);
  const float log_total = log_of(total);
  const float inverse_total = 1.F / total;
  for_own_outputs<Lanes>(objective.outputs, [&](int i) {
    const float wanted = (target[0] == static_cast<float>(i) ? 1.F - smoothing : 0.F) + smoothing * share;
    const float shifted = output(i) - top;
    loss += wanted * (log_total - shifted);
    emit(i, exp_of(shifted) * inverse_total - wanted);
  });
  return loss;
}

/// fp16 gradients are multiplied by this, and not divided by the batch size until they are summed in
/// fp32. A row's gradient starts near 1, so this leaves room above it and keeps small ones normal.
inline constexpr float kHalfLossScale = 64.F;

}  // namespace snapfit
