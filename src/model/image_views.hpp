// The views of an image that test-time augmentation averages.
#pragma once

#include <vector>

#include "model/node.hpp"
#include "snapfit/formulas.hpp"

namespace snapfit {

/// None for `Tta::none`. The weights add up to 1, and a shifted view has half that of one that is not.
std::vector<ImageView> views_of(Tta tta, const Extent& image);

}  // namespace snapfit
