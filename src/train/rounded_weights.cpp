#include "train/rounded_weights.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace snapfit {
namespace {

float nearest_fp16(float value) {
  constexpr int kFractionBits = 10;
  constexpr int kLeastExponent = -14;
  if (!std::isfinite(value)) return value;
  const int unit = std::max(std::ilogb(value), kLeastExponent) - kFractionBits;
  return std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
}

}  // namespace

Weights as_multiplied(const Job& job, Precision precision, Weights weights) {
  if (!job.runtime.prefer_fp16 || precision != Precision::fp16 || job.result_slot() != Slot::parameters) return weights;
  for (const ParameterTensor& tensor : job.graph.tensors) {
    if (tensor.role != ParameterRole::weight || job.is_frozen(tensor)) continue;
    for (float& value : std::span(weights).subspan(tensor.offset, tensor.size)) value = nearest_fp16(value);
  }
  return weights;
}

}  // namespace snapfit
