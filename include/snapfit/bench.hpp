// Timing the code that `train` and `predict` run, on random data.
#pragma once

#include <cstddef>
#include <vector>

#include "snapfit/train.hpp"

namespace snapfit {

struct Workload {
  Network network;
  Shape input;
  std::size_t rows = 0;
  int batch = 64;  ///< Every timed batch is whole.
  Loss loss = Loss::cross_entropy;
  Optimizer optimizer = Optimizer::sgd;
  float lr = 0.01F;
  int models = 1;       ///< Each has its own seed, and so its own weights and row order.
  bool pixels = false;  ///< Rows are bytes, as images are, not floats.
};

/// After a warm-up, five stretches of at least 20 ms each are timed.
struct Timing {
  EngineInfo engine;
  double microseconds = 0;  ///< For one step of all models, or one call to predict: the median stretch.
  double fastest = 0;
  double slowest = 0;
  std::vector<ProfileEntry> profile;  ///< Seconds a step, if `Runtime::profile` was set.
};

Timing time_steps(const Workload& workload, const Runtime& runtime = {}, const Notify& explain = {});

/// Times the forward pass of `workload.batch` rows: once on the GPU for `fused`, else from host to host.
Timing time_predictions(const Workload& workload, const Runtime& runtime = {}, const Notify& explain = {});

}  // namespace snapfit
