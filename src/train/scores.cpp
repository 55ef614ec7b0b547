#include "train/scores.hpp"

#include <algorithm>
#include <cmath>

#include "train/baseline.hpp"
#include "train/class_scores.hpp"
#include "train/error_sizes.hpp"
#include "train/inference.hpp"

namespace snapfit {

void QuantileCounts::add(const Samples& rows, std::size_t first, std::span<const double> values) {
  const std::size_t levels = below_.size();
  const std::size_t targets = encoding_.targets.size();
  for (std::size_t i = 0; levels > 0 && i < values.size() / levels; ++i) {
    const Target& target = encoding_.targets[i % targets];
    const double actual = target.center + target.scale * rows.targets.get()[first * targets + i];
    const double weight = rows.weight(first + i / targets);
    const std::span quantiles = values.subspan(i * levels, levels);
    for (std::size_t level = 0; level < levels; ++level) below_[level] += actual <= quantiles[level] ? weight : 0;
    inside_ += actual >= quantiles.front() && actual <= quantiles.back() ? weight : 0;
    total_ += weight;
  }
}

void QuantileCounts::add_coverage(Metrics& metrics) const {
  if (below_.size() > 1) metrics["coverage"] = inside_ / total_;
}

std::vector<QuantileScore> QuantileCounts::scores() const {
  std::vector<QuantileScore> all(below_.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = {encoding_.quantiles[i], below_[i] / total_};
  return all;
}

Metrics ranking_metrics(const Encoding& encoding, const Samples& rows, Predictions& predictions) {
  if (std::ranges::any_of(predictions.values, [](double value) { return std::isnan(value); })) return {};
  label_predictions(encoding, predictions);
  const Samples labelled = with_plain_labels(encoding, rows);
  const std::size_t classes = predictions.names.size();
  ClassScorer scorer(encoding.task, labelled, classes, encoding.task == Task::classification && classes == 2 ? 1 : 0);
  scorer.count(0, predictions);
  scorer.rank(0, predictions);
  Metrics metrics;
  add_ranking_metrics(encoding.task, scorer.scores(predictions.names), metrics);
  return metrics;
}

Metrics score_predictions(const Encoding& encoding, const Samples& rows, Predictions& predictions, bool ranks) {
  Metrics metrics = metrics_of(encoding, rows, score_values(encoding, rows, predictions.values));
  QuantileCounts counts(encoding);
  counts.add(rows, 0, predictions.values);
  counts.add_coverage(metrics);
  if (ranks) metrics.merge(ranking_metrics(encoding, rows, predictions));
  return metrics;
}

Scored score_model(const ModelParts& model, const EncodedRows& rows, const Runtime& runtime, bool ranks) {
  const auto predictor = predictor_for(model, rows.rows, runtime);
  Metrics metrics;
  if (ranks || model.encoding.loss == Loss::quantile) {
    Predictions predictions = predict_samples(model, *predictor, rows);
    metrics = score_predictions(model.encoding, rows, predictions, ranks);
    add_error_sizes(model.encoding, rows, predictions.values, metrics);
  } else {
    metrics = measure(model, rows, forward_of(*predictor, rows));
  }
  const ScoreBasis basis = basis_of(model.encoding, rows, baseline_in(model));
  return {metrics, joined_basis({&basis, 1}, metrics)};
}

std::span<const double> baseline_in(const ModelParts& model) {
  return model.training ? model.training->baseline : std::span<const double>();
}

}  // namespace snapfit
