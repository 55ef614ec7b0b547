// How a row that is stored with one value a column becomes a network's inputs, as a batch is formed.
#pragma once

#include "core/math.hpp"

namespace snapfit {

/// What an input is, before its gain, for the stored value x.
enum class Expand {
  copy,    ///< x.
  scaled,  ///< z = (x - low) * rate, kept within `kLargestScaled` of 0, and then z / sqrt(1 + softness * z^2).
  bin,     ///< (x - low) * rate - 1, kept within 1 of 0.
  equals,  ///< 1 if x is `low`, and otherwise 0.
  gap,     ///< 1 if x is NaN, and otherwise 0.
  rank,    ///< How many of the `bins` inputs from `first_bin` have their `low` below x.
};

inline constexpr float kLargestScaled = 1e9F;

/// Neighbouring inputs that come from one stored value by one formula. Only bins and `equals` have several.
struct InputRun {
  Expand kind = Expand::copy;
  int source = 0;
  int first = 0;
  int count = 1;
  float fill = 0;  ///< Stands for a NaN.
  float softness = 0;
  int first_bin = 0;
  int bins = 0;
};

/// It borrows its arrays, on the host or on the device. All but `runs` have an entry for each input.
struct ExpansionView {
  const InputRun* runs = nullptr;  ///< Null where rows are stored as the network takes them.
  const int* run_of_input = nullptr;
  const float* lows = nullptr;
  const float* rates = nullptr;
  const float* gains = nullptr;
  const float* offsets = nullptr;
  int stored = 0;  ///< Values a row.

  [[nodiscard]] static SNAPFIT_SHARED float within(float x, float bound) { return lesser(greater(x, -bound), bound); }
  [[nodiscard]] static SNAPFIT_SHARED float filled(const InputRun& run, float x) { return x == x ? x : run.fill; }

  /// `kind` is the run's own. A loop that knows it as a constant has no branch.
  [[nodiscard]] SNAPFIT_SHARED float input(Expand kind, const InputRun& run, int index, float given) const {
    const float x = filled(run, given);
    float value = x;
    if (kind == Expand::bin) value = within((x - lows[index]) * rates[index] - 1, 1);
    if (kind == Expand::equals) value = x == lows[index] ? 1.F : 0.F;
    if (kind == Expand::gap) value = given == given ? 0.F : 1.F;
    if (kind == Expand::scaled) {
      const float z = within((x - lows[index]) * rates[index], kLargestScaled);
      value = z / sqrt_of(1 + run.softness * z * z);
    }
    if (kind == Expand::rank) {
      int below = 0;
      for (int bin = 0; bin < run.bins; ++bin) below += lows[run.first_bin + bin] < x ? 1 : 0;
      value = static_cast<float>(below);
    }
    return gains[index] * value + offsets[index];
  }

  /// `rows` are the stored ones.
  [[nodiscard]] SNAPFIT_SHARED float input_at(const void* rows, i64 row, int index) const {
    const InputRun& run = runs[run_of_input[index]];
    return input(run.kind, run, index, static_cast<const float*>(rows)[row * stored + run.source]);
  }
};

}  // namespace snapfit
