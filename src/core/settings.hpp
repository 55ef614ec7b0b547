// One member's hyper-parameters. They are run-time data, so changing them never compiles a kernel.
#pragma once

#include "core/portable.hpp"
#include "snapfit/kinds.hpp"

namespace snapfit {

struct Settings {
  u64 seed = 0;
  i64 warmup_steps = 0;
  i64 total_steps = 1;
  Optimizer optimizer = Optimizer::sgd;
  Schedule schedule = Schedule::constant;
  float lr = 0.01F;
  float momentum = 0;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float weight_decay = 0;
  float label_smoothing = 0;
  float dropout = -1;     ///< If not negative, it replaces the rate of every dropout layer.
  bool nesterov = false;  ///< For SGD with momentum.
  float ema = 0;          ///< If positive, the decay of a moving average of the weights, which is then the result.
  float clip_norm = 0;    ///< If positive, the most that the norm of a step's whole gradient may be.
  i64 first_step = 0;     ///< Where the schedule and the optimizer start counting. `total_steps` are those from here.
  float l1 = 0;           ///< After each step, every weight moves this times the learning rate towards zero.
  float head_lr_factor = 1;  ///< These two are Muon's.
  float bias_lr_factor = 1;
};

}  // namespace snapfit
