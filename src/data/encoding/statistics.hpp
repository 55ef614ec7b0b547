// Summaries of one column's values, which hold for the largest and the smallest doubles too.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace snapfit {

struct Moments {
  double mean = 0;
  double deviation = 0;  ///< Exactly 0 for equal values.
};

/// `values` are finite.
Moments moments_of(std::span<const double> values);

/// Every index below `count`, or a fixed random choice of them if that is more than statistics need.
std::vector<std::uint32_t> sample_of(std::size_t count);

/// `sorted` is not empty.
double quantile_of(std::span<const double> sorted, double share);

/// The edges of up to `bins` bins with about as many values each. A value that repeats counts for one
/// bin at most, so a column that is mostly zeros spends its bins on the rest. Empty for two values.
std::vector<double> bin_edges(std::span<const double> sorted, int bins);

}  // namespace snapfit
