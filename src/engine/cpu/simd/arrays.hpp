// Readying the caller's arrays for a step, which in scalar code would take longer than a small network's step.
#pragma once

#include "core/scaling.hpp"
#include "engine/cpu/simd/vector.hpp"

namespace snapfit::cpu::HWY_NAMESPACE {

template <class T>
bool standardize(i64 count, const T* values, const double* centers, const double* scales, float* inputs) {
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  constexpr i64 kDoubles = hn::MaxLanes(wide);
  auto is_tame = hn::FirstN(wide, kDoubles);
  i64 i = 0;
  for (; i + kDoubles <= count; i += kDoubles) {
    hn::Vec<decltype(wide)> x;
    if constexpr (sizeof(T) == sizeof(float)) {
      x = hn::PromoteTo(wide, hn::LoadU(narrow, values + i));
    } else {
      x = hn::LoadU(wide, values + i);
    }
    const auto z = hn::Div(hn::Sub(x, hn::LoadU(wide, centers + i)), hn::LoadU(wide, scales + i));
    is_tame = hn::And(is_tame, hn::Le(hn::Abs(z), hn::Set(wide, kLargestInput)));
    hn::StoreU(hn::DemoteTo(narrow, z), narrow, inputs + i);
  }
  for (; i < count; ++i) {
    const double z = (values[i] - centers[i]) / scales[i];
    if (!(z >= -kLargestInput && z <= kLargestInput)) return false;
    inputs[i] = static_cast<float>(z);
  }
  return hn::AllTrue(wide, is_tame);
}

inline bool are_finite(i64 count, const float* values) {
  // Only NaN and infinity times zero are not zero.
  Floats products = zeros();
  i64 i = 0;
  for (; i + kLanes <= count; i += kLanes) products = products + Floats(hn::LoadU(FloatTag(), values + i)) * zeros();
  float total = sum_of_lanes(products);
  for (; i < count; ++i) total += values[i] * 0.F;
  return total == 0;
}

}  // namespace snapfit::cpu::HWY_NAMESPACE
