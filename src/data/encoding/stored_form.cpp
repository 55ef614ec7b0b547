#include "data/encoding/stored_form.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/array_coding.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/feature_columns.hpp"

namespace snapfit {
namespace {

static_assert(kLargestScaled == kLargestInput);

/// What no input of a category waits for.
constexpr int kUnknown = -1;

/// Whether floats hold the distance from `center` finely enough for the feature's scale and for each of its bins.
bool fits_floats(const Feature& feature, double center) {
  constexpr double kLargest = 1e18;
  constexpr double kFinest = 1. / (1 << 14);
  const auto resolves = [&](double low, double high) {
    const double reach = std::max(std::abs(low - center), std::abs(high - center));
    return reach < kLargest && high - low > std::max(kFinest * reach, 1 / kLargest);
  };
  const auto is_too_narrow = [&](double low, double high) { return !resolves(low, high); };
  return resolves(feature.center, feature.center + feature.scale) &&
         std::ranges::adjacent_find(feature.edges, is_too_narrow) == feature.edges.end();
}

}  // namespace

bool is_worth_storing_short(const Encoding& encoding) {
  const auto has_bins = [](const Feature& feature) { return !feature.edges.empty(); };
  return std::ranges::any_of(encoding.features, has_bins) || !encoding.statistics.empty() ||
         input_shape(encoding).front() > 2 * std::ssize(encoding.features);
}

StoredForm::StoredForm(const Encoding& encoding, const FeatureColumns* columns, const Encoding* like)
    : features_(encoding.features.size()) {
  int& next = expansion_.stored;
  for (std::size_t i = 0; i < features_.size(); ++i) {
    const Feature& feature = encoding.features[i];
    Stored& stored = features_[i];
    stored.source = next;
    stored.center = (like != nullptr ? like->features[i] : feature).center;
    const bool is_category = feature.kind == ColumnKind::category;
    stored.is_short =
        is_category ? !feature.embedded() : feature.periods.empty() && fits_floats(feature, stored.center);
    next += stored.is_short ? 1 : feature.width();
    if (!stored.is_short) {
      add_copies(stored.source, feature.width());
    } else if (is_category) {
      add_category(feature, like != nullptr && columns != nullptr ? &(*columns)[i] : nullptr, stored);
    } else {
      add_number(feature, stored);
    }
  }
  int code = next;
  for (std::size_t i = 0; i < features_.size(); ++i) next += encoding.features[i].has_code() && !is_short(i) ? 1 : 0;
  const int statistics = CategoryStatistic::kWidth * static_cast<int>(encoding.statistics.size());
  add_copies(next, statistics);
  next += statistics;
  for (std::size_t i = 0; i < features_.size(); ++i) {
    const Feature& feature = encoding.features[i];
    if (!feature.has_code()) continue;
    if (!is_short(i)) {
      add_copies(code++, 1);
      continue;
    }
    expansion_.add_run({.kind = Expand::rank,
                        .source = features_[i].source,
                        .fill = number(i, feature.fill),
                        .first_bin = features_[i].first_bin,
                        .bins = feature.codes() - 1});
    expansion_.add_input();
  }
}

void StoredForm::add_copies(int first, int count) {
  for (int source = first; source < first + count; ++source) {
    expansion_.add_run({.source = source});
    expansion_.add_input();
  }
}

void StoredForm::add_number(const Feature& feature, Stored& stored) {
  const auto at = [&](double x) { return stored_distance(x, stored.center); };
  const auto softness = static_cast<float>(feature.soft_clip > 0 ? 1 / (feature.soft_clip * feature.soft_clip) : 0);
  const auto start = [&](Expand kind) {
    expansion_.add_run({.kind = kind, .source = stored.source, .fill = at(feature.fill), .softness = softness});
  };
  start(Expand::scaled);
  expansion_.add_input(static_cast<float>(feature.gain), at(feature.center), static_cast<float>(1 / feature.scale));
  stored.first_bin = static_cast<int>(expansion_.gains.size());
  if (!feature.edges.empty()) start(Expand::bin);
  for (std::size_t i = 1; i < feature.edges.size(); ++i) {
    const float low = at(feature.edges[i - 1]);
    expansion_.add_input(static_cast<float>(feature.bin_gain), low, 2 / (at(feature.edges[i]) - low));
  }
  if (!feature.marks_gaps) return;
  start(Expand::gap);
  expansion_.add_input();
}

/// Given the column, a level is stored as its first code there, which does not depend on the fold.
void StoredForm::add_category(const Feature& feature, const Column* column, Stored& stored) {
  std::vector<int>& values = stored.value_of_level;
  values.resize(feature.levels.size());
  std::iota(values.begin(), values.end(), 0);
  constexpr std::size_t kMostExactInFloats = 1 << 24;
  stored.keeps_codes = column != nullptr && column->levels.size() <= kMostExactInFloats;
  if (stored.keeps_codes) {
    std::ranges::fill(values, kUnknown - 1);
    const std::vector<int> levels = match_levels(column->levels, feature.levels);
    for (int code = static_cast<int>(levels.size()); code-- > 0;) {
      if (levels[code] >= 0) values[levels[code]] = code;
    }
  }
  expansion_.add_run({.kind = Expand::equals, .source = stored.source, .fill = kUnknown});
  for (const int value : values) expansion_.add_input(static_cast<float>(feature.gain), static_cast<float>(value));
  if (!feature.marks_gaps) return;
  expansion_.add_run({.kind = Expand::gap, .source = stored.source});
  expansion_.add_input();
}

float StoredForm::number(std::size_t feature, double x) const {
  return std::isfinite(x) ? stored_distance(x, features_[feature].center) : NAN;
}

float StoredForm::category(std::size_t feature, int code, int level) const {
  const Stored& stored = features_[feature];
  if (code < 0) return NAN;
  return static_cast<float>(level >= 0 ? stored.value_of_level[level] : stored.keeps_codes ? code : kUnknown);
}

}  // namespace snapfit
