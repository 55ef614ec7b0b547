// Muon (Keller Jordan and others, 2024), in the form that his cifar10-airbench uses.
//
// A hidden layer's weights are a matrix with a row for each unit. Their step is Nesterov's direction X, made nearly
// orthogonal by rounds of Newton and Schulz's iteration: X = a X + (b A + c A A) X, where A = X X'. That gives the same
// result for the transpose, for any order of the columns and with zeros as padding, so engines keep their layouts.
// All other parameters take Nesterov's SGD.
#pragma once

#include "core/optimizer.hpp"

namespace snapfit::muon {

inline constexpr int kRounds = 3;
inline constexpr float kA = 3.4445F;
inline constexpr float kB = -4.7750F;
inline constexpr float kC = 2.0315F;
inline constexpr float kSgdMomentum = 0.85F;

/// How a tensor is updated. The head is the weights of the last dense layer or convolution.
enum class Group { vector, head, matrix };

/// For `update_weight`, on what is no matrix. Decay takes the same share of a weight in both groups.
SNAPFIT_SHARED UpdateRates sgd_rates(const Settings& settings, UpdateRates rates, Group group) {
  const float factor = group == Group::head ? settings.head_lr_factor : settings.bias_lr_factor;
  rates.step_size *= factor;
  rates.threshold *= factor;
  rates.penalty = factor > 0 ? settings.weight_decay / factor : 0.F;
  rates.beta1 = kSgdMomentum;
  return rates;
}

/// Moves a weight's momentum on, and returns its part of the direction.
SNAPFIT_SHARED float direction(const UpdateRates& rates, float gradient, float& momentum) {
  momentum = rates.beta1 * momentum + gradient;
  return gradient + rates.beta1 * momentum;
}

/// What a matrix's direction and its weights are multiplied by.
struct Factors {
  float direction;  ///< Brings its singular values to at most 1, where the iteration works.
  float weights;    ///< Brings their norm to the root of the number of units.
};

/// From the sums of their squares.
SNAPFIT_SHARED Factors factors_for(float directions, float weights, int units) {
  return {1.F / (sqrt_of(directions) + 1e-7F), weights > 0 ? sqrt_of(static_cast<float>(units) / weights) : 1.F};
}

/// Returns the new weight. `average` is null unless the rule keeps one.
SNAPFIT_SHARED float stepped(const UpdateRates& rates, const Factors& factors, float weight, float orthogonal,
                             float* average) {
  weight = soft_threshold(weight * factors.weights - rates.step_size * orthogonal, rates.threshold);
  if (average != nullptr) *average = moving_average(rates, *average, weight);
  return weight;
}

}  // namespace snapfit::muon
