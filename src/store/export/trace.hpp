// An activation's formula as a list of steps, found by running its definition on symbols.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/activation.hpp"

namespace snapfit {

/// How each export spells an operation. In C, one operand makes a call, two an infix and three a `?:`.
struct TracedOperation {
  const char* c;
  const char* onnx;
};

/// With neither an operation nor a constant, it is the activation's input.
struct TracedStep {
  const TracedOperation* operation = nullptr;
  std::optional<float> constant;
  std::vector<std::size_t> operands;  ///< Earlier steps.
  int uses = 0;
};

/// The last step is the result.
std::vector<TracedStep> trace(ActivationFunction function);
/// The same for its slope.
std::vector<TracedStep> trace_slope(ActivationFunction function);

}  // namespace snapfit
