// The pieces that plans are made of. Every field takes four bytes.
//
// A tile is 16 features, or 16 x 16 weights. A group is 8 rows, or 8 pixels. Offsets are in bytes.
#pragma once

#include "core/activation.hpp"

namespace snapfit::fused {

inline constexpr int kMaxChain = 8;
inline constexpr int kFragmentBytes = 512;     ///< A tile of 16-bit weights.
inline constexpr int kAccumulatorBytes = 512;  ///< A tile by a group, in fp32.
inline constexpr int kPieceBytes = 256;        ///< A tile by a group, in 16 bits.

/// The 16-bit words of a packed row: one for each number, and then two, aligned, for each that stays in fp32.
SNAPFIT_SHARED constexpr int packed_words(int features, int exact) {
  return exact > 0 ? round_up(features - exact, 2) + 2 * exact : features;
}
SNAPFIT_SHARED constexpr int packed_row_bytes(int words) { return round_up(2 * words, 16); }

/// An activation, or a dropout layer.
struct Pointwise {
  ActivationFunction activation;
  int mask = -1;  ///< Which of a step's dropout masks, if any.
};

/// What lies between two layers.
struct Chain {
  int count = 0;
  Pointwise links[kMaxChain];
};

/// How a block's warps share results = weights * batch.
struct Product {
  int result_tiles = 0;
  int depth_tiles = 0;  ///< The tiles that each result sums over.
  int groups = 0;
  int result_warps = 1;
  int depth_warps = 1;  ///< Above 1, partial sums meet in shared memory.
  int group_warps = 1;
  int tiles_at_once = 1;
  int groups_at_once = 1;
  int depth_at_once = 1;  ///< How far ahead weights are fetched.

  [[nodiscard]] SNAPFIT_SHARED constexpr int passes() const {
    return ceil_div(result_tiles, result_warps * tiles_at_once);
  }
  [[nodiscard]] SNAPFIT_SHARED constexpr int rounds() const { return groups / (group_warps * groups_at_once); }
  [[nodiscard]] SNAPFIT_SHARED constexpr int depth_each() const { return ceil_div(depth_tiles, depth_warps); }
  [[nodiscard]] SNAPFIT_SHARED constexpr int sums_a_round() const {
    return result_warps * tiles_at_once * groups_at_once;
  }
  [[nodiscard]] SNAPFIT_SHARED constexpr int partial_bytes() const {
    return depth_warps > 1 ? depth_warps * sums_a_round() * kAccumulatorBytes : 0;
  }
};

}  // namespace snapfit::fused
