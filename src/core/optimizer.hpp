// Learning-rate schedules and weight updates, as PyTorch defines them.
#pragma once

#include "core/math.hpp"
#include "core/settings.hpp"

namespace snapfit {

inline constexpr float kAdamEpsilon = 1e-8F;

/// The running averages kept beside each weight: 0 for plain SGD, 1 with momentum, 2 for Adam.
SNAPFIT_SHARED constexpr int moments_needed(const Settings& settings) {
  if (settings.optimizer != Optimizer::sgd) return 2;
  return settings.momentum != 0 ? 1 : 0;
}

/// A linear rise that reaches `lr` on the last warm-up step, then constant or a cosine to zero.
SNAPFIT_SHARED float learning_rate(const Settings& settings, i64 step) {
  if (step < settings.warmup_steps) {
    return settings.lr * static_cast<float>(step + 1) / static_cast<float>(settings.warmup_steps);
  }
  if (settings.schedule == Schedule::constant) return settings.lr;
  const float done = static_cast<float>(step - settings.warmup_steps) /
                     static_cast<float>(settings.total_steps - settings.warmup_steps);
  return settings.lr * 0.5F * (1.F + ::cosf(kPi * done));
}

/// Everything in an update that is the same for all weights in a step.
struct UpdateRates {
  float step_size;
  float penalty;  ///< Weight decay that joins the gradient.
  float shrink;   ///< Weight decay that acts on the weight directly, as a factor.
  float beta1;    ///< The momentum, for SGD.
  float beta2;
  float root_correction;
};

/// 1 - beta^count, accurate when beta is near 1.
SNAPFIT_SHARED float bias_correction(float beta, i64 count) {
  return -::expm1f(static_cast<float>(count) * ::log1pf(beta - 1.F));
}

SNAPFIT_SHARED UpdateRates update_rates(const Settings& settings, i64 step) {
  const float lr = learning_rate(settings, step);
  if (settings.optimizer == Optimizer::sgd) return {lr, settings.weight_decay, 1.F, settings.momentum, 0.F, 1.F};
  const bool decoupled = settings.optimizer == Optimizer::adamw;
  return {lr / bias_correction(settings.beta1, step + 1),
          decoupled ? 0.F : settings.weight_decay,
          decoupled ? 1.F - lr * settings.weight_decay : 1.F,
          settings.beta1,
          settings.beta2,
          1.F / sqrt_of(bias_correction(settings.beta2, step + 1))};
}

/// Touches only the first `moments` of `first` and `second`.
template <class T>
SNAPFIT_SHARED void update_weight(int moments, const UpdateRates& rates, T gradient, T& weight, T& first, T& second) {
  gradient = gradient + T(rates.penalty) * weight;
  if (moments == 0) {
    weight = weight - T(rates.step_size) * gradient;
  } else if (moments == 1) {
    first = T(rates.beta1) * first + gradient;
    weight = weight - T(rates.step_size) * first;
  } else {
    first = T(rates.beta1) * first + T(1.F - rates.beta1) * gradient;
    second = T(rates.beta2) * second + T(1.F - rates.beta2) * gradient * gradient;
    const T size = sqrt_of(second) * T(rates.root_correction) + T(kAdamEpsilon);
    weight = weight * T(rates.shrink) - T(rates.step_size) * (first / size);
  }
}

}  // namespace snapfit
