// The grid of the conformance suite.
#include "support/conformance.hpp"

namespace snapfit::test {
namespace {

constexpr Settings kSlow = {.seed = 2, .lr = 0.003F};
constexpr Settings kMomentum = {.seed = 3, .lr = 0.01F, .momentum = 0.9F, .weight_decay = 0.05F};
constexpr Settings kAdam = {.seed = 4, .optimizer = Optimizer::adam, .lr = 0.001F, .weight_decay = 0.01F};
constexpr Settings kAdamW = {.seed = 5,
                             .warmup_steps = 2,
                             .optimizer = Optimizer::adamw,
                             .schedule = Schedule::cosine,
                             .lr = 0.001F,
                             .beta1 = 0.8F,
                             .beta2 = 0.95F,
                             .weight_decay = 2.F,
                             .label_smoothing = 0.2F};
constexpr Settings kNesterov = {
    .seed = 6, .schedule = Schedule::linear, .lr = 0.02F, .momentum = 0.8F, .weight_decay = 0.05F, .nesterov = true};

/// A norm of 0.05 is far below that of any gradient here, and 1e6 far above.
Settings with(Settings settings, float ema, float clip_norm) {
  settings.ema = ema;
  settings.clip_norm = clip_norm;
  return settings;
}

}  // namespace

std::vector<JobSpec> mlp_cases() {
  return {
      {"linear", "dense(1)", {1}, 1, 0, Loss::mse},
      {"online", "dense(100) relu dense(7)", {257}, 1, 0, Loss::cross_entropy, kSlow},
      {"online_momentum", "dense(7) tanh dense(100) silu dense(1)", {100}, 1, 0, Loss::mse, kMomentum},
      {.name = "pixels", .model = "dense(100) relu dense(10) softmax", .input = {9, 13}, .batch = 33, .bytes = true},
      {"one_wide", "dense(1) tanh dense(7) sigmoid dense(7)", {7}, 33},
      {"wide_hidden", "dense(257) gelu dense(7)", {100}, 33, 0, Loss::cross_entropy, kAdam},
      {"wide_output", "dense(7) silu dense(257)", {1}, 33, 0, Loss::cross_entropy, kMomentum},
      {"large_batch", "dense(100) leaky_relu dense(7) tanh dense(1)", {7}, 1000, 0, Loss::mse, kAdamW},
      {"large_batch_wide", "dense(257) relu dense(100)", {257}, 1000, 1100, Loss::mse},
      {"full_batch", "dense(25) relu dense(1)", {50}, 3001, 3001, Loss::mse},
      {"eight_layers",
       "dense(33) tanh dense(7) gelu dense(100) silu dense(16) tanh dense(17) dense(64) tanh dense(9) tanh dense(5)",
       {20},
       33,
       0,
       Loss::cross_entropy,
       kAdamW},
      {"dropout", "dropout(0.2) dense(100) relu dropout(0.5) dense(33) dropout(0.1) tanh dense(7)", {57}, 33},
      {"stacked_activations", "tanh dense(33) relu sigmoid flatten dense(7) silu", {7}, 33, 0, Loss::mse},
      {.name = "members",
       .model = "dense(100) tanh dropout(0.1) dense(7)",
       .input = {33},
       .batch = 33,
       .settings = kAdamW,
       .members = 3,
       .weighted = true},
      {.name = "sgd_members",
       .model = "dense(64) tanh dense(10)",
       .input = {300},
       .batch = 64,
       .members = 2,
       .bytes = true},
      {.name = "augmented",
       .model = "dense(33) tanh dense(7)",
       .input = {3, 5, 6},
       .batch = 33,
       .bytes = true,
       .augment = {true, 2}},
      {"binary", "dense(33) tanh dense(1) sigmoid", {7}, 33, 0, Loss::binary_cross_entropy, kAdamW},
      {.name = "multilabel",
       .model = "dense(33) tanh dense(7)",
       .input = {7},
       .batch = 33,
       .loss = Loss::binary_cross_entropy,
       .weighted = true,
       .multilabel = true},
      {"mae", "dense(33) tanh dense(2)", {7}, 100, 0, Loss::mae},
      {"huber", "dense(33) tanh dense(2)", {7}, 33, 0, Loss::huber},
      {"quantile", "dense(33) tanh dense(6)", {7}, 100, 0, Loss::quantile},
      {"poisson", "dense(33) tanh dense(2)", {7}, 33, 0, Loss::poisson},
      {"gaussian", "dense(33) sigmoid dense(4)", {7}, 33, 0, Loss::gaussian, kSlow},
      {"tweedie", "dense(33) selu dense(2)", {7}, 33, 0, Loss::tweedie, kSlow},
      {"relative_mse", "dense(33) sigmoid dense(3) sigmoid", {7}, 33, 0, Loss::relative_mse, kSlow},
      {.name = "soft_labels",
       .model = "dense(33) elu dense(37)",
       .input = {7},
       .batch = 33,
       .settings = kAdamW,
       .weighted = true,
       .soft_labels = true},
      {"nesterov",
       "dense(33) sin(2) dense(17) elu(0.5) dense(20) mish dense(9) softplus(3) dense(3)",
       {7},
       33,
       0,
       Loss::cross_entropy,
       kNesterov},
  };
}

std::vector<JobSpec> cnn_cases() {
  return {
      {.name = "classic",
       .model = "conv(16,3) relu conv(32,3) relu maxpool(2) flatten dense(10)",
       .input = {1, 12, 12},
       .batch = 33,
       .settings = kSlow,
       .bytes = true},
      {"odd_channels",
       "conv(7,5,pad=2) tanh maxpool(2) conv(9,2) silu avgpool(2) dense(33) tanh dense(3)",
       {3, 11, 14},
       33,
       0,
       Loss::cross_entropy,
       kMomentum},
      {"strides",
       "conv(5,3,stride=2,pad=1) gelu conv(17,4,stride=3,pad=2) tanh conv(1,1) dense(2)",
       {2, 13, 10},
       7,
       0,
       Loss::mse,
       kAdamW},
      {"overlapping_pools",
       "conv(8,3) tanh maxpool(3,stride=2) avgpool(2,stride=1) leaky_relu dense(4)",
       {1, 13, 12},
       33},
      // Shifting fills whole windows with equal values, so the pooling has ties to break.
      {.name = "ties",
       .model = "conv(6,1) sigmoid maxpool(2) conv(4,2) maxpool(2) dense(5)",
       .input = {3, 10, 9},
       .batch = 33,
       .bytes = true,
       .augment = {true, 4}},
      {.name = "global_pool",
       .model = "avgpool(2) conv(64,3,pad=1) tanh dropout(0.2) conv(33,3) tanh globalavgpool dense(7)",
       .input = {3, 8, 10},
       .batch = 5,
       .settings = kAdam,
       .members = 2,
       .weighted = true},
      // `resnet` with no ReLU or pooling winner for rounding to flip, so that 16 bits need no slack.
      {.name = "smooth_resnet",
       .model = "conv(7,3,pad=1) batchnorm silu avgpool(2) residual(conv(9,3,pad=1) batchnorm tanh conv(7,3,pad=1) "
                "batchnorm) tanh conv(64,3,pad=1) batchnorm tanh globalavgpool dense(5)",
       .input = {3, 8, 10},
       .batch = 33,
       .settings = {.seed = 3, .lr = 0.01F, .momentum = 0.5F},
       .members = 2,
       .bytes = true,
       .augment = {true, 1}},
      {"one_image", "dropout(0.1) conv(3,3) tanh flatten dropout(0.3) dense(4)", {2, 6, 7}, 1},
      {"signal_dilated",
       "conv1d(7,5,pad=1) tanh conv1d(19,3,stride=2,pad=4,dilation=3) silu avgpool1d(3,stride=2) "
       "conv1d(5,2,stride=2,dilation=2) tanh dense(3)",
       {9, 47},
       9,
       0,
       Loss::cross_entropy,
       kSlow},
      {.name = "signal_residual",
       .model = "conv1d(9,4,stride=3,pad=2) batchnorm tanh avgpool1d(2) residual(conv1d(9,3,pad=5,dilation=5) tanh) "
                "dropout(0.1) conv1d(17,3,pad=1) tanh globalavgpool dense(4)",
       .input = {3, 70},
       .batch = 11,
       .settings = kSlow,
       .members = 2,
       .augment = {true, 3}},
      {"signal_pools",
       "maxpool1d(3,stride=2) conv1d(6,2,dilation=7) tanh maxpool1d(2) dense(2)",
       {61},
       7,
       0,
       Loss::mse,
       kSlow},
  };
}

std::vector<JobSpec> deep_cases() {
  return {
      {"batchnorm_dense", "dense(33) batchnorm tanh dense(7)", {7}, 33},
      {"batchnorm_single_row", "batchnorm dense(7) tanh dense(3)", {7}, 32, 33},
      {"layernorm_dense", "layernorm dense(100) layernorm gelu dense(7)", {33}, 33, 0, Loss::mse, kMomentum},
      {"layernorm_image", "conv(3,2) layernorm tanh flatten batchnorm dense(4)", {2, 5, 6}, 33},
      {"residual_dense", "dense(33) residual(tanh dense(7) residual(dense(7) silu) dense(33)) tanh dense(3)", {7}, 33},
      {"residual_input", "flatten residual(dense(24) tanh) dense(3)", {2, 3, 4}, 7},
      {.name = "resnet",
       .model = "conv(7,3,pad=1) batchnorm silu maxpool(2) residual(conv(9,3,pad=1) batchnorm tanh conv(7,3,pad=1) "
                "batchnorm relu) conv(64,3,pad=1) batchnorm tanh globalavgpool dense(5)",
       .input = {3, 8, 10},
       .batch = 33,
       .members = 2,
       .bytes = true,
       .augment = {true, 1}},
      {"image_output", "conv(4,3) tanh conv(2,2)", {1, 5, 6}, 7, 0, Loss::mse},
      {"embedding", "embed(300,5,7,16) dense(33) tanh dense(3)", {9}, 33, 0, Loss::cross_entropy, kAdamW},
  };
}

std::vector<JobSpec> update_cases() {
  const std::string dense = "dense(33) sigmoid dense(17) tanh dense(3)";
  constexpr Loss kLoss = Loss::cross_entropy;
  constexpr Settings kFast = {.seed = 7, .lr = 0.5F, .weight_decay = 0.01F};
  return {
      {"averaged_online", dense, {7}, 1, 0, Loss::mse, with(kSlow, 0.6F, 0)},
      {"averaged_members", dense, {70}, 33, 0, kLoss, with(kMomentum, 0.7F, 0), 4, 3},
      {"clipped_online", dense, {7}, 1, 0, Loss::mse, with(kFast, 0, 0.05F)},
      {"clipped_members", dense, {70}, 33, 0, kLoss, with(kFast, 0, 0.05F), 4, 3},
      {"clipped_adam", dense, {7}, 1000, 0, Loss::mse, with(kAdam, 0.5F, 0.05F)},
      {"thresholded_online", dense, {7}, 1, 0, Loss::mse, {.seed = 8, .lr = 0.01F, .l1 = 0.3F}},
      {.name = "thresholded_table",
       .model = "embed(5,3) " + dense,
       .input = {kExpandedWidth},
       .batch = 33,
       .settings = {.seed = 9, .optimizer = Optimizer::adamw, .lr = 0.002F, .ema = 0.5F, .l1 = 0.5F},
       .members = 3,
       .stored_short = true},
      {"never_clipped", dense, {7}, 33, 0, kLoss, with(kNesterov, 0.5F, 1e6F)},
      {"averaged_clipped_table",
       "embed(30,5) dense(33) batchnorm tanh residual(dense(33) layernorm sigmoid) dense(3)",
       {9},
       33,
       0,
       kLoss,
       with(kFast, 0.6F, 0.05F)},
      {"averaged_clipped_images",
       "conv(5,3) sigmoid avgpool(2) conv(9,2) tanh dense(3)",
       {2, 9, 8},
       7,
       0,
       kLoss,
       with(kFast, 0.6F, 0.05F)},
  };
}

std::vector<JobSpec> other_layer_cases() {
  std::vector<JobSpec> all = {
      {"prelu_dense", "prelu dense(33) tanh prelu dropout(0.2) dense(17) prelu silu dense(3) prelu", {7}, 33},
      {"prelu_online", "dense(33) prelu dense(3)", {7}, 1, 0, Loss::mse, kMomentum},
      {.name = "prelu_images",
       .model = "prelu conv(5,3) prelu residual(conv(5,1) prelu) avgpool(2) flatten prelu dense(3)",
       .input = {2, 7, 8},
       .batch = 9,
       .settings = kAdamW,
       .members = 2},
  };
  for (const JobSpec& spec : field_cases()) all.push_back(spec);
  return all;
}

}  // namespace snapfit::test
