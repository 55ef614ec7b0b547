// What a network's outputs mean.
#pragma once

#include "core/portable.hpp"
#include "snapfit/kinds.hpp"

namespace snapfit {

inline constexpr int kMaxQuantiles = 16;

/// A row has `targets` target values. For classification that is one class index, or with soft labels a
/// probability for each output, which add up to 1. Quantile outputs run target by target,
/// `quantile_count` each. Gaussian outputs are all the means, then all the log deviations.
struct Objective {
  Loss loss = Loss::mse;
  Task task = Task::regression;
  int outputs = 1;
  int targets = 1;
  int quantile_count = 1;
  float quantiles[kMaxQuantiles] = {};
  float argument = 0;   ///< Of a loss that takes one.
  int is_gradient = 0;  ///< If 1, the loss is the caller's, and a row's targets are its slopes at the outputs.

  [[nodiscard]] SNAPFIT_SHARED constexpr bool has_soft_labels() const {
    return task == Task::classification && targets > 1;
  }

  /// What output `index` should be. With a class index that is one-hot, or the class itself for one output.
  [[nodiscard]] SNAPFIT_SHARED float wanted(const float* target, int index) const {
    if (task == Task::classification && targets == 1) {
      return outputs == 1 ? target[0] : static_cast<float>(target[0] == static_cast<float>(index));
    }
    if (loss == Loss::gaussian) return target[index % targets];
    return target[loss == Loss::quantile ? index / quantile_count : index];
  }
};

}  // namespace snapfit
