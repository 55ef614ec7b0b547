// Encoded rows: what the data layer hands to an engine. Copies share the values.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/portable.hpp"
#include "snapfit/kinds.hpp"

namespace snapfit {

struct Samples {
  std::size_t rows = 0;
  std::size_t width = 0;                ///< Features a row, in channel, height, width order.
  ElementType type = ElementType::f32;  ///< f32, or u8 for pixels still to be divided by 255.
  std::shared_ptr<const void> features;
  std::shared_ptr<const float> targets;  ///< `Objective::targets` a row. Null when only predicting.
  std::shared_ptr<const float> weights;  ///< One a row, with a mean near 1. Null when all are 1.

  [[nodiscard]] std::size_t row_bytes() const { return width * (type == ElementType::u8 ? 1 : sizeof(float)); }
  [[nodiscard]] const void* row(std::size_t index) const {
    return static_cast<const char*>(features.get()) + index * row_bytes();
  }
  [[nodiscard]] const float* target(std::size_t index, int per_row) const { return targets.get() + index * per_row; }
  [[nodiscard]] float weight(std::size_t index) const { return weights ? weights.get()[index] : 1.F; }
};

/// A pointer to the first of `values` that keeps them all alive.
template <class T>
std::shared_ptr<const T> share(std::vector<T> values) {
  auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return {owner, owner->data()};
}

}  // namespace snapfit
