#include "snapfit/formulas.hpp"

#include <numbers>
#include <set>

#include "core/format.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/missing.hpp"
#include "data/encoding/output_scaling.hpp"
#include "model/image_views.hpp"
#include "store/export/probability.hpp"
#include "trained/model_parts.hpp"

namespace snapfit {
namespace {

/// Nothing unless each category is a number of its own.
std::optional<std::vector<double>> numbers_of(const std::vector<std::string>& levels) {
  std::vector<double> numbers;
  for (const std::string& level : levels) {
    const std::optional<double> number = level_value(level);
    if (!number || is_zero_padded(level) || is_long_code(level)) return {};
    numbers.push_back(*number);
  }
  if (std::set(numbers.begin(), numbers.end()).size() < numbers.size()) return {};
  return numbers;
}

std::vector<ColumnFormula> column_formulas(const Encoding& encoding) {
  const MissingValues missing(encoding.overrides.missing);
  std::vector<ColumnFormula> columns;
  std::vector<std::string> texts;
  for (const Feature& feature : encoding.features) {
    ColumnFormula& column = columns.emplace_back(ColumnFormula{.name = feature.name});
    column.categorical = feature.kind == ColumnKind::category;
    if (!feature.boolean) column.missing = missing.values_for(column.categorical ? ColumnKind::number : feature.kind);
    if (!column.categorical) {
      column.fill = feature.fill;
    } else if (std::optional<std::vector<double>> numbers = numbers_of(feature.levels)) {
      column.categories = std::move(*numbers);
    } else {
      texts.push_back(feature.name);
    }
  }
  if (!texts.empty()) {
    fail(
        "a tensor cannot hold text, but the model reads categories of text from {}: train on codes that are numbers "
        "and name them in {}, or export to ONNX",
        some_of(texts), "categorical"_option);
  }
  return columns;
}

void add_number(const Feature& feature, int column, std::vector<InputFormula>& inputs) {
  const double softness = feature.soft_clip > 0 ? 1 / (feature.soft_clip * feature.soft_clip) : 0;
  inputs.push_back({InputKind::scaled, column, feature.center, feature.scale, softness, feature.gain});
  const std::vector<double>& edges = feature.edges;
  for (std::size_t i = 1; i < edges.size(); ++i) {
    inputs.push_back(
        {InputKind::bin, column, edges[i - 1], edges[i], i + 1 == edges.size() ? 1. : 0., feature.bin_gain});
  }
  for (const double period : feature.periods) {
    for (const double phase : {0., std::numbers::pi / 2}) inputs.push_back({InputKind::wave, column, period, phase});
  }
}

void add_statistic(const CategoryStatistic& statistic, const std::vector<Feature>& features, Formulas& formulas) {
  const std::vector<float> table = statistic.input_table();
  const int last = statistic.features.back();
  for (int input = 0; input < CategoryStatistic::kWidth; ++input) {
    formulas.inputs.push_back({InputKind::lookup, statistic.features.front(),
                               static_cast<double>(formulas.lookups.size()), static_cast<double>(last),
                               statistic.features.size() > 1 ? features[last].codes() : 0.});
    Lookup& lookup = formulas.lookups.emplace_back(Lookup{{statistic.keys.begin(), statistic.keys.end()}});
    for (std::size_t i = input; i < table.size(); i += CategoryStatistic::kWidth) lookup.values.push_back(table[i]);
  }
}

void add_inputs(const Encoding& encoding, Formulas& formulas) {
  std::vector<InputFormula>& inputs = formulas.inputs;
  std::vector<InputFormula> codes;
  for (int column = 0; column < std::ssize(encoding.features); ++column) {
    const Feature& feature = encoding.features[column];
    if (feature.embedded()) {
      codes.push_back({InputKind::scaled, column});
      continue;
    }
    if (feature.kind != ColumnKind::category) add_number(feature, column, inputs);
    for (int code = 1; code <= std::ssize(feature.levels); ++code) {
      inputs.push_back(
          {.kind = InputKind::equals, .column = column, .a = static_cast<double>(code), .gain = feature.gain});
    }
    if (feature.marks_gaps) inputs.push_back({InputKind::gap, column});
    if (!feature.has_code()) continue;
    codes.push_back({InputKind::rank, column, static_cast<double>(formulas.lookups.size())});
    formulas.lookups.push_back({{feature.edges.begin(), feature.edges.end() - 1}});
  }
  for (const CategoryStatistic& statistic : encoding.statistics) add_statistic(statistic, encoding.features, formulas);
  inputs.insert(inputs.end(), codes.begin(), codes.end());
}

Division division_of(const Encoding& encoding) {
  if (encoding.source != Source::pixels) return Division::none;
  if (!encoding.pixels) return encoding.large_pixels ? Division::typed : Division::bytes;
  if (encoding.pixels->scale == PixelScale::other) return Division::none;
  return encoding.pixels->scale == PixelScale::bytes ? Division::all : Division::bytes;
}

OutputKind output_kind(const Encoding& encoding) {
  if (encoding.task == Task::regression) return OutputKind::scaled;
  if (encoding.loss == Loss::cross_entropy) return OutputKind::softmax;
  return encoding.loss == Loss::binary_cross_entropy ? OutputKind::sigmoid : OutputKind::clipped;
}

}  // namespace

Formulas formulas_of(const Model& model) {
  const Encoding& encoding = model.parts().encoding;
  Formulas formulas{.columns = column_formulas(encoding),
                    .largest_input = kLargestInput,
                    .division = division_of(encoding),
                    .channels_last = encoding.pixels && encoding.pixels->channels_last,
                    .input = input_shape(encoding),
                    .output = output_kind(encoding),
                    .least_probability = least_probability(),
                    .most_probability = most_probability()};
  add_inputs(encoding, formulas);
  std::vector<Layer> used = model.network().layers();
  const bool ends_in_link =
      used.back() == layers::softmax() || (used.back() == layers::sigmoid() && formulas.output == OutputKind::sigmoid);
  if (ends_in_link) used.pop_back();
  formulas.network = Network(std::move(used));
  for (int i = 0; encoding.task == Task::regression && i < encoding.outputs; ++i) {
    const auto [is_logarithm, center, scale, rate] = output_scaling(encoding, i);
    formulas.centers.push_back(center);
    formulas.scales.push_back(scale);
    formulas.rates.push_back(is_logarithm ? rate : 0);
  }
  for (const Channel& channel : encoding.channels) {
    formulas.channel_centers.push_back(channel.center);
    formulas.channel_scales.push_back(channel.scale);
  }
  formulas.views = views_of(encoding.tta, model.parts().graph.input);
  if (encoding.offset) formulas.offset = {*encoding.offset, encoding.features[*encoding.offset].center};
  return formulas;
}

}  // namespace snapfit
