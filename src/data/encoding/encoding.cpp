#include "data/encoding/encoding.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/score.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/output_scaling.hpp"

namespace snapfit {
namespace {

double yes_probability(Loss loss, float output) {
  if (loss != Loss::binary_cross_entropy) return output_probability(loss, output);
  return 1 / (1 + std::exp(-static_cast<double>(output)));
}

void decode_classes(Loss loss, std::span<const float> outputs, std::span<double> values) {
  if (outputs.size() == 1) {
    values[1] = yes_probability(loss, outputs[0]);
    values[0] = 1 - values[1];
    return;
  }
  const double top = std::ranges::max(outputs);
  double total = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    total += values[i] = loss == Loss::cross_entropy ? std::exp(outputs[i] - top) : yes_probability(loss, outputs[i]);
  }
  for (double& value : values) value /= total;
}

void decode_values(const Encoding& encoding, std::span<const float> outputs, std::span<double> values) {
  for (std::size_t i = 0; i < outputs.size(); ++i) values[i] = output_scaling(encoding, i).value_of(outputs[i]);
}

}  // namespace

int Feature::width() const {
  if (embedded()) return 0;
  const std::size_t bins = edges.empty() ? 0 : edges.size() - 1;
  const std::size_t values = kind == ColumnKind::category ? levels.size() : 1 + bins + 2 * periods.size();
  return static_cast<int>(values) + (marks_gaps ? 1 : 0);
}

int Feature::codes() const { return static_cast<int>(kind == ColumnKind::category ? levels.size() + 1 : edges.size()); }

std::array<float, 2> CategoryStatistic::inputs_for(double sum, double count) const {
  const double mean = sum / (count + 2) / mean_scale;
  return {static_cast<float>(mean / std::hypot(1, mean / 3)),
          static_cast<float>((std::log1p(count) - count_center) / count_scale)};
}

std::array<float, 2> CategoryStatistic::inputs_at(std::int64_t key) const {
  const auto place = std::ranges::lower_bound(keys, key) - keys.begin();
  return place < std::ssize(keys) && keys[place] == key ? inputs_for(sums[place], counts[place]) : inputs_for(0, 0);
}

std::vector<float> CategoryStatistic::input_table() const {
  std::vector<float> table;
  std::ranges::copy(inputs_for(0, 0), std::back_inserter(table));
  for (std::size_t i = 0; i < keys.size(); ++i)
    std::ranges::copy(inputs_for(sums[i], counts[i]), std::back_inserter(table));
  return table;
}

Shape input_shape(const Encoding& encoding) {
  if (encoding.source == Source::pixels) return encoding.pixel_shape;
  int width = 0;
  for (const Feature& feature : encoding.features) width += feature.width() + (feature.has_code() ? 1 : 0);
  return {width + CategoryStatistic::kWidth * static_cast<int>(encoding.statistics.size())};
}

Network with_embeddings(const Network& network, const Encoding& encoding) {
  std::vector<Embedding> embeddings;
  for (const Feature& feature : encoding.features) {
    if (feature.has_code()) embeddings.push_back({feature.codes(), feature.embedding_size});
  }
  if (embeddings.empty() || (!network.empty() && network.layers().front().kind == LayerKind::embed)) return network;
  std::vector<Layer> all = network.layers();
  all.insert(all.begin(), layers::embed(std::move(embeddings)));
  return Network(std::move(all));
}

std::optional<float> argument_for(Loss loss, std::optional<float> given) {
  const LossTraits traits = traits_of(loss);
  const auto [name, usual, above, below] = traits.argument;
  if (name == nullptr) {
    if (given) fail("{} {} takes no argument", "loss"_option, traits.name);
    return {};
  }
  const float value = given.value_or(usual);
  const bool valid = value > above && value < below;
  if (!valid)
    fail("{} {}: {} must be above {} and below {}, not {}", "loss"_option, traits.name, name, above, below, value);
  return value;
}

Objective objective_of(const Encoding& encoding) {
  Objective objective{.loss = encoding.loss, .task = encoding.task, .outputs = encoding.outputs};
  const bool has_index = encoding.task == Task::classification && !encoding.soft_labels;
  objective.targets = has_index ? 1 : static_cast<int>(encoding.targets.size());
  objective.argument = encoding.loss_argument.value_or(0);
  objective.quantile_count = std::max(1, static_cast<int>(encoding.quantiles.size()));
  std::ranges::copy(encoding.quantiles, objective.quantiles);
  return objective;
}

std::vector<std::string> class_names(const Encoding& encoding) {
  if (encoding.task == Task::regression) return {};
  if (encoding.task == Task::classification && encoding.targets.size() == 1) return encoding.targets.front().classes;
  return names_of(encoding.targets);
}

std::vector<std::string> prediction_names(const Encoding& encoding) {
  if (encoding.task != Task::regression) return class_names(encoding);
  std::vector<std::string> names;
  for (const Target& target : encoding.targets) {
    if (encoding.quantiles.empty()) names.push_back(target.name);
    for (const float quantile : encoding.quantiles) names.push_back(formatted("{}_q{}", target.name, quantile));
  }
  if (encoding.loss == Loss::gaussian) {
    for (const Target& target : encoding.targets) names.push_back(target.name + "_deviation");
  }
  return names;
}

void decode_outputs(const Encoding& encoding, std::span<const float> outputs, std::span<double> values) {
  switch (encoding.task) {
    case Task::classification: return decode_classes(encoding.loss, outputs, values);
    case Task::regression: return decode_values(encoding, outputs, values);
    case Task::multilabel:
      std::ranges::transform(outputs, values.begin(), [&](float z) { return yes_probability(encoding.loss, z); });
  }
}

}  // namespace snapfit
