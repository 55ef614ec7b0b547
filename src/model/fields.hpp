// The arithmetic of `fourier` and `hashgrid`, for host and device alike.
#pragma once

#include "core/math.hpp"

namespace snapfit {

struct Graph;
struct Node;

/// The angle whose sine is sin(2 pi turns), or with `cosine` its cosine. Whole turns go first, since they take digits.
SNAPFIT_SHARED float wave_angle(float turns, bool cosine) {
  return 2 * kPi * (turns - ::rintf(turns)) + (cosine ? kPi / 2 : 0.F);
}

/// B x, for one row of B.
SNAPFIT_SHARED float wave_turns(const float* frequencies, const float* point, int inputs) {
  float turns = 0;
  for (int i = 0; i < inputs; ++i) turns += frequencies[i] * point[i];
  return turns;
}

inline constexpr int kMostGridInputs = 4;
inline constexpr int kMostGridLevels = 32;
inline constexpr int kMostGridFeatures = 8;

/// The factors of the spatial hash in Müller and others, 2022.
SNAPFIT_SHARED constexpr u32 hash_factor(int input) {
  return input == 0 ? 1U : input == 1 ? 2654435761U : input == 2 ? 805459861U : 3674653429U;
}

struct GridLevel {
  int cells;  ///< Along each input.
  int first;  ///< Its first vector in the table of all levels.
  int entries;
  int hashed;  ///< If 0, each corner has a vector of its own, and the first input runs fastest.
};

struct GridShape {
  int inputs;
  int features;
  int level_count;
  GridLevel levels[kMostGridLevels];

  [[nodiscard]] SNAPFIT_SHARED constexpr int entries() const {
    return level_count == 0 ? 0 : levels[level_count - 1].first + levels[level_count - 1].entries;
  }
};

/// Of a `hashgrid` node.
GridShape grid_at(const Graph& graph, const Node& node);

/// The cell of one level that holds a point. Bit i of a corner's number says whether it is at the far end of input i.
template <int kInputs>
class GridCell {
 public:
  static constexpr int kCorners = 1 << kInputs;

  /// `point(i)` gives an input. Any value is safe: one outside the cube is moved to its surface.
  template <class Point>
  SNAPFIT_SHARED GridCell(const GridLevel& level, const Point& point) : level_(level) {
    u32 stride = 1;
    for (int i = 0; i < kInputs; ++i) {
      const float x = point(i);
      const float position = (x > 0 ? lesser(x, 1.F) : 0.F) * static_cast<float>(level.cells);
      const int cell = lesser(static_cast<int>(position), level.cells - 1);
      const u32 factor = level.hashed != 0 ? hash_factor(i) : stride;
      stride *= static_cast<u32>(level.cells) + 1;
      terms_[i][0] = static_cast<u32>(cell) * factor;
      terms_[i][1] = terms_[i][0] + factor;
      shares_[i][1] = position - static_cast<float>(cell);
      shares_[i][0] = 1 - shares_[i][1];
      speeds_[i] = x >= 0 && x <= 1 ? static_cast<float>(level.cells) : 0.F;
    }
  }

  /// Among the level's own vectors.
  [[nodiscard]] SNAPFIT_SHARED int entry(int corner) const {
    u32 sum = 0;
    u32 hash = 0;
    for (int i = 0; i < kInputs; ++i) {
      sum += terms_[i][corner >> i & 1];
      hash ^= terms_[i][corner >> i & 1];
    }
    return static_cast<int>(level_.hashed != 0 ? hash & static_cast<u32>(level_.entries - 1) : sum);
  }

  [[nodiscard]] SNAPFIT_SHARED float weight(int corner) const {
    float product = 1;
    for (int i = 0; i < kInputs; ++i) product *= shares_[i][corner >> i & 1];
    return product;
  }

  /// The slope of `weight` along `input`.
  [[nodiscard]] SNAPFIT_SHARED float slope(int corner, int input) const {
    float product = (corner >> input & 1) != 0 ? speeds_[input] : -speeds_[input];
    for (int i = 0; i < kInputs; ++i) product *= i == input ? 1.F : shares_[i][corner >> i & 1];
    return product;
  }

 private:
  GridLevel level_;
  u32 terms_[kInputs][2];
  float shares_[kInputs][2];
  float speeds_[kInputs];
};

template <int kValue>
struct Known {
  static constexpr int kCount = kValue;
};

/// Calls `visit(Known<inputs>)`, so that loops over inputs and corners unroll.
template <class Visit>
SNAPFIT_SHARED void with_grid_inputs(int inputs, const Visit& visit) {
  if (inputs == 1) return visit(Known<1>{});
  if (inputs == 2) return visit(Known<2>{});
  if (inputs == 3) return visit(Known<3>{});
  visit(Known<kMostGridInputs>{});
}

/// Likewise for the features of a vector.
template <class Visit>
SNAPFIT_SHARED void with_grid_features(int features, const Visit& visit) {
  if (features == 1) return visit(Known<1>{});
  if (features == 2) return visit(Known<2>{});
  if (features == 4) return visit(Known<4>{});
  visit(Known<kMostGridFeatures>{});
}

}  // namespace snapfit
