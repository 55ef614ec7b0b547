// A network learns smooth effects first, and has begun to memorise noise before it reaches jagged
// ones, such as amounts of which only certain values matter. Trees have no such bias. So a number
// whose effect zigzags gets edges at its jumps, and larger inputs, which are learned sooner.
#include <algorithm>
#include <cmath>
#include <optional>

#include "core/parallel.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/feature_columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/statistics.hpp"
#include "data/encoding/steps.hpp"

namespace snapfit {
namespace {

constexpr int kMostSteps = 32;

double array_value(const Array& array, std::size_t index) {
  if (array.type == ElementType::f32) return static_cast<const float*>(array.data.get())[index];
  return static_cast<const double*>(array.data.get())[index];
}

void refine(const Steps& steps, Feature& feature) {
  // Seasons and daily peaks stay below the least stress. They are learned well as they are.
  constexpr double kLeastStress = 2;
  constexpr double kMostStress = 16;
  const double stress = std::min(1 + steps.zigzag / 3, kMostStress);
  if (stress < kLeastStress) return;
  std::vector<double>& edges = feature.edges;
  edges.insert(edges.end(), steps.edges.begin(), steps.edges.end());
  std::ranges::sort(edges);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  feature.bin_gain = stress / std::sqrt(edges.size() - 1);
}

}  // namespace

bool has_scalar_target(const Encoding& encoding) {
  return encoding.targets.size() == 1 && encoding.task != Task::multilabel && encoding.targets[0].classes.size() <= 2;
}

std::vector<double> standard_target(const Dataset& data, const Encoding& encoding, const std::vector<u32>& rows) {
  const Column& column = data.targets.front();
  std::vector<double> target;
  const auto gather = [&](const auto& values) {
    for (const u32 row : rows) target.push_back(values[row]);
  };
  if (encoding.task == Task::classification) {
    gather(class_indices(encoding, data));
  } else {
    gather(column.kind == ColumnKind::category ? as_numbers(column).numbers : column.numbers);
    if (const std::optional<LogScaling>& log = encoding.targets.front().log) {
      for (double& value : target) value = std::log(value + log->shift);
    }
  }
  for (const double limit : {3., HUGE_VAL}) {
    const auto [mean, deviation] = moments_of(target);
    for (double& value : target) value = deviation > 0 ? std::clamp((value - mean) / deviation, -limit, limit) : 0;
  }
  return target;
}

void follow_target(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows, Encoding& encoding) {
  if (!has_scalar_target(encoding)) return;
  std::vector<u32> sample = sample_of(rows.empty() ? data.rows() : rows.size());
  for (u32& row : sample) row = rows.empty() ? row : rows[row];
  const std::vector<double> target = standard_target(data, encoding, sample);
  std::vector<Feature>& features = encoding.features;
  const Array array = data.array.shape.empty() ? Array() : feature_array(encoding, data);
  std::optional<FeatureColumns> columns;
  if (array.shape.empty()) columns.emplace(encoding, data, Notify());
  parallel_for(features.size(), threads_for(sample.size() * features.size(), options.threads), [&](std::size_t i) {
    if (features[i].edges.empty()) return;
    std::vector<Observation> observations;
    for (std::size_t j = 0; j < sample.size(); ++j) {
      const double value =
          columns ? (*columns)[i].numbers[sample[j]] : array_value(array, sample[j] * features.size() + i);
      if (std::isfinite(value)) observations.push_back({value, target[j]});
    }
    const int most_steps = std::min(static_cast<int>(features[i].edges.size()) - 1, kMostSteps);
    refine(find_steps(std::move(observations), most_steps), features[i]);
  });
}

}  // namespace snapfit
