// Counts and mean targets of large categories and their pairs. See `CategoryStatistic`.
#pragma once

#include <span>

#include "data/encoding/fit.hpp"

namespace snapfit {

/// Adds those that `options.style` asks for, if there is a scalar target.
void fit_statistics(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows, Encoding& encoding);

/// A row's own target must not reach its inputs, or the network would trust them more than new rows deserve. So each
/// of `rows` (empty for all) gets the mean of those before it in a random order. Those of row r start at `inputs + r *
/// stride`. Nothing is written unless these are the rows that the statistics were fitted on.
void hide_own_targets(const Encoding& encoding, const Dataset& data, std::span<const u32> rows, float* inputs,
                      std::size_t stride, int threads);

}  // namespace snapfit
