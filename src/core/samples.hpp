// Encoded rows: what the data layer hands to an engine. Copies share the values.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/expansion.hpp"
#include "snapfit/kinds.hpp"

namespace snapfit {

/// The arrays of an `ExpansionView`.
struct Expansion {
  std::vector<InputRun> runs;
  std::vector<int> run_of_input;
  std::vector<float> lows;
  std::vector<float> rates;
  std::vector<float> gains;
  std::vector<float> offsets;
  int stored = 0;

  /// Starts a run with no inputs.
  void add_run(InputRun run);
  /// Adds one to the last run.
  void add_input(float gain = 1, float low = 0, float rate = 0);
  [[nodiscard]] ExpansionView view() const;
  void expand(const float* row, float* inputs) const;
};

struct Samples {
  std::size_t rows = 0;
  std::size_t width = 0;                ///< Features a row, in channel, height, width order.
  ElementType type = ElementType::f32;  ///< f32, or u8 for pixels still to be divided by 255.
  std::shared_ptr<const void> features;
  std::shared_ptr<const float> targets;  ///< `Objective::targets` a row. Null when only predicting.
  std::shared_ptr<const float> weights;  ///< One a row, with a mean near 1. Null when all are 1.
  /// If set, `features` are f32 in a shorter form, which this expands to `width`. Only training takes such rows.
  std::shared_ptr<const Expansion> expansion{};

  [[nodiscard]] std::size_t row_bytes() const {
    return (expansion ? expansion->stored : width) * (type == ElementType::u8 ? 1 : sizeof(float));
  }
  [[nodiscard]] const void* row(std::size_t index) const {
    return static_cast<const char*>(features.get()) + index * row_bytes();
  }
  /// Writes an f32 row's `width` inputs.
  void write_inputs(std::size_t index, float* inputs) const;
  [[nodiscard]] const float* target(std::size_t index, int per_row) const { return targets.get() + index * per_row; }
  [[nodiscard]] float weight(std::size_t index) const { return weights ? weights.get()[index] : 1.F; }
};

/// The same rows, stored as the network takes them.
Samples expanded(Samples samples, int threads = 1);

/// A pointer to the first of `values` that keeps them all alive.
template <class T>
std::shared_ptr<const T> share(std::vector<T> values) {
  auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return {owner, owner->data()};
}

}  // namespace snapfit
