#include "snapfit/evaluate.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "data/encoding/encode.hpp"
#include "train/importance.hpp"
#include "train/inference.hpp"
#include "train/problem.hpp"
#include "train/running_moments.hpp"

namespace snapfit {
namespace {

constexpr std::size_t kMostConfusedClasses = 1024;

/// One row, as one class or label sees it.
struct Vote {
  double probability;
  float weight;
  bool is_actual;
  bool is_predicted;
};

std::optional<double> ratio(double part, double whole) {
  return whole > 0 ? std::optional(part / whole) : std::nullopt;
}

/// The chance that a row of the class ranks above another row, with a tie counting half.
std::optional<double> area_under_curve(std::vector<Vote>& votes) {
  std::ranges::sort(votes, {}, &Vote::probability);
  double positives = 0;
  double negatives = 0;
  double area = 0;
  for (auto tie = votes.begin(); tie != votes.end();) {
    const double probability = tie->probability;
    double positive = 0;
    double negative = 0;
    for (; tie != votes.end() && tie->probability == probability; ++tie) {
      (tie->is_actual ? positive : negative) += tie->weight;
    }
    area += positive * (negatives + negative / 2);
    positives += positive;
    negatives += negative;
  }
  return ratio(area, positives * negatives);
}

ClassScore score_class(const std::string& name, std::vector<Vote> votes) {
  ClassScore score{.name = name};
  double actual = 0;
  double predicted = 0;
  double both = 0;
  for (const Vote& vote : votes) {
    score.rows += vote.is_actual && vote.weight > 0 ? 1 : 0;
    actual += vote.is_actual ? vote.weight : 0;
    predicted += vote.is_predicted ? vote.weight : 0;
    both += vote.is_actual && vote.is_predicted ? vote.weight : 0;
  }
  score.precision = ratio(both, predicted);
  score.recall = ratio(both, actual);
  score.auc = area_under_curve(votes);
  return score;
}

void score_classes(Task task, const Samples& samples, Evaluation& evaluation) {
  const Predictions& predictions = evaluation.predictions;
  const std::size_t width = predictions.names.size();
  std::vector<Vote> votes(samples.rows);
  RunningMoments auc;
  for (std::size_t i = 0; i < width; ++i) {
    for (std::size_t row = 0; row < samples.rows; ++row) {
      const double probability = predictions.values[row * width + i];
      const auto index = static_cast<double>(i);
      const bool one_class = task == Task::classification;
      votes[row] = {probability, samples.weight(row),
                    one_class ? evaluation.actual[row] == index : evaluation.actual[row * width + i] > 0.5,
                    one_class ? evaluation.predicted[row] == index : probability > 0.5};
    }
    const ClassScore& score = evaluation.classes.emplace_back(score_class(predictions.names[i], votes));
    if (!score.auc) continue;
    auc.add(*score.auc);
    evaluation.metrics["auc"] = auc.mean();
  }
}

void count_confusion(const Samples& samples, Evaluation& evaluation) {
  const std::size_t classes = evaluation.classes.size();
  if (classes > kMostConfusedClasses) return;
  evaluation.confusion.assign(classes, std::vector<std::size_t>(classes));
  for (std::size_t row = 0; row < samples.rows; ++row) {
    if (samples.weight(row) == 0) continue;
    ++evaluation.confusion[static_cast<std::size_t>(evaluation.actual[row])][evaluation.predictions.classes[row]];
  }
}

void compare_rows(const Encoding& encoding, const Samples& samples, Evaluation& evaluation) {
  const Objective objective = objective_of(encoding);
  const Predictions& predictions = evaluation.predictions;
  const std::vector<float> no_scales(objective.targets);
  const std::size_t width = predictions.names.size();
  const int central = central_quantile(objective);
  for_each_row_outputs(encoding, predictions.values, [&](std::size_t row, std::span<const float> outputs) {
    const float* target = samples.target(row, objective.targets);
    double squares = 0;
    for (int i = 0; i < objective.targets; ++i) {
      const Target& scaling = encoding.targets[i];
      evaluation.actual.push_back(scaling.center + scaling.scale * target[i]);
      evaluation.predicted.push_back(encoding.task == Task::classification
                                         ? predictions.classes[row]
                                         : predictions.values[row * width + i * objective.quantile_count + central]);
      squares += std::pow(evaluation.predicted.back() - evaluation.actual.back(), 2);
    }
    const auto output = [&](int i) { return outputs[i]; };
    const double error = encoding.task == Task::regression
                             ? squares / objective.targets
                             : score_row(objective, output, target, 1, no_scales.data()).log_loss;
    evaluation.errors.push_back(samples.weight(row) > 0 ? error : 0);
  });
}

}  // namespace

Evaluation evaluate(const Model& model, const Dataset& data, const EvaluateOptions& options) {
  const ModelParts& parts = model.parts();
  const Encoding& encoding = parts.encoding;
  const Runtime& runtime = options.predict.runtime;
  check_labelled(data, "evaluation");
  const Samples samples = encode(encoding, data, {.threads = runtime.threads, .notify = options.predict.notify});

  Evaluation evaluation;
  Predictions& predictions = evaluation.predictions;
  predictions = predict_samples(parts, *predictor_for(parts, samples.rows, runtime), samples, options.predict.spread);
  const auto bad = std::ranges::find_if(predictions.values, [](double value) { return std::isnan(value); });
  if (bad != predictions.values.end()) {
    const std::size_t row = (bad - predictions.values.begin()) / prediction_width(encoding);
    fail("the prediction for row {} is NaN: its features are too large for the model", row + 1);
  }
  label_predictions(encoding, predictions);
  evaluation.metrics = measure_values(encoding, samples, predictions.values);
  compare_rows(encoding, samples, evaluation);
  if (encoding.task != Task::regression) score_classes(encoding.task, samples, evaluation);
  if (encoding.task == Task::classification) count_confusion(samples, evaluation);
  if (options.importance) evaluation.importance = permutation_importance(parts, samples, evaluation.metrics, options);
  return evaluation;
}

}  // namespace snapfit
