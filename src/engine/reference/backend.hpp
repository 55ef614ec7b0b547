#pragma once

#include "engine/engine.hpp"

namespace snapfit {

/// Plain serial C++: the definition of right.
const Backend& reference_backend();

}  // namespace snapfit
