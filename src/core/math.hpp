// The functions that formulas are written in. A vector type joins in by overloading the same names
// in its own namespace.
#pragma once

#include "core/portable.hpp"

#ifndef __CUDACC_RTC__
#include <math.h>  // NOLINT(modernize-deprecated-headers): declares the names that NVRTC builds in
#endif

namespace snapfit {

SNAPFIT_SHARED float exp_of(float x) { return ::expf(x); }
SNAPFIT_SHARED float log_of(float x) { return ::logf(x); }
SNAPFIT_SHARED float tanh_of(float x) { return ::tanhf(x); }
SNAPFIT_SHARED float erf_of(float x) { return ::erff(x); }
SNAPFIT_SHARED float sqrt_of(float x) { return ::sqrtf(x); }
SNAPFIT_SHARED float abs_of(float x) { return ::fabsf(x); }
SNAPFIT_SHARED float choose(bool condition, float yes, float no) { return condition ? yes : no; }

inline constexpr float kPi = 3.14159265358979F;
inline constexpr float kLowest = -3.402823466e38F;

}  // namespace snapfit
