#include "data/encoding/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/random.hpp"

namespace snapfit {
namespace {

/// The count at which repeats stop adding, such that the capped counts fill `bins` bins of that size.
double count_cap(std::vector<double> counts, double total, int bins) {
  std::ranges::partial_sort(counts, counts.begin() + bins, std::greater());
  int heavy = 0;
  for (; heavy + 1 < bins && counts[heavy] > total / (bins - heavy); ++heavy) total -= counts[heavy];
  return total / (bins - heavy);
}

}  // namespace

Moments moments_of(std::span<const double> values) {
  if (values.empty()) return {};
  const auto [least, most] = std::ranges::minmax(values);
  if (least == most) return {least, 0};
  // Sums run in units of the range, about its middle, where squares neither overflow nor vanish.
  const double middle = least / 2 + most / 2;
  const double unit = std::max({most / 2 - least / 2, 1e-300});
  const double inverse = 1 / unit;
  const auto count = static_cast<double>(values.size());
  double mean = 0;
  for (const double value : values) mean += (value - middle) * inverse;
  mean /= count;
  double squares = 0;
  for (const double value : values) {
    const double distance = (value - middle) * inverse - mean;
    squares += distance * distance;
  }
  return {middle + mean * unit, std::sqrt(squares / count) * unit};
}

std::vector<std::uint32_t> sample_of(std::size_t count) {
  constexpr std::size_t kEnough = 100'000;
  const Permutation order(random_bits(0, Purpose::data, 0, 0), static_cast<u32>(count));
  std::vector<std::uint32_t> sample(std::min(count, kEnough));
  for (u32 i = 0; i < sample.size(); ++i) sample[i] = count <= kEnough ? i : order(i);
  return sample;
}

double quantile_of(std::span<const double> sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - static_cast<double>(below));
}

std::vector<double> bin_edges(std::span<const double> sorted, int bins) {
  std::vector<double> distinct;
  std::vector<double> counts;
  for (const double value : sorted) {
    if (distinct.empty() || value != distinct.back()) {
      distinct.push_back(value);
      counts.push_back(0);
    }
    ++counts.back();
  }
  if (distinct.size() < 3 || bins < 2) return {};
  if (std::ssize(distinct) <= bins + 1) return distinct;

  const double cap = count_cap(counts, static_cast<double>(sorted.size()), bins);
  std::vector<double> edges = {distinct.front()};
  double filled = std::min(counts.front(), cap) / 2;
  for (std::size_t i = 1; i + 1 < distinct.size() && std::ssize(edges) < bins; ++i) {
    filled += std::min(counts[i], cap);
    if (filled >= cap * static_cast<double>(edges.size())) edges.push_back(distinct[i]);
  }
  edges.push_back(distinct.back());
  return edges;
}

}  // namespace snapfit
