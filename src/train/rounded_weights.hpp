// The last digits of a fit in fp16.
#pragma once

#include "engine/job.hpp"
#include "trained/model_parts.hpp"

namespace snapfit {

/// An engine keeps weights in fp32 but multiplies by them in its `precision`, so it is the rounded ones that fit the
/// data, and the other digits are noise. For a job that prefers fp16 and got it, this rounds them so. It leaves a
/// moving average alone, and frozen layers.
Weights as_multiplied(const Job& job, Precision precision, Weights weights);

}  // namespace snapfit
