// The conformance cases of the layers that encode a point.
#include "support/conformance.hpp"

namespace snapfit::test {

std::vector<JobSpec> field_cases() {
  // A grid starts at next to nothing, and these rates make it matter within a step.
  constexpr Settings kFast = {.seed = 3, .lr = 0.5F, .momentum = 0.5F};
  constexpr Settings kAveraged = {.seed = 4, .lr = 0.5F, .weight_decay = 0.01F, .ema = 0.6F, .clip_norm = 0.5F};
  constexpr Settings kSlow = {.seed = 5, .lr = 0.02F, .ema = 0.5F};
  constexpr Loss kLoss = Loss::cross_entropy;
  return {
      {"grid_plane", "hashgrid(5,2,entries=64,base=3) dense(17) tanh dense(3)", {2}, 33, 0, kLoss, kFast},
      {"grid_line", "hashgrid(3,1,entries=16,base=5,growth=3) tanh dense(4)", {1}, 9, 0, kLoss, kAveraged, 4, 3},
      {"grid_volume", "hashgrid(5,4,entries=4096,base=2,growth=2.1) dropout(0.1) dense(5)", {3}, 300, 0, kLoss, kFast},
      {"grid_alone", "hashgrid(3,8,entries=128,base=1,growth=2)", {4}, 20, 0, kLoss, kFast},
      // With classes, a new grid gives every row nearly the same deltas, and their rounding adds up over so many rows.
      {"grid_large_batch",
       "hashgrid(9,2,entries=2048,base=4) dense(20) silu dense(3)",
       {2},
       9001,
       0,
       Loss::mse,
       kFast,
       3},
      {"fourier_plane", "fourier(13,sigma=3) dense(17) tanh dense(3)", {2}, 33, 0, kLoss, kSlow, 4, 2},
      {"fourier_wide", "fourier(37,sigma=0.2) residual(dense(74) tanh) dense(2)", {11}, 7, 0, Loss::mse, kSlow},
  };
}

}  // namespace snapfit::test
