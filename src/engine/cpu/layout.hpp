// Where the values of a tensor lie.
#pragma once

#include <vector>

#include "engine/cpu/kernels.hpp"

namespace snapfit::cpu {

/// The pixels of zeros on each side of an image.
struct Border {
  int y = 0;
  int x = 0;

  [[nodiscard]] bool empty() const { return y == 0 && x == 0; }
};

/// A tensor is a matrix with a line for each pixel of each row, and a column for each channel,
/// padded to whole vectors. A planar one has a single line a row, in channel, height, width order.
///
/// Nothing sums over the padding, and gradients are zero there, so the weights that pad a layer stay zero.
class PaddedLayout {
 public:
  PaddedLayout() = default;
  PaddedLayout(Extent extent, bool planar, Border border, int lanes);

  [[nodiscard]] const Extent& extent() const { return extent_; }
  [[nodiscard]] bool planar() const { return planar_; }
  [[nodiscard]] Border border() const { return border_; }
  [[nodiscard]] i64 lines() const { return lines_; }
  [[nodiscard]] i64 columns() const { return columns_; }
  [[nodiscard]] i64 width() const { return width_; }
  [[nodiscard]] i64 pitch() const { return pitch_; }
  [[nodiscard]] i64 row_size() const { return lines_ * pitch_; }
  [[nodiscard]] Block block(i64 rows) const { return {rows * lines_, width_, pitch_}; }

  /// `y` and `x` count from the corner of the border.
  [[nodiscard]] i64 offset(i64 channel, i64 y, i64 x) const;
  /// The offset of each of a row's values, in channel, height, width order.
  [[nodiscard]] std::vector<i64> places() const;

 private:
  Extent extent_;
  bool planar_ = true;
  Border border_;
  i64 lines_ = 1;
  i64 columns_ = 1;
  i64 width_ = 1;
  i64 pitch_ = 1;
};

/// Moves rows between a tensor's own layout and the one that a layer needs to read it in.
class Staging {
 public:
  Staging() = default;
  Staging(const PaddedLayout& own, const PaddedLayout& staged);

  /// If not, the layouts are the same, and the layer reads the tensor itself.
  [[nodiscard]] bool needed() const { return needed_; }

  /// Each moves `count` rows from row `first`. This one leaves borders and padding as they are.
  void stage(const float* own, float* staged, i64 first, i64 count) const;
  void unstage(const float* staged, float* own, i64 first, i64 count) const;

 private:
  template <class Move>
  void for_runs(i64 first, i64 count, Move move) const;

  PaddedLayout own_;
  PaddedLayout staged_;
  bool needed_ = false;
  i64 run_ = 1;  ///< So many values lie together in both layouts.
  std::vector<i64> own_starts_;
  std::vector<i64> staged_starts_;
};

}  // namespace snapfit::cpu
