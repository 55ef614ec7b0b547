#include "training_data.hpp"

#include "core/files.hpp"
#include "core/format.hpp"
#include "core/stopwatch.hpp"
#include "snapfit/summary.hpp"

namespace snapfit::cli {
namespace {

Dataset load_like(const Dataset& like, const DataFiles& files, LoadOptions load, std::string_view flag) {
  if (!load.targets_file.empty() && files.targets_file.empty()) {
    fail("{0} needs {0}-targets FILE, since the training rows have --targets", flag);
  }
  load.targets_file = files.targets_file;
  load.group.clear();
  return load_data_like(like, files.path, load);
}

}  // namespace

TrainingData::TrainingData(const Training& training) : options_(training.options) {
  const Stopwatch watch;
  if (training.test.path.empty() && !training.test.targets_file.empty()) fail("--test-targets needs --test DATA");
  if (training.validation.path.empty() && !training.validation.targets_file.empty()) {
    fail("--validation-targets needs --validation DATA");
  }
  if (!training.output.report.empty()) check_writable(training.output.report);

  LoadOptions load = completed(training.load, options_.runtime, training.output);
  loaded_ = load_data(training.data, load);
  if (!training.output.quiet) load.notify(brief_text(summarize(loaded_.train)));
  // With --input-shape, an array may have been read from a table.
  if (rows().columns.empty() && load.input_shape.empty()) {
    constexpr std::string_view kReason = "the rows are an array, with no named columns";
    if (!load.ignore.empty()) training.output.mention_idle("--ignore", kReason);
    if (!load.categorical.empty()) training.output.mention_idle("--categorical", kReason);
    if (!load.numeric.empty()) training.output.mention_idle("--numeric", kReason);
  }
  if (!training.validation.path.empty()) {
    options_.validation_data = &validation_.emplace(load_like(rows(), training.validation, load, "--validation"));
  }
  load.weight.clear();
  if (!training.test.path.empty()) loaded_.test = load_like(rows(), training.test, load, "--test");
  if (loaded_.test) options_.test = &*loaded_.test;

  options_.keep_held_out = !training.output.report.empty() && !loaded_.test;
  options_.notify = training.output.notices();
  options_.explain = training.output.details();
  load_seconds_ = watch.seconds();
}

void TrainingData::save_report(Report report, const Model* model, const std::string& path) const {
  const Stopwatch watch;
  report.load_seconds = load_seconds_;
  const HeldOut* held_out = nullptr;
  const auto use = [&](const Dataset& data, const HeldOut* made, std::string name, std::string note) {
    report.rows = &data;
    held_out = made;
    report.rows_name = std::move(name);
    report.rows_note = std::move(note);
  };
  const TrainResult* training = report.training;
  const std::optional<HeldOut>& validated = training != nullptr ? training->held_out : report.sweep->held_out;
  const std::string chose =
      formatted("which also chose the {}{}",
                training == nullptr     ? "best member"
                : training->mix.empty() ? "epoch"
                                        : "epochs and the mix",
                model != nullptr && model->summary().calibrated ? " and calibrated the quantiles" : "");
  if (loaded_.test) {
    use(*loaded_.test, nullptr, "test rows", "");
  } else if (training != nullptr && training->cross_validation) {
    use(rows(), &training->cross_validation->held_out.value(), "out-of-fold rows", "of all folds together");
  } else if (validation_) {
    use(*validation_, nullptr, "validation rows", chose);
  } else if (validated) {
    use(rows(), &*validated, "validation rows", chose + "; each is predicted by the members that did not train on it");
  } else {
    use(rows(), nullptr, "training rows", "which the model has learned from");
  }
  Evaluation evaluation;
  if (model != nullptr) {
    const Runtime runtime = {.device = options_.runtime.device,
                             .threads = options_.runtime.threads,
                             .gpu = options_.runtime.gpu,
                             .keep_gpu = options_.runtime.keep_gpu,
                             .on_fallback = options_.notify};
    evaluation = held_out != nullptr
                     ? evaluate_held_out(*model, *report.rows, *held_out)
                     : evaluate(*model, *report.rows, {.predict = {.runtime = runtime}, .keep_probabilities = false});
    report.evaluation = &evaluation;
    report.evaluate_seconds = watch.seconds();
  }
  write_atomically(path, to_html(report));
}

std::vector<std::string> inputs_of(const Training& training) {
  return {training.data,      training.load.targets_file, training.validation.path, training.validation.targets_file,
          training.test.path, training.test.targets_file};
}

LoadOptions completed(LoadOptions load, const Runtime& runtime, const Output& output) {
  load.threads = runtime.threads;
  load.notify = output.notices();
  return load;
}

}  // namespace snapfit::cli
