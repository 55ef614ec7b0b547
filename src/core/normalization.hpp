// What batch and layer normalisation share, with PyTorch's constants.
#pragma once

#include "core/math.hpp"

namespace snapfit {

inline constexpr float kNormEpsilon = 1e-5F;
inline constexpr float kNormMomentum = 0.1F;

SNAPFIT_SHARED float inverse_deviation(float variance, float epsilon = kNormEpsilon) {
  return 1.F / sqrt_of(variance + epsilon);
}

/// Blends in a batch's mean and biased variance over `count` values. One value has no variance to
/// learn from, so it changes nothing.
SNAPFIT_SHARED void update_running_statistics(float mean, float variance, float count, float& running_mean,
                                              float& running_variance, float momentum = kNormMomentum) {
  if (count < 2) return;
  running_mean += momentum * (mean - running_mean);
  running_variance += momentum * (variance * count / (count - 1) - running_variance);
}

/// The gradient of an input, given that of its normalised value. The means run over the values that
/// were normalised together: of `gradient`, and of `gradient * normalized`.
template <class T>
SNAPFIT_SHARED T normalization_gradient(T gradient, T normalized, T mean_gradient, T mean_product, T inverse) {
  return (gradient - mean_gradient - normalized * mean_product) * inverse;
}

}  // namespace snapfit
