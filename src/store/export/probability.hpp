// What the exporters need to know of `decode_outputs` for classes.
#pragma once

#include "core/score.hpp"

namespace snapfit {

/// Under a loss that fits one-hot values, a probability is an output kept within these.
inline float least_probability() { return output_probability(Loss::mse, 0); }
inline float most_probability() { return output_probability(Loss::mse, 1); }

}  // namespace snapfit
