// From sums over rows to the metrics that users see.
#pragma once

#include <span>
#include <string_view>

#include "core/score.hpp"
#include "engine/job.hpp"
#include "snapfit/model.hpp"

namespace snapfit {

/// The weighted variance of the targets in their own units, as a mean over targets: what `r2` is
/// measured against. It is 0 unless the task is regression.
double target_variance(const Objective& objective, const Samples& samples, const RowSubset& rows,
                       std::span<const float> target_scales);

Metrics metrics_of(const Objective& objective, const Score& score, double variance);

/// The metric, lower being better, that models with this objective are compared by.
std::string_view deciding_metric(const Objective& objective);

struct MetricsSpread {
  Metrics mean;
  Metrics deviation;
};

MetricsSpread spread_of(std::span<const Metrics> all);

}  // namespace snapfit
