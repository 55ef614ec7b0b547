#include "snapfit/evaluate.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "data/encoding/encode.hpp"
#include "train/baseline.hpp"
#include "train/class_scores.hpp"
#include "train/error_sizes.hpp"
#include "train/held_out.hpp"
#include "train/importance.hpp"
#include "train/inference.hpp"
#include "train/problem.hpp"
#include "train/scores.hpp"

namespace snapfit {
namespace {

constexpr std::size_t kMostConfusedClasses = 1024;

void check_not_nan(const Samples& samples, std::size_t first, const Predictions& block) {
  const std::size_t width = block.names.size();
  for (std::size_t i = 0; i < block.values.size(); ++i) {
    if (std::isnan(block.values[i]) && samples.weight(first + i / width) > 0)
      fail("the prediction for row {} is NaN: its features are too large for the model", first + i / width + 1);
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

void compare_rows(const Encoding& encoding, const Samples& samples, std::size_t first, const Predictions& predictions,
                  Evaluation& evaluation) {
  const Objective objective = objective_of(encoding);
  const std::vector<float> no_scales(objective.targets);
  const std::size_t width = predictions.names.size();
  const MedianPlace median = place_of_median(objective.quantiles, objective.quantile_count);
  for_each_row_outputs(encoding, predictions.values, [&](std::size_t row, std::span<const float> outputs) {
    const float* target = samples.target(first + row, objective.targets);
    const bool has_class = encoding.task == Task::classification;
    if (has_class) {
      evaluation.confidence.push_back(predictions.values[row * width + predictions.classes[row]]);
      evaluation.actual.push_back(label_of(objective, target));
      evaluation.predicted.push_back(predictions.classes[row]);
    }
    double squares = 0;
    for (int i = 0; !has_class && i < objective.targets; ++i) {
      const Target& scaling = encoding.targets[i];
      evaluation.actual.push_back(scaling.center + scaling.scale * target[i]);
      const auto value = [&](int level) {
        return predictions.values[row * width + i * objective.quantile_count + level];
      };
      evaluation.predicted.push_back(median.of(value));
      squares += std::pow(evaluation.predicted.back() - evaluation.actual.back(), 2);
    }
    const auto output = [&](int i) { return outputs[i]; };
    const double error = encoding.task == Task::regression
                             ? squares / objective.targets
                             : score_row(objective, output, target, 1, no_scales.data()).log_loss;
    evaluation.errors.push_back(samples.weight(first + row) > 0 ? error : 0);
  });
}

/// Whether keeping every predicted value takes little more memory than the targets do.
bool has_few_values(const ModelParts& model, std::size_t rows) {
  return model.encoding.task != Task::classification || rows <= block_rows(model);
}

/// `each_block` gives all predictions, in order. It is called a second time if there are classes and their values are
/// not kept.
Evaluation evaluation_of(const ModelParts& model, const EncodedRows& samples, bool keeps_values,
                         const std::function<void(const BlockVisitor&)>& each_block) {
  const Encoding& encoding = model.encoding;
  const bool has_classes = encoding.task != Task::regression;
  Evaluation evaluation{.predictions = {.rows = samples.rows, .names = prediction_names(encoding)}};
  Predictions& all = evaluation.predictions;
  if (keeps_values) all.values.reserve(all.rows * all.names.size());
  const Samples labelled = with_plain_labels(encoding, samples);
  ClassScorer scorer(encoding.task, labelled, has_classes ? all.names.size() : 0);
  QuantileCounts quantiles(encoding);
  ErrorSizes errors(encoding);
  Score score;
  each_block([&](std::size_t first, Predictions& block) {
    label_predictions(encoding, block);
    check_not_nan(samples, first, block);
    score = score_values(encoding, samples, block.values, first, score);
    compare_rows(encoding, samples, first, block, evaluation);
    quantiles.add(samples, first, block.values);
    errors.add(samples, first, block.values);
    if (has_classes) scorer.count(first, block);
    all.classes.insert(all.classes.end(), block.classes.begin(), block.classes.end());
    if (!keeps_values) return;
    all.values.insert(all.values.end(), block.values.begin(), block.values.end());
    all.spread.insert(all.spread.end(), block.spread.begin(), block.spread.end());
  });
  evaluation.metrics = metrics_of(encoding, samples, score);
  quantiles.add_coverage(evaluation.metrics);
  errors.add_to(evaluation.metrics);
  evaluation.quantiles = quantiles.scores();
  if (has_classes) {
    const auto rank = [&](std::size_t first, const Predictions& block) { scorer.rank(first, block); };
    keeps_values ? rank(0, all) : each_block(rank);
    evaluation.classes = scorer.scores(all.names);
    add_ranking_metrics(encoding.task, evaluation.classes, evaluation.metrics);
  }
  if (encoding.task == Task::classification) count_confusion(samples, evaluation);
  if (samples.weights) evaluation.weights.assign(samples.weights.get(), samples.weights.get() + samples.rows);
  evaluation.basis = basis_of(encoding, samples, baseline_in(model));
  return evaluation;
}

}  // namespace

Evaluation evaluate(const Model& model, const Dataset& data, const EvaluateOptions& options) {
  const ModelParts& parts = model.parts();
  const Encoding& encoding = parts.encoding;
  const Runtime runtime = runtime_of(options.predict);
  check_labelled(data, "evaluation");
  const EncodedRows samples = encode(encoding, data, {.threads = runtime.threads, .notify = options.predict.notify});

  const auto predictor = predictor_for(parts, samples.rows, runtime);
  const bool keeps_values = options.keep_probabilities || has_few_values(parts, samples.rows);
  Evaluation evaluation = evaluation_of(parts, samples, keeps_values, [&](const BlockVisitor& visit) {
    for_each_block(parts, forward_of(*predictor, samples), samples, options.predict.spread, visit);
  });
  evaluation.predictions.engine = predictor->info();
  if (options.importance) evaluation.importance = permutation_importance(parts, samples, options);
  return evaluation;
}

Evaluation evaluate_held_out(const Model& model, const Dataset& data, const HeldOut& held_out) {
  const ModelParts& parts = model.parts();
  const HeldOutParts& held = held_out.parts();
  check_labelled(data, "evaluation");
  if (held.rows() != data.rows()) fail("the data has {} rows, but the training had {}", data.rows(), held.rows());
  if (prediction_names(held.encoding()) != prediction_names(parts.encoding))
    fail("the held-out predictions are of other classes or targets than the model's");
  EncodedRows samples = encode(parts.encoding, data);
  const std::vector<bool> is_predicted = held.predicted_rows();
  std::vector<float> weights(samples.rows);
  for (std::size_t row = 0; row < samples.rows; ++row) weights[row] = is_predicted[row] ? samples.weight(row) : 0;
  if (std::ranges::count(weights, 0) == std::ssize(weights)) fail("no row has both a prediction and a weight");
  samples.weights = share(std::move(weights));
  EngineInfo engine;
  Evaluation evaluation =
      evaluation_of(parts, samples, has_few_values(parts, samples.rows), [&](const BlockVisitor& visit) {
        held.for_each_block([&](std::size_t first, Predictions& block) {
          engine = block.engine;
          visit(first, block);
        });
      });
  evaluation.predictions.engine = engine;
  return evaluation;
}

}  // namespace snapfit
