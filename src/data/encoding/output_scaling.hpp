// How one output of a regression network becomes a value in its target's units.
#pragma once

#include <cmath>

#include "data/encoding/encoding.hpp"

namespace snapfit {

inline const Target& target_of(const Encoding& encoding, std::size_t output) {
  return encoding
      .targets[encoding.loss == Loss::quantile ? output / encoding.quantiles.size() : output % encoding.targets.size()];
}

/// For an output that the loss compares with the encoded target as it is.
inline OutputScaling plain_scaling(const Encoding& encoding, std::size_t output) {
  const Target& target = target_of(encoding, output);
  const bool is_logarithm = traits_of(encoding.loss).link == Link::exponential ||
                            (encoding.loss == Loss::gaussian && output >= encoding.targets.size());
  return {is_logarithm, is_logarithm ? 0 : target.center, target.scale};
}

/// For the network's own output, with the target's transform and the quantile's shift.
inline OutputScaling output_scaling(const Encoding& encoding, std::size_t output) {
  const double shift = encoding.quantile_shifts.empty() ? 0 : encoding.quantile_shifts[output];
  if (const std::optional<LogScaling>& log = target_of(encoding, output).log) {
    return {true, -log->shift, std::exp(log->center + log->scale * shift), log->scale};
  }
  OutputScaling scaling = plain_scaling(encoding, output);
  scaling.center += scaling.scale * shift;
  return scaling;
}

/// Whether the network's outputs are not on the scale of the encoded targets, so that an engine's errors are not the
/// model's.
inline bool adjusts_outputs(const Encoding& encoding) {
  return encoding.offset || encoding.targets.front().log || !encoding.quantile_shifts.empty();
}

}  // namespace snapfit
