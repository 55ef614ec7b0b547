// Learning-rate schedules, optimizers, weight averaging and gradient clipping, as PyTorch defines them.
//
// A rule updates one weight and declares the moments that it keeps beside it. An optimizer picks a
// rule for its settings, and works out each step's rates.
#pragma once

#include "core/definitions.hpp"
#include "core/math.hpp"
#include "core/settings.hpp"

namespace snapfit {

/// A linear rise that reaches `lr` on the last warm-up step, then the schedule.
SNAPFIT_SHARED float learning_rate(const Settings& settings, i64 step) {
  if (step < settings.warmup_steps) {
    return settings.lr * static_cast<float>(step + 1) / static_cast<float>(settings.warmup_steps);
  }
  if (settings.schedule == Schedule::constant) return settings.lr;
  const float done = static_cast<float>(step - settings.warmup_steps) /
                     static_cast<float>(settings.total_steps - settings.warmup_steps);
  if (settings.schedule == Schedule::linear) return settings.lr * (1.F - done);
  return settings.lr * 0.5F * (1.F + ::cosf(kPi * done));
}

/// Everything in an update that is the same for all weights in a step.
struct UpdateRates {
  float step_size = 0;
  float penalty = 0;  ///< Weight decay that joins the gradient.
  float shrink = 1;   ///< Weight decay that acts on the weight directly, as a factor.
  float beta1 = 0;    ///< The momentum, for SGD.
  float beta2 = 0;
  float root_correction = 1;
  float average_decay = 0;
  float threshold = 0;  ///< How far the L1 penalty moves a weight towards zero.
};

/// 1 - beta^count, accurate when beta is near 1.
SNAPFIT_SHARED float bias_correction(float beta, i64 count) {
  return -::expm1f(static_cast<float>(count) * ::log1pf(beta - 1.F));
}

enum class Rule { sgd, momentum, nesterov, adam };

namespace rules {

struct Sgd {
  static constexpr Rule kKind = Rule::sgd;
  static constexpr int kMoments = 0;
  template <class T>
  static SNAPFIT_SHARED void update(const UpdateRates& rates, T gradient, T& weight, T* /*moments*/) {
    weight = weight - T(rates.step_size) * gradient;
  }
};

struct Momentum {
  static constexpr Rule kKind = Rule::momentum;
  static constexpr int kMoments = 1;
  template <class T>
  static SNAPFIT_SHARED void update(const UpdateRates& rates, T gradient, T& weight, T* moments) {
    moments[0] = T(rates.beta1) * moments[0] + gradient;
    weight = weight - T(rates.step_size) * moments[0];
  }
};

struct Nesterov {
  static constexpr Rule kKind = Rule::nesterov;
  static constexpr int kMoments = 1;
  template <class T>
  static SNAPFIT_SHARED void update(const UpdateRates& rates, T gradient, T& weight, T* moments) {
    moments[0] = T(rates.beta1) * moments[0] + gradient;
    weight = weight - T(rates.step_size) * (gradient + T(rates.beta1) * moments[0]);
  }
};

struct Adam {
  static constexpr Rule kKind = Rule::adam;
  static constexpr int kMoments = 2;
  static constexpr float kEpsilon = 1e-8F;
  template <class T>
  static SNAPFIT_SHARED void update(const UpdateRates& rates, T gradient, T& weight, T* moments) {
    moments[0] = T(rates.beta1) * moments[0] + T(1.F - rates.beta1) * gradient;
    moments[1] = T(rates.beta2) * moments[1] + T(1.F - rates.beta2) * gradient * gradient;
    const T size = sqrt_of(moments[1]) * T(rates.root_correction) + T(kEpsilon);
    weight = weight * T(rates.shrink) - T(rates.step_size) * (moments[0] / size);
  }
};

using All = Definitions<Sgd, Momentum, Nesterov, Adam>;

}  // namespace rules

namespace optimizers {

struct Sgd {
  static constexpr Optimizer kKind = Optimizer::sgd;
  static constexpr const char* kName = "sgd";
  static SNAPFIT_SHARED constexpr Rule rule(const Settings& settings) {
    if (settings.momentum == 0) return Rule::sgd;
    return settings.nesterov ? Rule::nesterov : Rule::momentum;
  }
  static SNAPFIT_SHARED UpdateRates rates(const Settings& settings, float lr, i64 /*step*/) {
    return {.step_size = lr, .penalty = settings.weight_decay, .beta1 = settings.momentum};
  }
};

struct Adam {
  static constexpr Optimizer kKind = Optimizer::adam;
  static constexpr const char* kName = "adam";
  static SNAPFIT_SHARED constexpr Rule rule(const Settings& /*settings*/) { return Rule::adam; }
  static SNAPFIT_SHARED UpdateRates rates(const Settings& settings, float lr, i64 step) {
    return {.step_size = lr / bias_correction(settings.beta1, step + 1),
            .penalty = settings.weight_decay,
            .beta1 = settings.beta1,
            .beta2 = settings.beta2,
            .root_correction = 1.F / sqrt_of(bias_correction(settings.beta2, step + 1))};
  }
};

struct AdamW {
  static constexpr Optimizer kKind = Optimizer::adamw;
  static constexpr const char* kName = "adamw";
  static SNAPFIT_SHARED constexpr Rule rule(const Settings& /*settings*/) { return Rule::adam; }
  static SNAPFIT_SHARED UpdateRates rates(const Settings& settings, float lr, i64 step) {
    UpdateRates decoupled = Adam::rates(settings, lr, step);
    decoupled.penalty = 0;
    decoupled.shrink = 1.F - lr * settings.weight_decay;
    return decoupled;
  }
};

/// These rates are its matrices'. An engine that takes it needs core/muon.hpp too.
struct Muon {
  static constexpr Optimizer kKind = Optimizer::muon;
  static constexpr const char* kName = "muon";
  static SNAPFIT_SHARED constexpr Rule rule(const Settings& /*settings*/) { return Rule::nesterov; }
  static SNAPFIT_SHARED UpdateRates rates(const Settings& settings, float lr, i64 /*step*/) {
    return {.step_size = lr, .beta1 = settings.momentum};
  }
};

using All = Definitions<Sgd, Adam, AdamW, Muon>;

}  // namespace optimizers

inline constexpr int kMaxMoments = [] {
  int most = 0;
  rules::All::for_each([&](auto rule) { most = greater(most, decltype(rule)::kMoments); });
  return most;
}();

/// The most values that an update has for one weight.
inline constexpr int kMaxSlots = kMaxMoments + 2;

/// How a job's weights are updated. Its slots are the weight, the rule's moments, and then the weight's
/// moving average if there is one.
struct UpdateRule {
  Rule kind = Rule::sgd;
  int averages = 0;    ///< 0 or 1. Every field of a kernel's plan takes four bytes.
  int thresholds = 0;  ///< 1 for an L1 penalty.

  [[nodiscard]] SNAPFIT_SHARED constexpr int moments() const {
    return rules::All::with(kind, [](auto rule) SNAPFIT_INLINE_LAMBDA { return decltype(rule)::kMoments; });
  }
  [[nodiscard]] SNAPFIT_SHARED constexpr int slots() const { return 1 + moments() + averages; }
};

SNAPFIT_SHARED constexpr UpdateRule rule_of(const Settings& settings) {
  return {optimizers::All::with(settings.optimizer, [&](auto optimizer) { return optimizer.rule(settings); }),
          settings.ema > 0 ? 1 : 0, settings.l1 > 0 ? 1 : 0};
}

/// Members may train in one job if their keys are equal. Plain SGD is momentum with a factor of zero.
SNAPFIT_SHARED constexpr int sharing_key(const Settings& settings) {
  const UpdateRule rule = rule_of(settings);
  const Rule kind = rule.kind == Rule::sgd ? Rule::momentum : rule.kind;
  const int family = settings.optimizer == Optimizer::muon ? rules::All::kCount : static_cast<int>(kind);
  return 4 * family + 2 * rule.averages + (settings.clip_norm > 0 ? 1 : 0);
}

SNAPFIT_SHARED UpdateRates update_rates(const Settings& settings, i64 step) {
  step -= settings.first_step;
  const float lr = learning_rate(settings, step);
  UpdateRates rates =
      optimizers::All::with(settings.optimizer, [&](auto optimizer) { return optimizer.rates(settings, lr, step); });
  // The average starts as the weights after the first step, so its slot needs no initial value.
  rates.average_decay = step == 0 ? 0.F : settings.ema;
  rates.threshold = lr * settings.l1;
  return rates;
}

/// `update_weight` does this for a weight. An engine does it for running statistics, after each step.
template <class T>
SNAPFIT_SHARED T moving_average(const UpdateRates& rates, T average, T value) {
  return value + T(rates.average_decay) * (average - value);
}

/// The factor for a step's gradient, given the sum of its squares over all trainable parameters.
SNAPFIT_SHARED float clip_scale(const Settings& settings, float squared_norm) {
  return settings.clip_norm > 0 ? lesser(settings.clip_norm / (sqrt_of(squared_norm) + 1e-6F), 1.F) : 1.F;
}

/// The proximal step of an L1 penalty. A weight within the threshold of zero becomes zero.
template <class T>
SNAPFIT_SHARED T soft_threshold(T weight, float threshold) {
  return weight - choose(weight < T(-threshold), T(-threshold), choose(T(threshold) < weight, T(threshold), weight));
}

/// Touches only the first `rule.slots()` of `slots`. `gradient` is already clipped.
template <class T>
SNAPFIT_SHARED void update_weight(UpdateRule rule, const UpdateRates& rates, T gradient, T* slots) {
  gradient = gradient + T(rates.penalty) * slots[0];
  rules::All::with(rule.kind, [&](auto known) SNAPFIT_INLINE_LAMBDA {
    constexpr int kAverage = 1 + decltype(known)::kMoments;
    known.update(rates, gradient, slots[0], slots + 1);
    if (rule.thresholds != 0) slots[0] = soft_threshold(slots[0], rates.threshold);
    if (rule.averages != 0) slots[kAverage] = moving_average(rates, slots[kAverage], slots[0]);
  });
}

/// In place of `update_weight`, for a frozen weight. Its moments stay zero, and its average is the weight itself.
SNAPFIT_SHARED void hold_weight(UpdateRule rule, float* slots) {
  if (rule.averages != 0) slots[rule.slots() - 1] = slots[0];
}

}  // namespace snapfit
