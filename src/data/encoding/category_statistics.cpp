#include "data/encoding/category_statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/parallel.hpp"
#include "core/random.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/feature_columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/statistics.hpp"

namespace snapfit {
namespace {

/// With fewer categories, each has rows enough for the network to learn it alone.
constexpr std::size_t kLeastLevels = 33;
/// Only so many of the largest categories are paired.
constexpr std::size_t kMostPaired = 9;
/// Over all pairs, these bound the model file and the time to encode.
constexpr std::size_t kMostPairKeys = 1 << 20;
constexpr std::size_t kMostPairRows = 1 << 24;

/// The training rows' codes and targets, and their turns in a random order.
class Tally {
 public:
  Tally(const Encoding& encoding, const Dataset& data, std::span<const u32> rows, std::span<const int> features)
      : features_(encoding.features), codes_(features_.size()) {
    for_rows(rows, data.rows(), [&](std::size_t row) { rows_.push_back(static_cast<u32>(row)); });
    targets_ = standard_target(data, encoding, rows_);
    const FeatureColumns columns(encoding, data, Notify());
    for (const int feature : features) {
      const std::vector<int> levels = match_levels(columns[feature].levels, features_[feature].levels);
      for (const u32 row : rows_) {
        const int own = columns[feature].codes[row];
        codes_[feature].push_back(own < 0 ? 0 : levels[own] + 1);
      }
    }
    // Rows of a group are alike, so they keep each other's targets out too.
    const std::optional<Column> groups =
        data.groups && data.groups->kind != ColumnKind::category ? as_categories(*data.groups) : data.groups;
    for (u32 i = 0; i < rows_.size(); ++i) {
      const bool is_grouped = groups && groups->codes[rows_[i]] >= 0;
      const u32 unit = is_grouped ? static_cast<u32>(groups->codes[rows_[i]]) : i;
      turns_.push_back(random_bits(0, Purpose::data, 1, unit).word[0]);
    }
  }

  [[nodiscard]] const std::vector<u32>& rows() const { return rows_; }

  /// For each row, the count of those with its key and another turn, and a sum that gives the mean of the earlier ones.
  /// With all the others' targets, a network could learn a category's total and find the row's own by subtraction.
  struct Others {
    std::vector<double> sums;
    std::vector<double> counts;
  };

  /// Fills the keys, sums and counts of `statistic`.
  Others count(CategoryStatistic& statistic) const {
    std::vector<Keyed> keyed;
    for (u32 i = 0; i < rows_.size(); ++i) {
      const auto code_of = [&](int feature) { return codes_[feature][i]; };
      if (std::ranges::count(statistic.features, 0, code_of) == 0)
        keyed.push_back({statistic.key_of(features_, code_of), turns_[i], i});
    }
    std::ranges::sort(keyed);
    Others others{std::vector<double>(rows_.size()), std::vector<double>(rows_.size())};
    for (auto first = keyed.begin(), end = first; first != keyed.end(); first = end) {
      end = std::ranges::upper_bound(first, keyed.end(), first->key, {}, &Keyed::key);
      double sum = 0;
      for (auto turn = first, next = first; turn != end; turn = next) {
        next = std::ranges::upper_bound(turn, end, turn->turn, {}, &Keyed::turn);
        const double mean = sum / (static_cast<double>(turn - first) + 2);
        const auto count = static_cast<double>((end - first) - (next - turn));
        for (const Keyed& own : std::span(turn, next)) {
          others.sums[own.row] = mean * (count + 2);
          others.counts[own.row] = count;
          sum += targets_[own.row];
        }
      }
      constexpr double kKeptPlaces = 1000;
      statistic.keys.push_back(first->key);
      statistic.sums.push_back(std::round(sum * kKeptPlaces) / kKeptPlaces);
      statistic.counts.push_back(static_cast<int>(end - first));
    }
    return others;
  }

 private:
  struct Keyed {
    i64 key;
    u32 turn;
    u32 row;

    auto operator<=>(const Keyed&) const = default;
  };

  const std::vector<Feature>& features_;
  std::vector<u32> rows_;
  std::vector<std::vector<int>> codes_;
  std::vector<double> targets_;
  std::vector<u32> turns_;
};

/// The largest first.
std::vector<int> large_categories(const Encoding& encoding) {
  std::vector<int> large;
  for (int i = 0; i < std::ssize(encoding.features); ++i) {
    if (encoding.features[i].levels.size() >= kLeastLevels) large.push_back(i);
  }
  std::ranges::stable_sort(large, std::greater(), [&](int i) { return encoding.features[i].levels.size(); });
  return large;
}

/// Whether enough rows meet another with their key for the statistic to say anything.
bool fit(const Tally& tally, CategoryStatistic& statistic) {
  Tally::Others others = tally.count(statistic);
  const auto informed = std::ranges::count_if(others.counts, [](double count) { return count > 0; });
  for (std::size_t i = 0; i < others.sums.size(); ++i) {
    others.sums[i] /= others.counts[i] + 2;
    others.counts[i] = std::log1p(others.counts[i]);
  }
  const auto scale_of = [](const Moments& moments) { return moments.deviation > 1e-6 ? moments.deviation : 1; };
  const Moments counts = moments_of(others.counts);
  statistic.mean_scale = scale_of(moments_of(others.sums));
  statistic.count_center = counts.mean;
  statistic.count_scale = scale_of(counts);
  return 10 * informed >= std::ssize(others.counts);
}

}  // namespace

void fit_statistics(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows,
                    Encoding& encoding) {
  const std::vector<int> large = large_categories(encoding);
  if (options.style.statistics == 0 || large.empty() || !has_scalar_target(encoding)) return;
  const Tally tally(encoding, data, rows, large);
  std::vector<CategoryStatistic> all;
  all.reserve(large.size());
  for (const int feature : large) all.push_back({.features = {feature}});
  const std::size_t most = large.size() + (options.style.statistics > 1 ? kMostPairRows / tally.rows().size() : 0);
  for (std::size_t second = 1; second < std::min(large.size(), kMostPaired); ++second) {
    for (std::size_t first = 0; first < second && all.size() < most; ++first)
      all.push_back({.features = {large[first], large[second]}});
  }
  std::vector<u8> informs(all.size());
  parallel_for(all.size(), options.threads, [&](std::size_t i) { informs[i] = fit(tally, all[i]) ? 1 : 0; });
  std::size_t pair_keys = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::size_t keys = all[i].keys.size();
    const bool is_pair = all[i].features.size() == 2;
    // Where one category settles the other, their pair repeats the first.
    const bool is_nested = is_pair && keys <= encoding.features[all[i].features[0]].levels.size();
    if (informs[i] == 0 || is_nested || (is_pair && pair_keys + keys > kMostPairKeys)) continue;
    pair_keys += is_pair ? keys : 0;
    encoding.statistics.push_back(std::move(all[i]));
  }
}

void hide_own_targets(const Encoding& encoding, const Dataset& data, std::span<const u32> rows, float* inputs,
                      std::size_t stride, int threads) {
  if (encoding.statistics.empty()) return;
  std::set<int> used;
  for (const CategoryStatistic& statistic : encoding.statistics)
    used.insert(statistic.features.begin(), statistic.features.end());
  const Tally tally(encoding, data, rows, std::vector(used.begin(), used.end()));
  parallel_for(encoding.statistics.size(), threads, [&](std::size_t index) {
    const CategoryStatistic& fitted = encoding.statistics[index];
    CategoryStatistic found{.features = fitted.features};
    const Tally::Others others = tally.count(found);
    if (found.keys != fitted.keys || found.counts != fitted.counts) return;
    for (std::size_t i = 0; i < tally.rows().size(); ++i) {
      std::ranges::copy(fitted.inputs_for(others.sums[i], others.counts[i]),
                        inputs + tally.rows()[i] * stride + index * CategoryStatistic::kWidth);
    }
  });
}

}  // namespace snapfit
