// From the layers that a user freezes to the nodes that engines hold fixed.
#pragma once

#include <vector>

#include "trained/model_parts.hpp"

namespace snapfit {

/// `Job::frozen` for `TrainOptions::freeze`. Throws InputError unless some weights are frozen and some are not.
std::vector<bool> frozen_nodes(const Design& design, const std::vector<int>& places);

}  // namespace snapfit
