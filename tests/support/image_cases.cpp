// The conformance cases of the parts that `fastnet` is made of.
#include "support/conformance.hpp"

namespace snapfit::test {

std::vector<JobSpec> fixed_cases() {
  constexpr Settings kDecayed = {.seed = 3, .lr = 0.05F, .momentum = 0.5F, .weight_decay = 0.1F};
  constexpr Settings kAveraged = {.seed = 4, .lr = 0.3F, .ema = 0.6F, .clip_norm = 0.1F};
  constexpr Loss kLoss = Loss::cross_entropy;
  return {
      {"no_biases",
       "dense(17,bias=false) tanh dense(9) batchnorm(scale=false) silu dense(3,bias=false)",
       {7},
       33,
       0,
       kLoss,
       kAveraged,
       4,
       2},
      {.name = "whitened",
       .model = "whiten gelu conv(5,3,bias=false) tanh avgpool(2) dense(3)",
       .input = {2, 8, 9},
       .batch = 7,
       .settings = kDecayed,
       .bytes = true,
       .augment = {.flip = true, .shift = 2, .reflect = true}},
      {"only_weights", "dense(70,bias=false) tanh dense(3,bias=false)", {40}, 9, 0, Loss::mse, kDecayed},
  };
}

std::vector<JobSpec> muon_cases() {
  constexpr Settings kMuon = {.seed = 5,
                              .optimizer = Optimizer::muon,
                              .schedule = Schedule::linear,
                              .lr = 0.03F,
                              .momentum = 0.6F,
                              .weight_decay = 0.1F,
                              .head_lr_factor = 0.3F,
                              .bias_lr_factor = 2};
  Settings with_all = kMuon;
  with_all.ema = 0.5F;
  with_all.clip_norm = 0.2F;
  with_all.l1 = 0.01F;
  constexpr Loss kLoss = Loss::cross_entropy;
  return {
      {"muon_tall_and_wide", "dense(75) tanh dense(13) layernorm silu dense(3)", {11}, 33, 0, kLoss, with_all, 4, 3},
      {.name = "muon_images",
       .model = "whiten gelu conv(9,3,pad=1,bias=false) avgpool(2) batchnorm(momentum=0.4,scale=false) gelu "
                "conv(5,2,bias=false) batchnorm(eps=0.05) tanh dense(3,bias=false)",
       .input = {1, 7, 8},
       .batch = 9,
       .settings = kMuon,
       .steps = 7,
       .members = 2,
       .augment = {.flip = true, .shift = 1, .reflect = true, .alternate = true}},
      {"muon_without_matrices", "embed(5,3) dense(3)", {4}, 9, 0, kLoss, kMuon},
      {"muon_several_tiles", "dense(136) tanh dense(72) tanh dense(2)", {70}, 100, 0, Loss::mse, kMuon, 2},
      {"norm_constants_in_parts",
       "conv(3,1) batchnorm(momentum=0.9,eps=0.1) tanh globalavgpool dense(2)",
       {2, 19, 19},
       7,
       0,
       Loss::mse},
  };
}

}  // namespace snapfit::test
