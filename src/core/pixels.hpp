// How an image's values reach the network: scaling and augmentation.
#pragma once

#include "core/random.hpp"
#include "snapfit/kinds.hpp"

namespace snapfit {

inline constexpr float kPixelScale = 1.F / 255;

SNAPFIT_SHARED float feature_value(u8 pixel) { return static_cast<float>(pixel) * kPixelScale; }
SNAPFIT_SHARED float feature_value(float value) { return value; }

/// `type` is u8 or f32.
SNAPFIT_SHARED float feature_at(const void* features, ElementType type, i64 index) {
  return type == ElementType::u8 ? feature_value(static_cast<const u8*>(features)[index])
                                 : static_cast<const float*>(features)[index];
}

SNAPFIT_SHARED constexpr bool changes_images(const Augment& augment) { return augment.flip || augment.shift > 0; }

/// The place that a mirror on the edge pixel shows at `place`.
SNAPFIT_SHARED int reflected(int place, int size) { return place < 0 ? -place : lesser(place, 2 * (size - 1) - place); }

/// Which image of the data a row of a batch is. Only alternating flips ask.
struct Showing {
  i64 epoch = 0;
  u32 image = 0;
};

/// What happens to one image in one step.
struct Jitter {
  bool flip;
  bool reflect;
  int down;
  int right;

  /// The offset in a stored plane of the pixel that lands at (y, x), or -1 if a zero does.
  /// A series is an image of one line, and moves only along it.
  [[nodiscard]] SNAPFIT_SHARED int source(int y, int x, int height, int width) const {
    if (height > 1) y -= down;
    if (width > 1) x -= right;
    if (reflect) {
      y = reflected(y, height);
      x = reflected(x, width);
    }
    if (y < 0 || y >= height || x < 0 || x >= width) return -1;
    return y * width + (flip ? width - 1 - x : x);
  }
};

SNAPFIT_SHARED Jitter jitter_for(const Augment& augment, u64 seed, i64 step, u32 row_in_batch, Showing showing = {}) {
  if (!changes_images(augment)) return {};
  const RandomBits bits = random_bits(seed, Purpose::augment, static_cast<u64>(step), row_in_batch);
  const auto offsets = static_cast<u32>(2 * augment.shift + 1);
  const u32 coin = augment.alternate
                       ? random_bits(seed, Purpose::flip, 0, showing.image).word[0] + static_cast<u32>(showing.epoch)
                       : bits.word[0];
  return {augment.flip && (coin & 1) != 0, augment.reflect,
          static_cast<int>(to_below(bits.word[1], offsets)) - augment.shift,
          static_cast<int>(to_below(bits.word[2], offsets)) - augment.shift};
}

}  // namespace snapfit
