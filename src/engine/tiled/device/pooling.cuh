// What plain pooling shares with pooling that is fused into batch normalisation.
#pragma once

#include "engine/tiled/arguments.hpp"
#include "engine/tiled/device/octet.cuh"

namespace snapfit::tiled {

/// Calls `visit(tap, values)` for the inputs under the window of `octet`, in order, with four reads in flight.
template <class Visit>
SNAPFIT_DEVICE void for_taps(const Pooling& pooling, const Tensor& source, u32 octet, Visit visit) {
  constexpr int kAtOnce = 4;
  const u32 corner = pooling.corner(octet);
#pragma unroll 1
  for (int first = 0; first < pooling.taps(); first += kAtOnce) {
    Stored stored[kAtOnce];
    unrolled<kAtOnce>(
        [&](int i) { stored[i] = fetch(source, corner + pooling.tap_offset(lesser(first + i, pooling.taps() - 1))); });
    unrolled<kAtOnce>([&](int i) {
      if (first + i < pooling.taps()) visit(first + i, decode(source, stored[i]));
    });
  }
}

/// The largest values so far. Of equals the first wins, as in PyTorch.
struct Winners {
  Octet values{0.F};
  Octet taps{0.F};
  Octet inputs{0.F};  ///< What each value was made from.

  SNAPFIT_DEVICE void offer(int tap, const Octet& offered, const Octet& from) {
    unrolled<kOctet>([&](int i) {
      const bool wins = tap == 0 || offered.at[i] > values.at[i];
      values.at[i] = wins ? offered.at[i] : values.at[i];
      taps.at[i] = wins ? static_cast<float>(tap) : taps.at[i];
      inputs.at[i] = wins ? from.at[i] : inputs.at[i];
    });
  }
};

SNAPFIT_DEVICE Octet where_won(const Octet& gradient, const Octet& winning_taps, int tap) {
  return octet_of([&](int i) { return winning_taps.at[i] == static_cast<float>(tap) ? gradient.at[i] : 0.F; });
}

}  // namespace snapfit::tiled
