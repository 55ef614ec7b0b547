// Every option of training, once.
//
// Stored checkpoints and sweep folders hold the options that identify their run, and a folder depends on their order.
// So the rows keep their order, and a new one has no default here, which keeps it out of an identity until it is used.
#include <limits>

#include "core/limits.hpp"
#include "train/metrics.hpp"
#include "train/options/option.hpp"

namespace snapfit {
namespace {

using enum OptionGroup;
using enum InSweep;
using Given = TrainOptions;

constexpr int kAny = std::numeric_limits<int>::max();

bool is_sgd(const Hyper& hyper) { return hyper.settings.optimizer == Optimizer::sgd; }
bool is_muon(const Hyper& hyper) { return hyper.settings.optimizer == Optimizer::muon; }
bool has_momentum(const Hyper& hyper) { return is_sgd(hyper) || is_muon(hyper); }
bool listed_as_betas(const Hyper& /*hyper*/) { return false; }

/// For an option that changes how a run goes, but not what it makes.
OptionInfo incidental(OptionInfo info, InSweep in_sweep = shared) {
  info.in_sweep = in_sweep;
  info.identifies_run = false;
  return info;
}

std::vector<std::string> with_auto(std::vector<std::string> names) {
  names.insert(names.begin(), "auto");
  return names;
}

/// A short way to set `beta1` and `beta2`, which hold what was given.
Option betas_option() {
  Option option{{"betas", "B1,B2", training, "Adam's two decay rates"}};
  option.set = [](Given& options, std::string_view text) {
    const std::vector<std::string_view> betas = comma_separated(text);
    if (betas.size() != 2) refuse_value("betas", "two numbers such as 0.9,0.999", text);
    options.beta1 = read_value("betas", values::share<float>(), betas[0]);
    options.beta2 = read_value("betas", values::share<float>(), betas[1]);
  };
  option.given = [](const Given& options) {
    return options.beta1 && options.beta2 ? std::optional(formatted("{},{}", *options.beta1, *options.beta2))
                                          : std::nullopt;
  };
  option.in_force = [](const Hyper& hyper) {
    return has_momentum(hyper) ? std::nullopt
                               : std::optional(formatted("{},{}", hyper.settings.beta1, hyper.settings.beta2));
  };
  return option;
}

Option loss_option() {
  Option option{
      {"loss", "NAME", model, join(all_names<Loss>()) + "; as in quantile(0.1,0.9), tweedie(1.3)", "", shared}};
  option.set = set_loss;
  option.given = loss_text;
  return option;
}

/// A switch that turns on at least this much of streaming.
/// Naming a GPU, even the first, rules out the others.
Option gpu_option() {
  Option option =
      field_option(incidental({"gpu", "N", hardware, "Which GPU, from 0"}), values::whole(0, kAny), &Runtime::gpu);
  option.set = [set = option.set](Given& options, std::string_view text) {
    set(options, text);
    options.runtime.keep_gpu = true;
  };
  return option;
}

Option streaming_option(std::string_view name, const char* help, Streaming way) {
  Option option{incidental({name, "", streaming, help})};
  option.set = [=](Given& options, std::string_view text) {
    Streaming& now = options.runtime.streaming;
    if (read_value(name, values::either(), text)) {
      if (now != Streaming::blocking) now = way;
    } else if (now == way) {
      now = Streaming::automatic;
    }
  };
  option.given = [=](const Given& options) {
    return options.runtime.streaming == way ? std::optional<std::string>("true") : std::nullopt;
  };
  return option;
}

std::vector<Option> hyper_parameters() {
  using namespace values;
  return {
      hyper_option({"optimizer", "NAME", training, "How the weights are updated", "adam"}, named<Optimizer>(),
                   &Given::optimizer, &Settings::optimizer),
      hyper_option({"lr", "RATE", training,
                    "The peak learning rate, which for sgd is 0.01 and for muon 0.02 unless given", "0.001"},
                   amount(), &Given::lr, &Settings::lr),
      hyper_option({"momentum", "SHARE", training, "For sgd, and for muon, where it is 0.6 unless given", "0"},
                   share<float>(), &Given::momentum, &Settings::momentum, has_momentum),
      hyper_option({"nesterov", "", training, "Make the momentum Nesterov's"}, either(), &Given::nesterov,
                   &Settings::nesterov),
      betas_option(),
      hyper_option({"beta1", "SHARE", training, "The first of them", "0.9"}, share<float>(), &Given::beta1,
                   &Settings::beta1, listed_as_betas),
      hyper_option({"beta2", "SHARE", training, "The second of them", "0.999"}, share<float>(), &Given::beta2,
                   &Settings::beta2, listed_as_betas),
      hyper_option({"weight-decay", "RATE", training, "L2 penalty; decoupled for adamw", "0"}, amount(),
                   &Given::weight_decay, &Settings::weight_decay),
      hyper_option({"clip-norm", "NORM", training, "Scale each step's whole gradient down to at most this norm"},
                   amount(), &Given::clip_norm, &Settings::clip_norm),
      hyper_option({"ema", "DECAY", training, "Validate and save a moving average of the weights, such as 0.99"},
                   share<float>(), &Given::ema, &Settings::ema),
      hyper_option({"schedule", "NAME", training, "The learning rate's course", "constant"}, named<Schedule>(),
                   &Given::schedule, &Settings::schedule),
      hyper_option({"warmup", "STEPS", training, "Raise the rate over these steps, or below 1 this share of all", "0"},
                   share_or_steps(), &Given::warmup, &Hyper::warmup),
      hyper_option({"batch", "N|full", training, "Rows in each step", "64"}, batch(), &Given::batch, &Hyper::batch),
      hyper_option({"epochs", "N", training, "Passes over the data", "10"}, whole(1, limits::kEpochs), &Given::epochs,
                   &Hyper::epochs),
      hyper_option({"init", "NAME", model, "Initial weights", "he"}, named<Init>(), &Given::init, &Hyper::init),
      hyper_option({"seed", "N", training, "For weights, shuffles and dropout", "0"}, seed(), &Given::seed,
                   &Settings::seed),
      hyper_option({"label-smoothing", "SHARE", model, "Spread this share of each label over all classes", "0"},
                   share<float>(), &Given::label_smoothing, &Settings::label_smoothing),
      hyper_option({"augment", "CHANGES", training, "Random changes to images, such as flip,shift=4", "none"},
                   augment(), &Given::augment, &Hyper::augment),
      hyper_option({"dropout", "RATE", model, "Replace the rate of every dropout layer"}, share<float>(),
                   &Given::dropout, &Settings::dropout),
      hyper_option({"patience", "N", validation, "Stop after N epochs without a better validation loss or metric"},
                   whole(1, limits::kEpochs), &Given::patience, &Hyper::patience),
      hyper_option({"l1", "RATE", training, "Move each weight this times the learning rate towards zero in each step"},
                   amount(), &Given::l1, &Settings::l1),
      hyper_option({"head-lr-factor", "FACTOR", training, "For muon: the last layer's rate, as a multiple of the lr"},
                   amount(), &Given::head_lr_factor, &Settings::head_lr_factor, is_muon),
      hyper_option({"bias-lr-factor", "FACTOR", training, "For muon: that of biases, scales and embeddings"}, amount(),
                   &Given::bias_lr_factor, &Settings::bias_lr_factor, is_muon),
  };
}

std::vector<Option> problem_options() {
  using namespace values;
  return {
      // A run's identity has the network and the values that the preset stands for.
      field_option({"preset", "NAME", model, "A ready network and recipe", "", shared, false},
                   word(with_auto(preset_names())), &Given::preset),
      field_option({"split-seed", "N", validation, "Chooses the held-out rows", "0"}, seed(), &Given::split_seed),
      field_option({"validation", "FRACTION", validation, "The share of the rows that chooses the best epoch"},
                   share<double>(), &Given::validation_fraction),
      field_option({"class-weight", "balanced", model, "Give every class the same total weight", "", shared},
                   either("balanced", "none"), &Given::balance_classes),
      field_option({"task", "NAME", model, "What the targets are", "", shared}, named<Task>(), &Given::task),
      loss_option(),
      field_option({"ensemble", "N", model, "Train N members and save them as one model", "", unused},
                   whole(1, limits::kEnsembleMembers), &Given::ensemble),
      field_option({"metric", "NAME", validation, "Choose epochs and settings by this, not by the loss", "", shared},
                   word(metric_names()), &Given::metric),
      field_option({"split-by", "COLUMN", validation, "Hold out the latest rows by this date or number", "", shared},
                   column(), &Given::split_by),
      field_option({"target-transform", "NAME", model, "Learn a function of the target", "", shared}, word({"log"}),
                   &Given::target_transform),
      field_option(
          {"offset", "COLUMN", model, "For poisson and tweedie: the logarithm of each row's exposure", "", shared},
          column(), &Given::offset),
      field_option({"freeze", "LAYERS", training, "Keep these layers' weights, such as 0,2 or 0..3", "", shared},
                   places(), &Given::freeze),
      field_option({"drop-last", "", training, "Leave out an epoch's last batch if it is short", "", shared}, either(),
                   &Given::drop_last),
      field_option({"member-folds", "K", validation, "Validate each member on its own one of K folds", "", unused},
                   whole(0, limits::kFolds), &Given::member_folds),
      field_option({"scaling", "NAME", model, "Scale numbers by their median and quartiles, or mean and deviation"},
                   either("robust", "standard"), &Given::robust_scaling),
      field_option({"bins", "N", model, "Also spread each number over up to N bins"}, whole(0, limits::kBins),
                   &Given::bins),
      field_option({"bin-gain", "FACTOR", model, "Multiply the bins' inputs, so that they are learned sooner or later"},
                   amount(), &Given::bin_gain),
      field_option({"embed-numbers", "SIZE", model, "Learn a vector of this size for each bin of a number"},
                   whole(0, limits::kBins), &Given::embed_numbers),
      field_option({"category-statistics", "ORDER", model,
                    "Add the count and mean target of large categories (1), and of their pairs too (2)"},
                   whole(0, 2), &Given::category_statistics),
      field_option({"tta", "NAME", model, "Predict the mean over an image's mirrored or shifted views", "", shared},
                   named<Tta>(), &Given::tta),
  };
}

std::vector<Option> incidental_options() {
  using namespace values;
  return {
      field_option(incidental({"folds", "K", validation, "Also cross-validate the whole recipe on K folds"}, unused),
                   whole(2, limits::kFolds), &Given::folds),
      field_option(
          incidental({"time-limit", "TIME", training, "Stop after 90, 90s, 5m or 2h, and keep the best so far"}),
          seconds(), &Given::time_limit),
      field_option(incidental({"out", "FILE", output, "Save the model here, as safetensors"}, unused), path(),
                   &Given::out),
      field_option(
          incidental({"checkpoint", "FILE", output, "Save the whole run here now and then, and when stopped"}, unused),
          path(), &Given::checkpoint),
      field_option(incidental({"checkpoint-every", "TIME", output, "How often", "5s"}, unused), seconds(),
                   &Given::checkpoint_seconds),
      field_option(incidental({"resume", "", output, "Go on from the checkpoint, if there is one"}, unused), either(),
                   &Given::resume),
      field_option(incidental({"profile", "", output, "Break the time down by phase and layer (slower)"}, unused),
                   either(), &Runtime::profile),
      field_option(incidental({"device", "NAME", hardware, "Where to run"}), named<Device>(), &Runtime::device),
      field_option(incidental({"engine", "NAME", hardware, "How to run"}), word(with_auto(engine_names())),
                   &Runtime::engine),
      field_option(incidental({"precision", "NAME", hardware, "The type of products' operands"}), named<Precision>(),
                   &Runtime::precision),
      field_option(incidental({"threads", "N", hardware, "CPU threads (default: all that the process may use)"}),
                   whole(0, kAny), &Runtime::threads),
      gpu_option(),
      field_option(incidental({"gpu-memory", "SIZE", hardware, "Use at most this much GPU memory, such as 4G"}),
                   bytes(), &Runtime::gpu_memory),
      streaming_option("stream", "Send rows to the GPU as they are needed, even if all would fit",
                       Streaming::overlapped),
      streaming_option("no-overlap", "Stream, and wait for each copy: shows what overlap buys", Streaming::blocking),
  };
}

}  // namespace

std::span<const Option> option_table() {
  static const std::vector<Option> kTable = [] {
    std::vector<Option> all;
    for (const auto part : {hyper_parameters, problem_options, incidental_options}) {
      for (Option& option : part()) all.push_back(std::move(option));
    }
    return all;
  }();
  return kTable;
}

}  // namespace snapfit
