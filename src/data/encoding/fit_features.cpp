#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "core/parallel.hpp"
#include "data/encoding/category_statistics.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/missing.hpp"
#include "data/encoding/pixels.hpp"
#include "data/encoding/signals.hpp"
#include "data/encoding/statistics.hpp"
#include "data/encoding/transforms.hpp"
#include "data/labels.hpp"
#include "model/graph.hpp"

namespace snapfit {
namespace {

constexpr double kSoftClip = 3;
constexpr double kDaysInYear = 365.2425;
/// The widest input that the fused engine takes.
constexpr int kMostInputs = 4096;

/// A column's values on the chosen rows.
struct Values {
  std::vector<double> finite;
  bool has_gaps = false;

  void add(double value) {
    if (std::isfinite(value)) return finite.push_back(value);
    has_gaps = true;
  }
};

std::vector<double> sorted_sample(const std::vector<double>& values) {
  std::vector<double> sample;
  for (const u32 i : sample_of(values.size())) sample.push_back(values[i]);
  std::ranges::sort(sample);
  return sample;
}

/// The cycles that the dates cover and resolve. Each whole fraction of a cycle sharpens its shape.
std::vector<double> date_periods(const std::vector<double>& days) {
  const auto [first, last] = std::ranges::minmax(days);
  std::vector<double> periods;
  if (last - first > kDaysInYear / 2) periods = {kDaysInYear, kDaysInYear / 2, kDaysInYear / 12};
  if (last - first > 7) periods.insert(periods.end(), {7, 7. / 2, 7. / 3});
  if (std::ranges::any_of(days, [](double day) { return day != std::floor(day); })) {
    periods.insert(periods.end(), {1, 1. / 2, 1. / 3});
  }
  return periods;
}

/// Dates that are all Mondays leave the weekly cycle untrained, and a Tuesday would then get a random answer.
bool moves_round(const std::vector<double>& days, double period) {
  constexpr double kRounding = 1e-6;
  return std::ranges::any_of(
      days, [&](double day) { return std::abs(std::remainder(day - days.front(), period)) > kRounding; });
}

void fit_number(const Values& values, const FeatureStyle& style, int version, Feature& feature) {
  feature.marks_gaps = values.has_gaps && (version == 1 || !values.finite.empty());
  if (values.finite.empty()) {
    feature.gain = 0;  // A later value would meet weights that were never trained.
    return;
  }
  const Moments moments = moments_of(values.finite);
  const auto [least, most] = std::ranges::minmax(values.finite);
  if (version > 1) feature.range = {least, most};
  if (least == most) feature.gain = 0;
  feature.fill = feature.center = moments.mean;
  feature.scale = moments.deviation > 0 ? moments.deviation : std::max(1., std::abs(moments.mean));
  if (feature.kind == ColumnKind::date) feature.periods = date_periods(values.finite);
  if (version > 1) std::erase_if(feature.periods, [&](double period) { return !moves_round(values.finite, period); });
  if (!style.robust && style.bins == 0) return;

  const std::vector<double> sorted = sorted_sample(values.finite);
  feature.edges = bin_edges(sorted, style.bins);
  if (!feature.edges.empty()) feature.bin_gain = 1 / std::sqrt(feature.edges.size() - 1);
  if (!style.robust) return;
  feature.soft_clip = kSoftClip;
  feature.fill = feature.center = quantile_of(sorted, 0.5);
  const double spread = quantile_of(sorted, 0.75) - quantile_of(sorted, 0.25);
  if (spread > 0 && std::isfinite(spread)) feature.scale = spread;
}

/// Categories seen once share the vector of unseen ones, which could not be learned otherwise.
void embed(const Column& column, const std::vector<std::size_t>& counts, Feature& feature) {
  std::vector<std::size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t level) { return counts[level] < 2; });
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return counts[a] != counts[b] ? counts[a] > counts[b] : column.levels[a] < column.levels[b];
  });
  order.resize(std::min(order.size(), limits::kEmbeddedCategories));
  for (const std::size_t level : order) feature.levels.push_back(column.levels[level]);
  feature.embedding_size = std::clamp(static_cast<int>(2 * std::pow(static_cast<double>(order.size()), 0.25)), 4, 32);
  feature.marks_gaps = false;
}

void fit_category(const Column& column, std::span<const u32> rows, int most_one_hot, Feature& feature) {
  std::vector<std::size_t> counts(column.levels.size());
  for_rows(rows, column.size(), [&](std::size_t row) {
    if (column.codes[row] >= 0) return void(++counts[column.codes[row]]);
    feature.marks_gaps = true;
  });
  feature.levels.clear();
  if (std::ranges::count_if(counts, [](std::size_t count) { return count > 0; }) > most_one_hot) {
    embed(column, counts, feature);
  } else {
    for (std::size_t level = 0; level < counts.size(); ++level) {
      if (counts[level] > 0) feature.levels.push_back(column.levels[level]);
    }
  }
  sort_levels(feature.levels);
  feature.levels.erase(std::unique(feature.levels.begin(), feature.levels.end()), feature.levels.end());
}

/// Whether `value_at(row)` gives more than two numbers, and so would take bins.
template <class ValueAt>
bool takes_bins(std::size_t rows, ValueAt value_at) {
  std::vector<double> seen;
  for (std::size_t row = 0; row < rows && seen.size() < 3; ++row) {
    const double value = value_at(row);
    if (!std::isnan(value) && std::ranges::find(seen, value) == seen.end()) seen.push_back(value);
  }
  return seen.size() == 3;
}

template <class T>
std::vector<Feature> fit_array(const Array& array, const EncodingOptions& options, std::span<const u32> rows) {
  const auto* values = static_cast<const T*>(array.data.get());
  const std::size_t width = array.width();

  // Neighbouring columns share cache lines, so a few are gathered in each pass over the rows.
  const std::size_t group = std::clamp<std::size_t>((1 << 21) / array.rows, 1, 16);
  std::vector<Feature> features(width);
  parallel_for((width + group - 1) / group, threads_for(array.rows * width, options.threads), [&](std::size_t part) {
    const std::size_t first = part * group;
    std::vector<Values> columns(std::min(group, width - first));
    for (Values& column : columns) column.finite.reserve(array.rows);
    for_rows(rows, array.rows, [&](std::size_t row) {
      for (std::size_t i = 0; i < columns.size(); ++i) columns[i].add(values[row * width + first + i]);
    });
    for (std::size_t i = 0; i < columns.size(); ++i) {
      features[first + i].name = formatted("column_{}", first + i + 1);
      fit_number(columns[i], options.style, options.version, features[first + i]);
    }
  });
  return features;
}

/// The user's own `embed` layer reads an array's last values as category numbers, so they stay as they are.
void spare_embedded_values(const Network& network, std::vector<Feature>& features) {
  const std::size_t count = network.empty() ? 0 : network.layers().front().embeddings.size();
  for (std::size_t i = features.size() - std::min(count, features.size()); i < features.size(); ++i) {
    features[i] = Feature{.name = features[i].name};
  }
}

/// A grid covers the unit cube, and frequencies count cycles across it.
void scale_to_unit_cube(std::vector<Feature>& features) {
  for (Feature& feature : features) {
    if (feature.range.empty()) continue;
    const double span = feature.range[1] - feature.range[0];
    feature.center = feature.range[0];
    if (span > 0 && std::isfinite(span)) feature.scale = span;
  }
}

std::vector<const Column*> learnable_columns(const Dataset& data) {
  std::vector<const Column*> columns;
  for (const Column& column : data.columns) {
    if (column.kind == ColumnKind::identifier || column.kind == ColumnKind::text) continue;
    check_column(column, data.rows());
    columns.push_back(&column);
  }
  std::vector<std::string> names = names_of(data.columns);
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    fail("two columns are named {}", in_quotes(*twice));
  }
  return columns;
}

Feature fit_column(const Column& column, std::span<const u32> rows, const FeatureStyle& style, int version) {
  if (holds_booleans(column)) {
    Feature feature = fit_column(as_numbers(column), rows, style, version);
    feature.boolean = true;
    return feature;
  }
  Feature feature{.name = column.name, .kind = column.kind, .spelling = column.spelling};
  if (column.kind == ColumnKind::category) {
    fit_category(column, rows, style.most_one_hot, feature);
    // An unseen category would otherwise turn off an input that was always on.
    if (version > 1 && feature.width() == 1) {
      feature.gain = 0;
      if (std::exchange(feature.marks_gaps, false)) feature.levels = {""};
    }
    return feature;
  }
  Column local;
  if (column.kind == ColumnKind::date && version > 1 && !column.utc_offsets.empty()) {
    feature.zone = fit_time_zone(column);
    local = on_local_clock(column, feature.zone, {});
  }
  const PackedVector<double>& numbers = local.numbers.empty() ? column.numbers : local.numbers;
  Values values;
  values.finite.reserve(column.size());
  for_rows(rows, column.size(), [&](std::size_t row) { values.add(numbers[row]); });
  fit_number(values, style, version, feature);
  return feature;
}

void fit_table(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows, Encoding& encoding) {
  const std::vector<const Column*> columns = learnable_columns(data);
  std::vector<Feature>& features = encoding.features;
  features.resize(columns.size());
  parallel_for(columns.size(), threads_for(data.rows() * columns.size(), options.threads),
               [&](std::size_t i) { features[i] = fit_column(*columns[i], rows, options.style, options.version); });

  constexpr int kWorthEmbedding = 32;
  while (input_shape(encoding).front() > kMostInputs) {
    const auto widest = std::ranges::max_element(features, {}, [](const Feature& feature) {
      return feature.kind == ColumnKind::category ? feature.width() : 0;
    });
    if (widest->kind != ColumnKind::category || widest->width() <= kWorthEmbedding) break;
    fit_category(*columns[widest - features.begin()], rows, 0, *widest);
  }
}

/// Comes after the edges and their gains have followed the target.
void finish_bins(const FeatureStyle& style, Encoding& encoding) {
  for (Feature& feature : encoding.features) {
    if (feature.edges.empty()) continue;
    feature.bin_gain *= style.bin_gain;
    feature.embedding_size = style.embed_numbers;
  }
}

}  // namespace

std::size_t count_binned_columns(const Dataset& data) {
  if (data.array.shape.empty()) {
    return std::ranges::count_if(data.columns, [](const Column& column) {
      return column.kind <= ColumnKind::date &&
             takes_bins(column.numbers.size(), [&](std::size_t row) { return column.numbers[row]; });
    });
  }
  const Array array = with_gaps(data.array, MissingValues(data.overrides.missing));
  const std::size_t width = array.width();
  return visit_values(array, [&](auto values) {
    std::size_t count = 0;
    for (std::size_t i = 0; i < width; ++i)
      count += takes_bins(array.rows, [&](std::size_t row) { return values[row * width + i]; }) ? 1 : 0;
    return count;
  });
}

void check_has_features(const Dataset& data) {
  const auto is_used = [](const Column& column) { return column.kind <= ColumnKind::date; };
  if (!data.array.shape.empty() || std::ranges::any_of(data.columns, is_used)) return;
  if (data.columns.empty()) fail("there is no column to learn from: each is empty or left out");
  fail("there is no column to learn from, only identifiers or free text: {} ({} and {} bring one back)",
       some_of(names_of(data.columns)), "categorical"_option, "numeric"_option);
}

void check_has_rows(const Dataset& data) {
  check_has_features(data);
  if (data.rows() == 0) fail("there are no rows to train on");
}

void fit_features(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows, Encoding& encoding) {
  if (takes_signals(options.network)) return fit_signals(data, rows, encoding);
  // A run that format version 1 began took all bytes for pixels.
  const bool are_old_bytes = options.version == 1 && data.array.type == ElementType::u8;
  if (data.holds_pixels() || are_old_bytes) {
    encoding.source = Source::pixels;
    encoding.pixel_shape = data.array.shape;
    encoding.pixels = fit_pixels(data, rows, options.notify);
    if (options.version == 1) {
      const Pixels pixels = *std::exchange(encoding.pixels, std::nullopt);
      encoding.large_pixels = !are_old_bytes && std::max(-pixels.least, pixels.most) > 1;
    }
    return;
  }
  if (const std::size_t width = std::max(data.array.width(), data.columns.size()); width > limits::kColumns) {
    fail("there are {} features, and the limit is {}", width, limits::kColumns);
  }
  if (data.array.shape.empty()) return fit_table(data, options, rows, encoding);
  encoding.source = Source::array;
  const Array array = with_gaps(data.array, MissingValues(data.overrides.missing));
  encoding.features =
      visit_values(array, [&]<class T>(std::span<const T>) { return fit_array<T>(array, options, rows); });
  if (options.style.embed_numbers == 0) spare_embedded_values(options.network, encoding.features);
}

Encoding fit_encoding(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows) {
  check_has_rows(data);
  Encoding encoding{.version = options.version, .overrides = data.overrides};
  fit_features(data, options, rows, encoding);
  if (takes_points(options.network)) scale_to_unit_cube(encoding.features);
  if (!options.offset.empty()) set_offset(options.offset, encoding);
  fit_targets(data, options, rows, encoding);
  fit_transforms(data, options, rows, encoding);
  if (encoding.source == Source::pixels) return encoding;
  if (options.style.bins > 0) follow_target(data, options, rows, encoding);
  if (options.style.robust && options.version > 1) follow_trends(data, rows, encoding);
  finish_bins(options.style, encoding);
  fit_statistics(data, options, rows, encoding);
  return encoding;
}

}  // namespace snapfit
