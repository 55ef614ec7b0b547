// The source pixels under the windows of a run of consecutive pixels, in shared memory.
//
// Images are taken as padded and laid end to end, so a tap is a fixed distance from its window's corner, and
// `ldmatrix` reads each tap's operand from the one copy.
#pragma once

#include "engine/tiled/device/octet.cuh"
#include "engine/tiled/device/reduce.cuh"
#include "engine/tiled/product_arguments.hpp"

namespace snapfit::tiled {

class Patch {
 public:
  /// For the pixels from `first`.
  SNAPFIT_DEVICE Patch(const Product& product, u32 first)
      : view_(product.windows), shape_(product.direct), first_(first), origin_(padded_index(first)) {}

  /// The bytes from the patch's start to the corner of a pixel's window. Beyond the last pixel, it is that one's.
  [[nodiscard]] SNAPFIT_DEVICE u32 corner(u32 pixel) const {
    return (padded_index(lesser(first_ + pixel, view_.lines - 1)) - origin_) * pitch_of(view_.pixel_chunks.value());
  }

  /// The bytes from a window's corner to one of its chunks.
  static SNAPFIT_DEVICE u32 reach(const Product& product, u32 chunk) {
    const WindowView& view = product.windows;
    const Division tap = view.pixel_chunks.divide(chunk);
    const Division place = view.window_width.divide(tap.quotient);
    return (place.quotient * product.direct.padded_width.value() + place.remainder) *
               pitch_of(view.pixel_chunks.value()) +
           tap.remainder * kChunkBytes;
  }

  /// Starts the copies.
  SNAPFIT_DEVICE void load(char* patch, u32 member) const {
    const auto* source = static_cast<const uint4*>(view_.tensor.of(member).data);
    const u32 chunks = view_.pixel_chunks.value();
    const u32 pixels = padded_index(lesser(first_ + kDirectPixels, view_.lines) - 1) - origin_ + shape_.window_span;
#pragma unroll 1
    for (u32 i = threadIdx.x; i < pixels * chunks; i += kDirectPixels) {
      const Division pixel = view_.pixel_chunks.divide(i);
      const Division line = shape_.padded_width.divide(origin_ + pixel.quotient);
      const Division image = shape_.padded_height.divide(line.quotient);
      const u32 y = image.remainder - shape_.y_pad;
      const u32 x = line.remainder - shape_.x_pad;
      const bool inside = y < static_cast<u32>(view_.source_height) && x < static_cast<u32>(view_.source_width);
      const u32 chunk =
          ((image.quotient * view_.source_height + y) * view_.source_width + x) * chunks + pixel.remainder;
      gpu::copy_async_or_zero(patch + pixel.quotient * pitch_of(chunks) + pixel.remainder * kChunkBytes, source + chunk,
                              inside);
    }
  }

 private:
  [[nodiscard]] SNAPFIT_DEVICE u32 padded_index(u32 pixel) const {
    const Division line = view_.grid_width.divide(pixel);
    const Division image = view_.grid_height.divide(line.quotient);
    return (image.quotient * shape_.padded_height.value() + image.remainder) * shape_.padded_width.value() +
           line.remainder;
  }

  const WindowView& view_;
  const DirectShape& shape_;
  u32 first_;
  u32 origin_;
};

}  // namespace snapfit::tiled
