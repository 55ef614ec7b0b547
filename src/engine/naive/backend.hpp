#pragma once

#include "engine/engine.hpp"

namespace snapfit {

/// The first step onto a GPU: a thread for each element, a launch for each operation, and a blocking
/// copy for each batch.
const Backend& naive_backend();

}  // namespace snapfit
