// Plain arrays of rows, and pieces of them.
#pragma once

#include "train/data.hpp"

namespace snapfit::test {

struct Arrays {
  int width = 0;
  std::vector<float> features{};
  std::vector<float> targets{};
  std::vector<float> weights{};
  int channels = 0;  ///< Of a signal.

  /// Three features on scales of their own. With `classes` the targets are 2, 4 and 6.
  static Arrays make(std::size_t rows, bool classes = false, u64 seed = 1) {
    Arrays made{3};
    const std::vector<double> values = noise(rows * 3, seed);
    for (std::size_t row = 0; row < rows; ++row) {
      const double* x = &values[row * 3];
      for (const double value : {x[0], 50 + 10 * x[1], 0.01 * x[2]}) made.features.push_back(static_cast<float>(value));
      const double y = x[0] + x[1] * x[1];
      made.targets.push_back(classes ? (y < 0.3 ? 2.F : y < 1.5 ? 4.F : 6.F) : static_cast<float>(100 + 3 * y));
    }
    return made;
  }

  /// Two channels of six samples, in units of their own.
  static Arrays signals(std::size_t rows) {
    Arrays made{.width = 12, .targets = make(rows).targets, .channels = 2};
    for (const double value : noise(rows * 12, 2))
      made.features.push_back(static_cast<float>(made.features.size() % 12 < 6 ? 0.01 * value : 500 + 40 * value));
    return made;
  }

  [[nodiscard]] std::size_t rows() const { return features.size() / width; }
  [[nodiscard]] ArrayBatch batch() const { return {features, targets, weights}; }
  [[nodiscard]] Dataset dataset() const {
    Dataset data(Array::own(features, channels > 0 ? Shape{channels, width / channels} : Shape{width}),
                 std::span(targets));
    data.weights = weights;
    return data;
  }
  [[nodiscard]] Arrays some(const std::vector<std::size_t>& chosen) const {
    Arrays part{.width = width, .channels = channels};
    for (const std::size_t row : chosen) {
      part.features.insert(part.features.end(), &features[row * width], &features[row * width] + width);
      part.targets.push_back(targets[row]);
      if (!weights.empty()) part.weights.push_back(weights[row]);
    }
    return part;
  }
  [[nodiscard]] Arrays weighted() const {
    Arrays copy = *this;
    for (std::size_t row = 0; row < rows(); ++row) copy.weights.push_back(static_cast<float>(1 + row % 7));
    return copy;
  }
};

/// It uses the optimizer's state, the schedule and the random streams.
inline TrainOptions demanding() {
  return {.optimizer = Optimizer::adamw,
          .lr = 0.01F,
          .schedule = Schedule::cosine,
          .warmup = 0.1,
          .batch = 16,
          .epochs = 3,
          .seed = 5,
          .ema = 0.5F};
}

}  // namespace snapfit::test
