// Data sets that need no files. Each is the same on every run.
#pragma once

#include "snapfit/dataset.hpp"

namespace snapfit {

enum class Part { train, test };

/// 100,000 training rows, or 10,000 test rows, of 50 numbers with a noisy nonlinear target.
Dataset generate_regression(Part part, int threads);

/// 20,000 training images, or 2,000 test images, of ten figures in 28x28 noisy grey pixels.
Dataset generate_figures(Part part, int threads);

}  // namespace snapfit
