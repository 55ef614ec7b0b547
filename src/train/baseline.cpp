#include "train/baseline.hpp"

#include <algorithm>

#include "train/class_scores.hpp"
#include "train/error_sizes.hpp"
#include "train/inference.hpp"
#include "train/metrics.hpp"
#include "train/running_moments.hpp"
#include "train/scores.hpp"
#include "train/weighted_quantile.hpp"

namespace snapfit {
namespace {

/// Calls `visit(row, weight)` for the rows that count.
template <class Visit>
void for_weighted_rows(const Samples& rows, const RowSubset& subset, std::span<const float> weights, Visit visit) {
  for (u32 i = 0, end = count_rows(subset, rows); i < end; ++i) {
    const u32 row = subset ? (*subset)[i] : i;
    const double weight = weights.empty() ? 1 : weights[row];
    if (weight > 0) visit(row, weight);
  }
}

std::vector<double> class_shares(const Encoding& encoding, const Samples& rows, const RowSubset& subset,
                                 std::span<const float> weights) {
  const int targets = objective_of(encoding).targets;
  std::vector<double> shares(prediction_width(encoding));
  double total = 0;
  for_weighted_rows(rows, subset, weights, [&](u32 row, double weight) {
    const float* target = rows.target(row, targets);
    total += weight;
    if (targets == std::ssize(shares)) {
      for (int i = 0; i < targets; ++i) shares[i] += weight * target[i];
    } else {
      shares[static_cast<std::size_t>(*target)] += weight;
    }
  });
  for (double& share : shares) share = total > 0 ? share / total : 0;
  return shares;
}

std::span<const float> weights_of(const Samples& rows) { return {rows.weights.get(), rows.weights ? rows.rows : 0}; }

/// A constant ranks no row above another, and its precision is the class's share.
void add_chance_ranking(const Encoding& encoding, const Samples& rows, Metrics& metrics) {
  const Encoding plain{.task = encoding.task, .targets = encoding.targets, .outputs = encoding.outputs};
  std::vector<ClassScore> classes;
  for (const double share : class_shares(plain, with_plain_labels(encoding, rows), nullptr, weights_of(rows))) {
    classes.push_back(share > 0 && share < 1 ? ClassScore{.auc = 0.5, .average_precision = share} : ClassScore{});
  }
  add_ranking_metrics(encoding.task, classes, metrics);
}

/// A constant scores the same on all rows of a class, so one row with their weight stands for them.
EncodedRows one_row_a_class(const Encoding& encoding, const EncodedRows& rows) {
  if (encoding.task != Task::classification || encoding.soft_labels) return rows;
  std::vector<double> totals(prediction_width(encoding));
  for (std::size_t row = 0; row < rows.rows; ++row)
    totals[static_cast<std::size_t>(*rows.target(row, 1))] += rows.weight(row);
  std::vector<float> classes;
  std::vector<float> weights;
  for (std::size_t i = 0; i < totals.size(); ++i) {
    if (totals[i] == 0) continue;
    classes.push_back(static_cast<float>(i));
    weights.push_back(static_cast<float>(totals[i]));
  }
  return {{.rows = classes.size(), .targets = share(std::move(classes)), .weights = share(std::move(weights))}};
}

std::string name_of_baseline(const Encoding& encoding, bool from_training) {
  if (encoding.task != Task::regression) {
    return std::string(encoding.task == Task::multilabel ? "each label's commoner value" : "the commonest class") +
           (from_training ? "" : " of these rows");
  }
  const std::string what = encoding.loss == Loss::quantile ? "quantiles" : encoding.offset ? "mean rate" : "mean";
  return (from_training ? "the training " : "these rows' ") + what;
}

}  // namespace

std::vector<double> fit_baseline(const Encoding& encoding, const EncodedRows& rows, const RowSubset& subset,
                                 std::span<const float> weights) {
  if (encoding.task != Task::regression) return class_shares(encoding, rows, subset, weights);
  const int count = objective_of(encoding).targets;
  std::vector<double> baseline;
  std::vector<double> deviations;
  for (int i = 0; i < count; ++i) {
    const Target& target = encoding.targets[i];
    RunningMoments moments;
    RunningMoments exposure;
    std::vector<WeightedValue> values;
    for_weighted_rows(rows, subset, weights, [&](u32 row, double weight) {
      moments.add(rows.target(row, count)[i], weight);
      exposure.add(rows.exposure(row), weight);
      if (!encoding.quantiles.empty()) values.push_back({rows.target(row, count)[i], weight});
    });
    const double mean = encoding.offset ? moments.mean() / exposure.mean() : moments.mean();
    if (encoding.quantiles.empty()) baseline.push_back(target.center + target.scale * mean);
    for (const float level : encoding.quantiles)
      baseline.push_back(target.center + target.scale * (values.empty() ? 0 : weighted_quantile(values, level)));
    constexpr double kLeastDeviation = 1e-6;
    if (encoding.loss == Loss::gaussian)
      deviations.push_back(target.scale * std::max(moments.deviation(), kLeastDeviation));
  }
  baseline.insert(baseline.end(), deviations.begin(), deviations.end());
  return baseline;
}

ScoreBasis basis_of(const Encoding& encoding, const EncodedRows& all, std::span<const double> baseline) {
  ScoreBasis basis{.baseline_name = name_of_baseline(encoding, !baseline.empty())};
  const std::vector<double> own =
      baseline.empty() ? fit_baseline(encoding, all, nullptr, weights_of(all)) : std::vector<double>();
  if (baseline.empty()) baseline = own;
  for_weighted_rows(all, nullptr, weights_of(all), [&](u32, double) { ++basis.rows; });

  const EncodedRows rows = one_row_a_class(encoding, all);
  constexpr std::size_t kBlockValues = 1 << 16;
  const std::size_t block = kBlockValues / baseline.size() + 1;
  Score score;
  QuantileCounts counts(encoding);
  ErrorSizes errors(encoding);
  std::vector<double> values;
  for (std::size_t first = 0; first < rows.rows; first += block) {
    values.clear();
    for (std::size_t row = first; row < std::min(first + block, rows.rows); ++row)
      values.insert(values.end(), baseline.begin(), baseline.end());
    apply_exposures(encoding, rows, first, values);
    score = score_values(encoding, rows, values, first, score);
    counts.add(rows, first, values);
    errors.add(rows, first, values);
  }
  basis.baseline = metrics_of(encoding, rows, score);
  counts.add_coverage(basis.baseline);
  errors.add_to(basis.baseline);
  if (encoding.task != Task::regression) add_chance_ranking(encoding, rows, basis.baseline);
  return basis;
}

ScoreBasis joined_basis(std::span<const ScoreBasis> parts, const Metrics& scores) {
  ScoreBasis joined{.baseline_name = parts.front().baseline_name};
  std::vector<Metrics> all;
  for (const ScoreBasis& part : parts) {
    joined.rows += part.rows;
    all.push_back(part.baseline);
  }
  joined.baseline = spread_of(all).mean;
  std::erase_if(joined.baseline, [&](const auto& named) { return !scores.contains(named.first); });
  return joined;
}

}  // namespace snapfit
