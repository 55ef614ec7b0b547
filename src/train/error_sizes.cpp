#include "train/error_sizes.hpp"

#include <algorithm>
#include <cmath>

#include "core/score.hpp"
#include "train/inference.hpp"

namespace snapfit {

ErrorSizes::ErrorSizes(const Encoding& encoding) : encoding_(encoding) {
  for (const Target& target : encoding.targets) unit_ = std::max({unit_, target.scale, std::abs(target.center)});
}

void ErrorSizes::add(const Samples& rows, std::size_t first, std::span<const double> values) {
  if (encoding_.task != Task::regression) return;
  const Objective objective = objective_of(encoding_);
  const MedianPlace median = place_of_median(objective.quantiles, objective.quantile_count);
  const std::size_t width = prediction_width(encoding_);
  for (std::size_t row = 0; row < values.size() / width; ++row) {
    const double weight = rows.weight(first + row);
    for (int i = 0; weight > 0 && i < objective.targets; ++i) {
      const Target& target = encoding_.targets[i];
      const double actual = target.center + target.scale * rows.target(first + row, objective.targets)[i];
      const double error =
          median.of([&](int level) { return values[row * width + i * objective.quantile_count + level]; }) - actual;
      if (std::isnan(error) || std::abs(error) > largest_) largest_ = std::abs(error);
      squared_errors_ += weight * (error / unit_) * (error / unit_);
      squared_targets_ += weight * (actual / unit_) * (actual / unit_);
    }
  }
}

void ErrorSizes::add_to(Metrics& metrics) const {
  if (encoding_.task != Task::regression) return;
  metrics["max_error"] = largest_;
  if (squared_targets_ > 0) metrics["relative_error"] = std::sqrt(squared_errors_ / squared_targets_);
}

void add_error_sizes(const Encoding& encoding, const Samples& rows, std::span<const double> values, Metrics& metrics) {
  ErrorSizes errors(encoding);
  errors.add(rows, 0, values);
  errors.add_to(metrics);
}

}  // namespace snapfit
