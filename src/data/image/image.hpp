// Decoding PNG and JPEG.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "snapfit/network.hpp"

namespace snapfit {

struct Image {
  Shape shape;  ///< {1 or 3, height, width}
  std::vector<std::uint8_t> pixels;
};

/// Sees the shape that an image is stored with, before it is decoded, and throws to refuse it.
using ShapeCheck = std::function<void(const Shape&)>;

/// Upright, with 8 bits a channel, and with transparency blended on white.
Image decode_image(std::string_view content, const std::string& name, const ShapeCheck& check = {});

/// Colour becomes grey by its luma; grey becomes colour by repeating it.
Image with_channels(Image image, int channels);

/// What the codecs give: rows of whole pixels, as the camera stored them.
struct Scan {
  int width = 0;
  int height = 0;
  int channels = 0;  ///< Grey, grey with alpha, RGB or RGBA.
  std::vector<std::uint8_t> pixels;
  std::string exif;  ///< From its TIFF header on.

  /// Checks a header's claim against the limits, and against the `most_pixels` that the file could hold.
  void check_size(const std::string& name, std::size_t most_pixels) const;
  [[nodiscard]] int colours() const { return channels >= 3 ? 3 : 1; }
  void allocate() { pixels.resize(static_cast<std::size_t>(width) * height * channels); }
  std::uint8_t* row(int y) { return &pixels[static_cast<std::size_t>(y) * width * channels]; }
};

Scan decode_png(std::string_view content, const std::string& name, const ShapeCheck& check);
Scan decode_jpeg(std::string_view content, const std::string& name, const ShapeCheck& check);

}  // namespace snapfit
