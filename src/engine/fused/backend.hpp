#pragma once

#include "engine/engine.hpp"

namespace snapfit {

/// One persistent kernel runs the training loop, compiled for the job's shapes.
const Backend& fused_backend();

}  // namespace snapfit
