// Picking an ensemble on validation rows, one member at a time (Caruana and others, 2004).
#pragma once

#include <span>
#include <vector>

#include "train/validator.hpp"

namespace snapfit {

struct GreedyChoice {
  std::vector<std::size_t> picks;  ///< Indices into the candidates. One that is picked twice counts double.
  Metrics validation;
};

/// Each candidate has weights for each of `folds`. The choice is the best by `metric` of the first `most` steps.
GreedyChoice pick_greedily(std::span<const ValidationRows> folds,
                           std::span<const std::vector<Weights>* const> candidates, int most, const std::string& metric,
                           const Runtime& runtime);

}  // namespace snapfit
