// Test-time augmentation: choosing it, and predicting with it.
#pragma once

#include <memory>

#include "trained/model_parts.hpp"

namespace snapfit {

/// Sets it if it is `wanted`. Throws InputError if the rows are not images.
void choose_tta(Encoding& encoding, std::optional<Tta> wanted);

/// A predictor that averages the outputs of `plain` over the design's views, and has derivatives if `plain` does.
std::shared_ptr<const Predictor> with_views(std::shared_ptr<const Predictor> plain, const Design& design, int threads);

}  // namespace snapfit
