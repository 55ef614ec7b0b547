// What an encoding and its copy on a GPU share.
#pragma once

#include "core/math.hpp"

namespace snapfit {

inline constexpr double kLargestInput = 1e9;

/// The value is center + scale * output, or center + scale * exp(rate * output) if the output is a logarithm.
struct OutputScaling {
  bool is_logarithm = false;
  double center = 0;
  double scale = 1;
  double rate = 1;

  [[nodiscard]] SNAPFIT_SHARED double value_of(double output) const {
    return center + scale * (is_logarithm ? ::exp(rate * output) : output);
  }
  [[nodiscard]] SNAPFIT_SHARED double slope_at(double output) const {
    return is_logarithm ? scale * rate * ::exp(rate * output) : scale;
  }
};

}  // namespace snapfit
