#include "engine/cpu/layout.hpp"

#include <algorithm>

namespace snapfit::cpu {

PaddedLayout::PaddedLayout(Extent extent, bool planar, Border border, int lanes)
    : extent_(extent), planar_(planar || (extent.pixels() == 1 && border.empty())), border_(border) {
  const i64 pixels = (extent.height + i64{2} * border.y) * (extent.width + i64{2} * border.x);
  lines_ = planar_ ? 1 : pixels;
  columns_ = extent.channels * (planar_ ? pixels : 1);
  width_ = round_up<i64>(columns_, lanes);
  // Lines that lie a large power of two apart compete for a few sets of the cache.
  pitch_ = width_ % 64 == 0 && width_ > 64 ? width_ + 16 : width_;
}

i64 PaddedLayout::offset(i64 channel, i64 y, i64 x) const {
  const i64 across = extent_.width + 2 * border_.x;
  const i64 pixel = y * across + x;
  return planar_ ? channel * (extent_.height + 2 * border_.y) * across + pixel : pixel * pitch_ + channel;
}

std::vector<i64> PaddedLayout::places() const {
  std::vector<i64> result;
  result.reserve(extent_.size());
  for (int channel = 0; channel < extent_.channels; ++channel) {
    for (int y = 0; y < extent_.height; ++y) {
      for (int x = 0; x < extent_.width; ++x) result.push_back(offset(channel, y + border_.y, x + border_.x));
    }
  }
  return result;
}

Staging::Staging(const PaddedLayout& own, const PaddedLayout& staged)
    : own_(own), staged_(staged), needed_(own.planar() != staged.planar() || !staged.border().empty()) {
  if (!needed_) return;
  if (own.planar() != staged.planar()) {
    own_starts_ = own.places();
    staged_starts_ = staged.places();
    return;
  }
  const Extent& extent = staged.extent();
  run_ = extent.width * (own.planar() ? 1 : own.pitch());
  for (int plane = 0; plane < (own.planar() ? extent.channels : 1); ++plane) {
    for (int y = 0; y < extent.height; ++y) {
      own_starts_.push_back(own.offset(plane, y, 0));
      staged_starts_.push_back(staged.offset(plane, y + staged.border().y, staged.border().x));
    }
  }
}

template <class Move>
void Staging::for_runs(i64 first, i64 count, Move move) const {
  for (i64 row = first; row < first + count; ++row) {
    for (std::size_t i = 0; i < own_starts_.size(); ++i) {
      move(row * own_.row_size() + own_starts_[i], row * staged_.row_size() + staged_starts_[i]);
    }
  }
}

void Staging::stage(const float* own, float* staged, i64 first, i64 count) const {
  if (run_ == 1) return for_runs(first, count, [=](i64 from, i64 to) { staged[to] = own[from]; });
  for_runs(first, count, [&](i64 from, i64 to) { std::copy_n(own + from, run_, staged + to); });
}

void Staging::unstage(const float* staged, float* own, i64 first, i64 count) const {
  if (run_ > 1) return for_runs(first, count, [&](i64 to, i64 from) { std::copy_n(staged + from, run_, own + to); });
  std::fill_n(own + first * own_.row_size(), count * own_.row_size(), 0.F);
  for_runs(first, count, [=](i64 to, i64 from) { own[to] = staged[from]; });
}

}  // namespace snapfit::cpu
