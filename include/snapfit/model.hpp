// A trained network with everything needed to use it: encoding, class names and weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "snapfit/dataset.hpp"
#include "snapfit/load.hpp"
#include "snapfit/runtime.hpp"

namespace snapfit {

struct ModelParts;

/// `accuracy` and `log_loss` for classes; `rmse`, `mae` and `r2` for regression, with `loss` as well if
/// that is quantile, Poisson or Gaussian, and `coverage` between the outermost of several quantiles. Two classes also
/// get `auc` and `average_precision`, where the rows have both; `Model::evaluate` adds those for any classes.
/// Regression's scores on test rows, and those of `evaluate`, also have `max_error` and `relative_error`.
using Metrics = std::map<std::string, double>;

/// What it takes to judge some `Metrics`.
struct ScoreBasis {
  std::size_t rows = 0;  ///< Those that were scored.
  Metrics baseline{};    ///< The scores, on the same rows, of a prediction that ignores the features.
  /// That prediction, such as "the training mean" or "the commonest class".
  std::string baseline_name{};
};

struct Predictions {
  std::size_t rows = 0;
  /// What each of a row's `values` is: a class, a label, a target, or a target's quantile.
  std::vector<std::string> names;
  /// Row after row: probabilities, or values in the targets' own units.
  std::vector<double> values;
  /// The members' standard deviation round each of `values`, if it was asked for.
  std::vector<double> spread;
  /// For classification, each row's likeliest class as an index into `names`.
  std::vector<int> classes;
  EngineInfo engine;
};

struct PredictOptions {
  /// Automatic precision means fp32 here, and an automatic device the CPU unless the work is large.
  Runtime runtime;
  bool spread = false;
  Notify notify;
};

struct LayerSummary {
  std::string text;  ///< With the activation that follows it.
  Shape output;
  std::size_t parameters = 0;
};

struct ModelSummary {
  Shape input;  ///< What the first layer gets, after encoding.
  std::vector<LayerSummary> layers;
  std::size_t parameters = 0;  ///< The trained values of one member.
  Loss loss = Loss::mse;
  std::vector<float> quantiles;
  std::vector<std::string> features;  ///< The table columns that it reads. Empty for arrays.
  std::vector<std::string> targets;
  std::vector<std::string> outputs{};  ///< The `names` of its predictions.
  std::size_t values_per_row = 0;      ///< That it reads: its features, or its pixels.
  ValueType label_type = ValueType::unstated;
  Overrides overrides{};
  std::optional<float> loss_argument{};
  std::string target_transform{};  ///< "log", "log1p" or empty.
  std::string offset{};            ///< The one of `features` that is an offset, if any.
  bool calibrated = false;         ///< Whether its quantiles were calibrated on held-out rows.
};

/// How a model was last trained, in the names and texts of `set_option`. Its task and loss are in its summary.
struct TrainingRecord {
  /// Those that were given. "preset" is there unless the network was the caller's own.
  std::map<std::string, std::string> options{};
  std::map<std::string, std::string> settings{};  ///< The hyper-parameters that were in force.
  std::int64_t steps = 0;                         ///< Where its random streams stand, for a warm start.
  /// The best constant for each predicted value: the classes' shares of the training rows, or the targets' means,
  /// quantiles or deviations. Empty in a file that was saved without it.
  std::vector<double> baseline{};
};

/// Immutable and cheap to copy. Any number of threads may predict at once.
class Model {
 public:
  explicit Model(std::shared_ptr<const ModelParts> parts);

  static Model load(const std::string& path);
  static Model from_bytes(std::span<const char> bytes);
  /// Replaces `path` atomically.
  void save(const std::string& path) const;
  [[nodiscard]] std::string to_bytes() const;

  [[nodiscard]] Predictions predict(const Dataset& data, const PredictOptions& options = {}) const;
  /// The same, a few megabytes at a time, for more rows and classes than memory holds. `first` is a block's first row.
  void predict_in_blocks(const Dataset& data, const PredictOptions& options,
                         const std::function<void(std::size_t first, const Predictions& block)>& visit) const;
  [[nodiscard]] Metrics evaluate(const Dataset& data, const PredictOptions& options = {}) const;

  [[nodiscard]] const Network& network() const;
  [[nodiscard]] Task task() const;
  [[nodiscard]] const std::vector<std::string>& class_names() const;
  /// More than 1 for an ensemble.
  [[nodiscard]] std::size_t members() const;
  [[nodiscard]] ModelSummary summary() const;
  /// Empty for a file that was saved without one.
  [[nodiscard]] const std::optional<TrainingRecord>& training() const;

  /// For snapfit's own use.
  [[nodiscard]] const ModelParts& parts() const { return *parts_; }

 private:
  std::shared_ptr<const ModelParts> parts_;
};

/// Reads rows as `model` saw them in training: the same columns, kinds and image size.
/// A folder or a named set gives its test rows. Targets are read where they are present.
Dataset load_data_for(const Model& model, const std::string& source, const LoadOptions& options = {});

struct RowChunk {
  Dataset data;  ///< Features only.
  /// For each kept column, each row's cell as the file has it.
  std::vector<std::vector<std::string>> kept;
  std::vector<std::string> kept_names;  ///< As the file has them, however they were asked for.
};

/// Like `load_data_for`, for predicting: no row is dropped, and a table is read a few megabytes at a
/// time. `keep` names the table's columns to pass through.
void for_each_chunk(const Model& model, const std::string& source, const LoadOptions& options,
                    const std::vector<std::string>& keep, const std::function<void(const RowChunk&)>& visit);

}  // namespace snapfit
