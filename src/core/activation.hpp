// Every activation and its derivative, for floats and for vectors of them.
#pragma once

#include "core/math.hpp"
#include "snapfit/kinds.hpp"

namespace snapfit {

inline constexpr float kLeakySlope = 0.01F;

template <class T>
SNAPFIT_SHARED T logistic(T z) {
  return T(1.F) / (T(1.F) + exp_of(T(0.F) - z));
}

template <class T>
SNAPFIT_SHARED T normal_cdf(T z) {
  return T(0.5F) + T(0.5F) * erf_of(z * T(0.70710678F));
}

/// NaN goes through every case, so that a diverged network shows in its loss.
template <class T>
SNAPFIT_SHARED T activate(Activation kind, T z) {
  switch (kind) {
    case Activation::relu: return choose(z < T(0.F), T(0.F), z);
    case Activation::leaky_relu: return choose(z < T(0.F), z * T(kLeakySlope), z);
    case Activation::tanh: return tanh_of(z);
    case Activation::sigmoid: return logistic(z);
    case Activation::gelu: return z * normal_cdf(z);
    case Activation::silu: return z * logistic(z);
    case Activation::identity: break;
  }
  return z;
}

/// Where this is false, `activation_slope` ignores `z`, and an engine need not keep it.
SNAPFIT_SHARED constexpr bool slope_needs_input(Activation kind) {
  return kind == Activation::gelu || kind == Activation::silu;
}

/// dy/dz, where y = activate(kind, z).
template <class T>
SNAPFIT_SHARED T activation_slope(Activation kind, T z, T y) {
  switch (kind) {
    case Activation::relu: return choose(T(0.F) < y, T(1.F), T(0.F));
    case Activation::leaky_relu: return choose(T(0.F) < y, T(1.F), T(kLeakySlope));
    case Activation::tanh: return T(1.F) - y * y;
    case Activation::sigmoid: return y * (T(1.F) - y);
    case Activation::gelu: return normal_cdf(z) + z * T(0.39894228F) * exp_of(T(-0.5F) * z * z);
    case Activation::silu: return y + logistic(z) * (T(1.F) - y);
    case Activation::identity: break;
  }
  return T(1.F);
}

}  // namespace snapfit
