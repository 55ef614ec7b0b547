// Every loss and its gradient, for one row. A batch's loss is the mean of its rows' losses, each
// times the row's weight.
#pragma once

#include "core/activation.hpp"
#include "core/objective.hpp"

namespace snapfit {

/// What turns outputs into predictions.
enum class Link { identity, exponential, logistic, softmax };

/// The tasks that a loss suits. One for values may also fit one-hot labels, if it is `any`.
enum class Suits { classes, labels, values, any };

/// A number in brackets after a loss's name. It lies strictly between `above` and `below`.
struct LossArgument {
  const char* name = nullptr;
  float usual = 0;
  float above = 0;
  float below = 0;
};

struct LossTraits {
  const char* name;
  Suits suits = Suits::values;
  Link link = Link::identity;
  bool keeps_zero = false;  ///< Zero has a meaning, so targets are scaled but not centred.
  bool is_score = false;    ///< Errors do not tell how well it is met, so it is reported beside them.
  LossArgument argument{};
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

/// One output of a row, as a loss sees it. `output(i)` reads any of the row's outputs.
template <class Output>
struct OutputSite {
  const Objective& objective;
  Output output;
  int index;
  float z;
  float wanted;
  float smoothing;

  [[nodiscard]] SNAPFIT_SHARED float error() const { return z - wanted; }
  [[nodiscard]] SNAPFIT_SHARED float sign() const {
    return static_cast<float>(error() > 0) - static_cast<float>(error() < 0);
  }
};

/// A row's loss is the mean of `term(site)` over its outputs. Only cross-entropy takes a row as a whole.
namespace losses {

struct CrossEntropy {
  static constexpr Loss kKind = Loss::cross_entropy;
  static SNAPFIT_SHARED constexpr LossTraits traits() { return {"cross-entropy", Suits::classes, Link::softmax}; }

  template <class Lanes, class Output, class Emit>
  static SNAPFIT_SHARED float row(const Objective& objective, float smoothing, Output output, const float* target,
                                  Emit emit) {
    const float share = 1.F / static_cast<float>(objective.outputs);
    float top = kLowest;
    for_own_outputs<Lanes>(objective.outputs, [&](int i) { top = greater(top, output(i)); });
    top = Lanes::max(top);
    float total = 0;
    for_own_outputs<Lanes>(objective.outputs, [&](int i) { total += exp_of(output(i) - top); });
    total = Lanes::sum(total);
    const float log_total = log_of(total);
    const float inverse_total = 1.F / total;
    const bool soft = objective.has_soft_labels();
    float loss = 0;
    for_own_outputs<Lanes>(objective.outputs, [&](int i) {
      const float hard = target[0] == static_cast<float>(i) ? 1.F - smoothing : 0.F;
      const float wanted = (soft ? target[i] * (1.F - smoothing) : hard) + smoothing * share;
      const float shifted = output(i) - top;
      loss += wanted * (log_total - shifted);
      emit(i, exp_of(shifted) * inverse_total - wanted);
    });
    return loss;
  }
};

struct BinaryCrossEntropy {
  static constexpr Loss kKind = Loss::binary_cross_entropy;
  static SNAPFIT_SHARED constexpr LossTraits traits() {
    return {"binary-cross-entropy", Suits::labels, Link::logistic};
  }
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    const float smoothed = at.wanted + at.smoothing * (0.5F - at.wanted);
    const float softplus = greater(at.z, 0.F) + log_of(1.F + exp_of(-abs_of(at.z)));
    return {softplus - smoothed * at.z, logistic(at.z) - smoothed};
  }
};

struct Mse {
  static constexpr Loss kKind = Loss::mse;
  static SNAPFIT_SHARED constexpr LossTraits traits() { return {"mse", Suits::any}; }
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    return {at.error() * at.error(), 2.F * at.error()};
  }
};

struct Mae {
  static constexpr Loss kKind = Loss::mae;
  static SNAPFIT_SHARED constexpr LossTraits traits() { return {"mae", Suits::any}; }
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    return {abs_of(at.error()), at.sign()};
  }
};

struct Huber {
  static constexpr Loss kKind = Loss::huber;
  static SNAPFIT_SHARED constexpr LossTraits traits() { return {"huber", Suits::any}; }
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    const float error = at.error();
    return abs_of(error) < 1 ? LossTerm{0.5F * error * error, error} : LossTerm{abs_of(error) - 0.5F, at.sign()};
  }
};

struct Quantile {
  static constexpr Loss kKind = Loss::quantile;
  static SNAPFIT_SHARED constexpr LossTraits traits() { return {.name = "quantile", .is_score = true}; }
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    const float slope =
        static_cast<float>(at.error() > 0) - at.objective.quantiles[at.index % at.objective.quantile_count];
    return {slope * at.error(), slope};
  }
};

struct Poisson {
  static constexpr Loss kKind = Loss::poisson;
  static SNAPFIT_SHARED constexpr LossTraits traits() {
    return {.name = "poisson", .link = Link::exponential, .keeps_zero = true, .is_score = true};
  }
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    return {exp_of(at.z) - at.wanted * at.z, exp_of(at.z) - at.wanted};
  }
};

struct Gaussian {
  static constexpr Loss kKind = Loss::gaussian;
  static SNAPFIT_SHARED constexpr LossTraits traits() { return {.name = "gaussian", .is_score = true}; }
  /// Both outputs of a target carry its whole loss, and twice their slope: the mean halves them.
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    const int mean = at.index % at.objective.targets;
    const float log_deviation = at.output(mean + at.objective.targets);
    const float inverse = exp_of(-log_deviation);
    const float scaled = (at.output(mean) - at.wanted) * inverse;
    return {log_deviation + 0.5F * scaled * scaled,
            2.F * (at.index == mean ? scaled * inverse : 1.F - scaled * scaled)};
  }
};

/// The negative log-likelihood of a compound Poisson-gamma variable, less what depends only on the target.
struct Tweedie {
  static constexpr Loss kKind = Loss::tweedie;
  static SNAPFIT_SHARED constexpr LossTraits traits() {
    return {.name = "tweedie",
            .link = Link::exponential,
            .keeps_zero = true,
            .is_score = true,
            .argument = {"p", 1.5F, 1, 2}};
  }
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    const float p = at.objective.argument;
    const float falling = at.wanted * exp_of((1.F - p) * at.z);
    const float rising = exp_of((2.F - p) * at.z);
    return {falling / (p - 1.F) + rising / (2.F - p), rising - falling};
  }
};

/// tiny-cuda-nn's RelativeL2. The slope takes the divisor for a constant, which keeps the mean as the optimum.
struct RelativeMse {
  static constexpr Loss kKind = Loss::relative_mse;
  static SNAPFIT_SHARED constexpr LossTraits traits() {
    return {.name = "relative-mse", .keeps_zero = true, .is_score = true};
  }
  template <class Site>
  static SNAPFIT_SHARED LossTerm term(const Site& at) {
    const float relative = at.error() / (at.z * at.z + 0.01F);
    return {relative * at.error(), 2.F * relative};
  }
};

using All =
    Definitions<Mse, BinaryCrossEntropy, Mae, Huber, Quantile, Poisson, Gaussian, Tweedie, RelativeMse, CrossEntropy>;

}  // namespace losses

SNAPFIT_SHARED constexpr LossTraits traits_of(Loss kind) {
  return losses::All::with(kind, [](auto definition) SNAPFIT_INLINE_LAMBDA { return definition.traits(); });
}

/// Calls `emit(i, dLoss/dOutput)` for this lane's outputs, and returns this lane's part of the
/// row's loss. Cross-entropy may overwrite an output from `emit`; the other losses may not.
template <class Lanes = OneLane, class Output, class Emit>
SNAPFIT_SHARED float row_loss(const Objective& objective, float smoothing, Output output, const float* target,
                              Emit emit) {
  if (objective.is_gradient != 0) {
    for_own_outputs<Lanes>(objective.outputs, [&](int i) SNAPFIT_INLINE_LAMBDA { emit(i, target[i]); });
    return 0;
  }
  if (objective.loss == Loss::cross_entropy)
    return losses::CrossEntropy::row<Lanes>(objective, smoothing, output, target, emit);
  const float share = 1.F / static_cast<float>(objective.outputs);
  float loss = 0;
  for_own_outputs<Lanes>(objective.outputs, [&](int i) SNAPFIT_INLINE_LAMBDA {
    const OutputSite<Output> site{objective, output, i, output(i), objective.wanted(target, i), smoothing};
    const LossTerm term = losses::All::with(objective.loss, [&](auto definition) SNAPFIT_INLINE_LAMBDA {
      if constexpr (decltype(definition)::kKind == Loss::cross_entropy) {
        return LossTerm{};
      } else {
        return definition.term(site);
      }
    });
    loss += term.value * share;
    emit(i, term.slope * share);
  });
  return loss;
}

/// fp16 gradients are multiplied by this, and not divided by the batch size until they are summed in
/// fp32. A row's gradient starts near 1, so this leaves room above it and keeps small ones normal.
inline constexpr float kHalfLossScale = 64.F;

}  // namespace snapfit
