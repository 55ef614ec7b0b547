// Training and sweeps, without the GIL but within reach of Ctrl-C.
#include <algorithm>
#include <chrono>
#include <mutex>

#include "module.hpp"

namespace snapfit::python {
namespace {

using Clock = std::chrono::steady_clock;

nb::dict describe_basis(const ScoreBasis& basis) {
  nb::dict values;
  values["rows"] = basis.rows;
  values["baseline"] = basis.baseline;
  return values;
}

/// Passes a run's progress to Python, and lets signal handlers run. An exception there stops the run.
class Watcher {
 public:
  explicit Watcher(nb::callable show) : show_(std::move(show)) {}

  Notify notify() {
    return [this](const Message& notice) {
      const std::scoped_lock lock(mutex_);
      notices_.push_back(shown(notice));
    };
  }

  /// Options are checked on the caller's thread, so this needs no lock.
  Notify warn() { return collect_into(warnings_); }

  /// For what matters only while the user waits, and so is not kept.
  Notify announce() {
    return [this](const Message& sentence) {
      const nb::gil_scoped_acquire gil;
      try {
        show_.attr("announce")(shown(sentence));
      } catch (const nb::python_error& error) {
        interruption_ = nb::borrow(error.value());
      }
    };
  }

  /// Whether to go on.
  bool visit(double done, std::size_t finished, std::size_t all, std::optional<double> score) {
    if (!interruption_.is_none()) return false;
    if (Clock::now() - last_visit_ < kTimeBetweenVisits) return true;
    const nb::gil_scoped_acquire gil;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      show_(done, finished, all, score, notices());
    } catch (const nb::python_error& error) {
      interruption_ = nb::borrow(error.value());
      return false;
    }
    last_visit_ = Clock::now();
    return true;
  }

  /// Whether to go on. `call` returns whether to stop.
  bool end_epoch(const nb::callable& call, const EpochReport& report) {
    Metrics scores = {{"loss", report.loss}};
    for (const auto& [name, value] : report.validation) scores["validation_" + name] = value;
    if (report.validation_loss) scores["validation_loss"] = *report.validation_loss;
    if (report.validation_score) scores["validation_score"] = *report.validation_score;
    const nb::gil_scoped_acquire gil;
    try {
      return !nb::cast<bool>(call(report.epoch, scores));
    } catch (const nb::python_error& error) {
      interruption_ = nb::borrow(error.value());
      return false;
    }
  }

  /// What training and sweeps both report.
  template <class Result>
  nb::dict outcome(const Result& result) {
    nb::dict values;
    values["engine"] = describe(result.engine);
    values["setup_seconds"] = result.setup_seconds;
    values["train_seconds"] = result.train_seconds;
    values["validation_basis"] = describe_basis(result.validation_basis);
    values["notices"] = notices();
    values["warnings"] = warnings_;
    values["interruption"] = interruption_;
    return values;
  }

 private:
  nb::list notices() {
    const std::scoped_lock lock(mutex_);
    nb::list all;
    for (const std::string& notice : notices_) all.append(notice);
    return all;
  }

  nb::callable show_;
  nb::object interruption_ = nb::none();
  Clock::time_point last_visit_ = Clock::now();
  std::mutex mutex_;
  std::vector<std::string> notices_;
  std::vector<std::string> warnings_;
};

TrainOptions watched_options(const nb::dict& parameters, const Rows* validation, Watcher& watcher) {
  TrainOptions options = options_from(parameters);
  options.validation_data = validation != nullptr ? &validation->data : nullptr;
  options.notify = watcher.notify();
  options.warn = options.runtime.on_fallback = watcher.warn();
  options.runtime.on_compile = watcher.announce();
  return options;
}

nb::dict describe_folds(const CrossValidation& result) {
  nb::dict values = describe_basis(result.basis);
  values["mean"] = result.mean;
  values["spread"] = result.spread;
  values["folds"] = result.folds;
  Predictions predictions = without_gil([&] { return result.held_out.value().predict(); });
  values["predictions"] = array_of(std::move(predictions.values), {predictions.rows, predictions.names.size()});
  return values;
}

std::vector<FoldRows> own_folds_in(const nb::dict& parameters) {
  using Indices = std::vector<std::size_t>;
  std::vector<FoldRows> folds;
  if (!parameters.contains("own_folds")) return folds;
  for (auto& [training, scored] : nb::cast<std::vector<std::pair<Indices, Indices>>>(parameters["own_folds"]))
    folds.push_back({std::move(training), std::move(scored)});
  return folds;
}

/// `model` is a network's text, a preset's name, or empty.
nb::dict train_rows(const Rows& rows, const std::string& model, const nb::dict& parameters, const Rows* validation,
                    const Model* warm_start, const nb::callable& show, const std::optional<nb::callable>& after_epoch) {
  Watcher watcher(show);
  TrainOptions options = watched_options(parameters, validation, watcher);
  options.warm_start = warm_start;
  options.own_folds = own_folds_in(parameters);
  options.keep_held_out = options.folds || !options.own_folds.empty();
  options.on_progress = [&](const Progress& progress) {
    const std::span epochs = progress.finished_epochs;
    const double done = static_cast<double>(progress.steps_done) / std::max(1., static_cast<double>(progress.steps));
    return watcher.visit((progress.fold + done) / (progress.folds + 1), epochs.size(), progress.epochs,
                         epochs.empty() ? std::nullopt : std::optional(epochs.back().loss));
  };
  if (after_epoch)
    options.on_epoch = [&](const EpochReport& report) { return watcher.end_epoch(*after_epoch, report); };
  const Network network = network_or_preset(model, options);
  const TrainResult result = without_gil([&] { return train(network, rows.data, options); });

  nb::list losses;
  nb::list validation_losses;
  nb::list validation_scores;
  for (const Epoch& epoch : result.epochs) {
    losses.append(epoch.loss);
    if (epoch.validation_loss) validation_losses.append(*epoch.validation_loss);
    if (epoch.validation_score) validation_scores.append(*epoch.validation_score);
  }
  nb::dict outcome = watcher.outcome(result);
  outcome["model"] = result.model;
  outcome["loss"] = losses;
  outcome["validation_loss"] = validation_losses;
  outcome["validation_score"] = validation_scores;
  outcome["validation"] = result.validation;
  if (result.cross_validation) outcome["cross_validation"] = describe_folds(*result.cross_validation);
  outcome["best_epoch"] = result.best_epoch;
  outcome["settings"] = result.settings;
  outcome["mix"] = result.mix;
  return outcome;
}

nb::dict describe_member(const SweepMember& member) {
  nb::dict settings;
  for (const Setting& setting : member.settings) settings[setting.name.c_str()] = setting.text;
  nb::dict values;
  values["settings"] = settings;
  values["status"] = name_of(member.status);
  values["validation"] = member.validation;
  values["spread"] = member.spread;
  values["best_epoch"] = member.best_epoch;
  return values;
}

using Texts = std::vector<std::string>;

nb::dict sweep_rows(const Rows& rows, const Texts& models, const nb::dict& parameters, const Rows* validation,
                    const Texts& vary, std::optional<int> trials, std::optional<int> folds, std::optional<int> ensemble,
                    const nb::bytes& out, const nb::callable& show) {
  Watcher watcher(show);
  SweepOptions options{.train = watched_options(parameters, validation, watcher),
                       .models = models,
                       .trials = trials,
                       .folds = folds,
                       .out = out.c_str(),
                       .ensemble = ensemble};
  for (const std::string& text : vary) options.vary.push_back(Variation::parse(text));
  options.on_progress = [&](const SweepProgress& progress) {
    return watcher.visit(progress.done, progress.finished, progress.members.size(),
                         progress.leaders.empty() ? std::nullopt : std::optional(progress.leaders.front().score));
  };
  const SweepResult result = without_gil([&] { return sweep(rows.data, options); });

  nb::list members;
  for (const SweepMember& member : result.members) members.append(describe_member(member));
  nb::dict outcome = watcher.outcome(result);
  outcome["members"] = members;
  outcome["ranking"] = result.ranking;
  outcome["model"] = result.ensemble ? result.ensemble : result.best;
  outcome["ensemble_validation"] = result.ensemble_validation;
  return outcome;
}

}  // namespace

void bind_training(nb::module_& module) {
  using nb::arg;
  module.def("train", train_rows, arg("rows"), arg("model"), arg("parameters"), arg("validation").none(),
             arg("warm_start").none(), arg("show"), arg("after_epoch").none());
  module.def("sweep", sweep_rows, arg("rows"), arg("models"), arg("parameters"), arg("validation").none(), arg("vary"),
             arg("trials").none(), arg("folds").none(), arg("ensemble").none(), arg("out"), arg("show"));
}

}  // namespace snapfit::python
