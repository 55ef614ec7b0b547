// The stages of `fit_encoding`, and what they share.
#pragma once

#include "data/encoding/fit.hpp"

namespace snapfit {

/// Throws InputError if there is no row, or no feature.
void check_has_rows(const Dataset& data);

/// Fills `source`, `pixel_shape`, `pixels` and `features`.
void fit_features(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows, Encoding& encoding);

/// Fills the rest.
void fit_targets(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows, Encoding& encoding);

/// Whether there is one numeric target, or two classes.
bool has_scalar_target(const Encoding& encoding);

/// Such a target on `rows`, clipped so that a few outliers cannot pass for a pattern, and standardised.
std::vector<double> standard_target(const Dataset& data, const Encoding& encoding, const std::vector<u32>& rows);

/// Refines the bins of a finished encoding, if it has a scalar target.
void follow_target(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows, Encoding& encoding);

/// Stresses the trend of each date along which a target rises or falls, so that forecasts go on with it.
void follow_trends(const Dataset& data, std::span<const u32> rows, Encoding& encoding);

/// Whether `encoding.outputs` suits the task, the loss and the targets.
bool outputs_fit(const Encoding& encoding);

/// Whether the last layer cannot reach every standardised value, as a sigmoid or a ReLU cannot.
bool ends_bounded(const Network& network);

/// A target that is constant is predicted as itself, whatever the network's small errors.
double scale_of_constant(double value);

/// Whether `loss` can train `task`.
bool loss_suits(Loss loss, Task task);

/// Throws InputError unless they rise strictly between 0 and 1, and are few enough.
void check_quantiles(const std::vector<float>& quantiles);

/// Calls `visit(row)` for each of `rows`, or for every row below `all` if it is empty.
template <class Visit>
void for_rows(std::span<const u32> rows, std::size_t all, Visit visit) {
  for (const u32 row : rows) visit(std::size_t{row});
  for (std::size_t row = 0; rows.empty() && row < all; ++row) visit(row);
}

/// Starting threads costs more than a small job takes.
inline int threads_for(std::size_t values, int threads) { return values < 100'000 ? 1 : threads; }

}  // namespace snapfit
