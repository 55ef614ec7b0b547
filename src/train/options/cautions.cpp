#include "train/options/cautions.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/pixels.hpp"
#include "data/encoding/columns.hpp"
#include "snapfit/names.hpp"
#include "snapfit/options.hpp"

namespace snapfit {
namespace {

/// The share of a moving average that may still be the weights after the first step.
constexpr double kMostUntrainedShare = 0.05;

void warn_idle(const TrainOptions& options, std::string_view name, std::string_view reason) {
  warn(options, formatted("{} has no effect: {}", mark_option(name), reason));
}

void check_augment(const TrainOptions& options, const Design& design) {
  if (!options.augment || !changes_images(*options.augment)) return;
  if (input_shape(design.encoding).size() < 2) {
    fail("{} needs images, but the rows are plain features", "augment"_option);
  }
  const Extent image = design.graph.input;
  const int shift = options.augment->shift;
  if (shift >= std::max(image.height, image.width)) {
    fail("{}: a shift of {} leaves nothing of {}x{} pixels", "augment"_option, shift, image.height, image.width);
  }
  if (const int side = std::min(image.height, image.width); side > 1 && shift >= side) {
    if (options.augment->reflect)
      fail("{}: a shift of {} cannot be reflected in {}x{} pixels", "augment"_option, shift, image.height, image.width);
    warn(options, formatted("{}: a shift of {} moves some images of {}x{} pixels wholly out of view", "augment"_option,
                            shift, image.height, image.width));
  }
  if (options.augment->flip && image.width == 1) {
    warn(options, formatted("{}: flip has no effect on images that are one pixel wide", "augment"_option));
  }
}

void check_updates(const TrainOptions& options, const Hyper& hyper, i64 steps) {
  const Settings& settings = hyper.settings;
  if ((options.beta1 || options.beta2) && settings.optimizer == Optimizer::sgd) {
    warn_idle(options, "betas", formatted("{} chooses sgd", "momentum"_option));
  }
  if ((options.beta1 || options.beta2) && settings.optimizer == Optimizer::muon)
    warn_idle(options, "betas", "the optimizer is muon");
  for (const char* name : {"head-lr-factor", "bias-lr-factor"}) {
    if (settings.optimizer != Optimizer::muon && get_option(options, name)) warn_idle(options, name, "it is for muon");
  }
  if (settings.lr == 0) warn(options, formatted("{} is 0, so the weights do not change", "lr"_option));
  if (settings.optimizer != Optimizer::adam && settings.lr * settings.weight_decay >= 1) {
    warn(options,
         formatted("{} times {} is 1 or more, so each step wipes out the weights", "lr"_option, "weight-decay"_option));
  }
  if (hyper.warmup > static_cast<double>(steps)) {
    warn(options, formatted("{} is longer than the run's {} steps, so the rate never reaches {}", "warmup"_option,
                            steps, "lr"_option));
  }
  if (options.ema > 0 && steps > 1 && std::pow(double{settings.ema}, steps - 1) > kMostUntrainedShare) {
    warn(options, formatted("{} is too near 1 for a run of {} steps: the average stays close to the first weights",
                            "ema"_option, steps));
  }
}

void check_encoding(const TrainOptions& options, const Encoding& encoding) {
  const bool has_bins = std::ranges::any_of(encoding.features, [](const Feature& one) { return !one.edges.empty(); });
  const auto reason_against = [&](std::string_view name) -> std::string {
    if (options.warm_start != nullptr) return "a warm start keeps the model's encoding";
    if (encoding.features.empty()) return "the rows are not a table's columns";
    if (name == "category-statistics" && options.category_statistics > 0 && encoding.statistics.empty())
      return "it needs a column of many recurring categories, and one numeric target or two classes";
    const bool needs_bins = name == "bin-gain" || (name == "embed-numbers" && options.embed_numbers > 0);
    return needs_bins && !has_bins ? formatted("no number has {}", "bins"_option) : "";
  };
  for (const std::string_view name : {"scaling", "bins", "bin-gain", "embed-numbers", "category-statistics"}) {
    if (const std::string reason = reason_against(name); get_option(options, name) && !reason.empty())
      warn_idle(options, name, reason);
  }
}

void check_warm_start(const TrainOptions& options, const Encoding& kept) {
  if (options.task.value_or(kept.task) != kept.task) {
    warn_idle(options, "task", formatted("a warm start keeps the model's, which is {}", name_of(kept.task)));
  }
  const bool same_levels = options.quantiles.empty() || std::ranges::is_permutation(options.quantiles, kept.quantiles);
  const bool same_argument = !options.loss_argument || options.loss_argument == kept.loss_argument;
  if (options.loss.value_or(kept.loss) != kept.loss || !same_levels || !same_argument) {
    warn_idle(options, "loss", formatted("a warm start keeps the model's {} loss as it is", name_of(kept.loss)));
  }
  if (!options.target_transform.empty() && !kept.targets.front().log)
    warn_idle(options, "target-transform", "a warm start keeps the model's targets as they are");
  if (!options.offset.empty() && !(kept.offset && NameIndex({kept.features[*kept.offset].name}).find(options.offset)))
    warn_idle(options, "offset", "a warm start keeps the use of the model's columns");
}

}  // namespace

void warn(const TrainOptions& options, const std::string& sentence) {
  if (const Notify& listener = options.warn ? options.warn : options.notify) listener(sentence);
}

void check_options_apply(const TrainOptions& options, const Problem& problem, const Trainee& trainee) {
  const Encoding& encoding = problem.design.encoding;
  if (options.label_smoothing > 0 && encoding.loss != Loss::cross_entropy &&
      encoding.loss != Loss::binary_cross_entropy) {
    fail("{} needs the loss cross-entropy or binary-cross-entropy", "label-smoothing"_option);
  }
  check_augment(options, problem.design);
  check_encoding(options, encoding);
  check_updates(options, trainee.hyper, steps_of(problem, trainee));
  if (options.warm_start != nullptr) check_warm_start(options, encoding);
  if (options.patience >= trainee.hyper.epochs) {
    warn(options,
         formatted("{} cannot end the run early, since it is not below {}", "patience"_option, "epochs"_option));
  }
  if (options.split_seed != 0 && !options.split_by.empty()) {
    warn_idle(options, "split-seed", formatted("{} chooses the held-out rows", "split-by"_option));
  } else if (options.split_seed != 0 && trainee.split.validation_rows == nullptr && !options.folds) {
    warn_idle(options, "split-seed", "no rows are held out");
  }
  if (!options.split_by.empty() && !options.own_folds.empty())
    warn(options, formatted("{} has no effect on folds whose rows are given", "split-by"_option));
  if (options.checkpoint.empty() && get_option(options, "checkpoint-every")) {
    warn_idle(options, "checkpoint-every", formatted("there is no {}", "checkpoint"_option));
  }
}

void warn_of_gpu_options(const TrainOptions& options) {
  for (const std::string_view name : {"gpu", "gpu-memory", "stream", "no-overlap"}) {
    if (get_option(options, name)) warn_idle(options, name, "this runs on the CPU");
  }
}

}  // namespace snapfit
