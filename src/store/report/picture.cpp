#include "store/report/picture.hpp"

#include <nettle/base64.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "core/format.hpp"

namespace snapfit::report {
namespace {

constexpr std::size_t kLongestSide = 128;

struct Thumbnail {
  std::size_t channels = 1;
  std::size_t height = 0;
  std::size_t width = 0;
  std::vector<double> values;  ///< With a pixel's channels together.
};

Thumbnail thumbnail_of(const Array& images, std::size_t row) {
  const Shape& shape = images.shape;
  const auto width = static_cast<std::size_t>(shape.back());
  const auto height = static_cast<std::size_t>(shape[shape.size() - 2]);
  const std::size_t stride = (std::max(width, height) + kLongestSide - 1) / kLongestSide;
  Thumbnail small = {.channels = shape.size() == 3 && shape.front() == 3 ? 3U : 1U,
                     .height = (height + stride - 1) / stride,
                     .width = (width + stride - 1) / stride};
  for (std::size_t y = 0; y < height; y += stride) {
    for (std::size_t x = 0; x < width; x += stride) {
      for (std::size_t channel = 0; channel < small.channels; ++channel) {
        const double value = value_at(images, row, (channel * height + y) * width + x);
        small.values.push_back(std::isfinite(value) ? value : 0);
      }
    }
  }
  return small;
}

std::vector<std::uint8_t> to_bytes(const std::vector<double>& values, bool stretch) {
  const auto [low, high] = std::ranges::minmax(values);
  std::vector<std::uint8_t> bytes(values.size());
  std::ranges::transform(values, bytes.begin(), [&, low = low, range = high - low](double value) {
    if (stretch) value = range > 0 && std::isfinite(range) ? (value - low) / range * 255 : 0;
    return static_cast<std::uint8_t>(std::lround(value));
  });
  return bytes;
}

std::vector<std::uint8_t> to_png(const Thumbnail& small, const std::vector<std::uint8_t>& pixels) {
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = static_cast<png_uint_32>(small.width),
                     .height = static_cast<png_uint_32>(small.height),
                     .format = small.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::uint8_t> png(size);
  if (png_image_write_to_memory(&image, png.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
    fail<Error>("cannot draw a picture for the report: {}", static_cast<const char*>(image.message));
  }
  png.resize(size);
  return png;
}

}  // namespace

std::string picture_address(const Array& images, std::size_t row) {
  const Thumbnail small = thumbnail_of(images, row);
  const std::vector<std::uint8_t> png = to_png(small, to_bytes(small.values, images.type != ElementType::u8));
  std::string encoded(BASE64_ENCODE_RAW_LENGTH(png.size()), '\0');
  base64_encode_raw(encoded.data(), png.size(), png.data());
  return "data:image/png;base64," + encoded;
}

double value_at(const Array& array, std::size_t row, std::size_t index) {
  const std::size_t at = row * array.width() + index;
  if (array.type == ElementType::u8) return static_cast<const std::uint8_t*>(array.data.get())[at];
  if (array.type == ElementType::f32) return static_cast<const float*>(array.data.get())[at];
  return static_cast<const double*>(array.data.get())[at];
}

}  // namespace snapfit::report
