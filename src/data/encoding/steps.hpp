// Finding where a target jumps as one number rises.
#pragma once

#include <vector>

namespace snapfit {

struct Observation {
  double value = 0;
  double target = 0;  ///< Standardised over all rows.
};

struct Steps {
  std::vector<double> edges;  ///< The two neighbouring values on either side of each jump.
  /// Wherever a rise and a fall follow each other, the smaller one squared, summed. 0 for a steady trend.
  double zigzag = 0;
};

/// Splits the values as a regression tree would, for as long as chance cannot explain the jump.
Steps find_steps(std::vector<Observation> observations, int most_steps);

}  // namespace snapfit
