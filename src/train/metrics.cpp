#include "train/metrics.hpp"

#include <cmath>

#include "train/moments.hpp"

namespace snapfit {
namespace {

/// These fit more than a central value, so errors alone do not say how well.
bool fits_distribution(Loss loss) { return loss == Loss::quantile || loss == Loss::poisson || loss == Loss::gaussian; }

}  // namespace

double target_variance(const Objective& objective, const Samples& samples, const RowSubset& rows,
                       std::span<const float> target_scales) {
  if (objective.task != Task::regression) return 0;
  std::vector<Moments> targets(objective.targets);
  for (u32 i = 0, count = count_rows(rows, samples); i < count; ++i) {
    const u32 row = rows ? (*rows)[i] : i;
    for (int j = 0; j < objective.targets; ++j) {
      targets[j].add(double{samples.target(row, objective.targets)[j]} * target_scales[j], samples.weight(row));
    }
  }
  double total = 0;
  for (const Moments& target : targets) total += target.variance();
  return total / objective.targets;
}

Metrics metrics_of(const Objective& objective, const Score& score, double variance) {
  if (objective.task != Task::regression) {
    return {{"accuracy", score.correct / score.weight}, {"log_loss", score.log_loss / score.weight}};
  }
  const double squared = score.squared_error / score.weight;
  Metrics metrics = {{"rmse", std::sqrt(squared)},
                     {"mae", score.absolute_error / score.weight},
                     {"r2", variance > 0 ? 1 - squared / variance : static_cast<double>(squared == 0)}};
  if (fits_distribution(objective.loss)) metrics["loss"] = score.loss / score.weight;
  return metrics;
}

std::string_view deciding_metric(const Objective& objective) {
  if (objective.task != Task::regression) return "log_loss";
  if (fits_distribution(objective.loss)) return "loss";
  return objective.loss == Loss::mae ? "mae" : "rmse";
}

MetricsSpread spread_of(std::span<const Metrics> all) {
  MetricsSpread spread;
  for (const auto& [name, first] : all.front()) {
    Moments moments;
    for (const Metrics& metrics : all) moments.add(metrics.at(name));
    spread.mean[name] = moments.mean();
    spread.deviation[name] = moments.deviation();
  }
  return spread;
}

}  // namespace snapfit
