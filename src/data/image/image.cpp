#include "data/image/image.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/byte_order.hpp"
#include "data/file_format.hpp"

namespace snapfit {
namespace {

/// EXIF's orientation from 1 to 8, or 1 if it is absent or damaged.
int orientation_of(std::string_view exif) {
  constexpr std::size_t kOrientationTag = 0x0112;
  constexpr std::size_t kEntryBytes = 12;
  const std::endian order = exif.starts_with("MM") ? std::endian::big : std::endian::little;
  const auto field = [&](std::size_t at, std::size_t size) {
    return at + size <= exif.size() ? unsigned_from(exif.substr(at, size), order) : 0;
  };
  const std::size_t directory = field(4, 4);
  for (std::size_t i = 0; i < field(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * kEntryBytes;
    const auto value = static_cast<int>(field(entry + 8, 2));
    if (field(entry, 2) == kOrientationTag && value >= 1 && value <= 8) return value;
  }
  return 1;
}

/// How to walk a scan's pixels so that they come out upright.
struct Walk {
  int height;
  int width;
  long start = 0;
  long down;
  long across;

  Walk(const Scan& scan, int orientation) : height(scan.height), width(scan.width), down(scan.width), across(1) {
    if (orientation >= 5) {
      std::swap(height, width);
      std::swap(down, across);
    }
    const int mirrors = (orientation - 1) % 4;
    if (mirrors == 1 || mirrors == 2) reverse(across, width);
    if (mirrors >= 2) reverse(down, height);
  }

 private:
  void reverse(long& step, int count) {
    start += step * (count - 1);
    step = -step;
  }
};

Image upright_planes(const Scan& scan) {
  const Walk walk(scan, orientation_of(scan.exif));
  const int colours = scan.colours();
  Image image{{colours, walk.height, walk.width}};
  image.pixels.resize(scan.pixels.size() / scan.channels * colours);
  std::uint8_t* to = image.pixels.data();
  for (int colour = 0; colour < colours; ++colour) {
    for (int y = 0; y < walk.height; ++y) {
      for (int x = 0; x < walk.width; ++x) {
        const std::uint8_t* pixel = &scan.pixels[(walk.start + y * walk.down + x * walk.across) * scan.channels];
        const int alpha = scan.channels > colours ? pixel[colours] : 255;
        *to++ = static_cast<std::uint8_t>((pixel[colour] * alpha + 255 * (255 - alpha) + 127) / 255);
      }
    }
  }
  return image;
}

}  // namespace

void Scan::check_size(const std::string& name, std::size_t most_pixels) const {
  const long count = long{width} * height;
  if (std::max(width, height) > limits::kImageSide || count > limits::kImagePixels) {
    fail("{} claims {}x{} pixels; the limit is {} a side and {} in all", name, height, width, limits::kImageSide,
         limits::kImagePixels);
  }
  if (static_cast<std::size_t>(count) > most_pixels) {
    fail("{} is cut short: it is too small for the {}x{} pixels that it claims", name, height, width);
  }
}

Image decode_image(std::string_view content, const std::string& name, const ShapeCheck& check) {
  switch (format_of(content)) {
    case FileFormat::png: return upright_planes(decode_png(content, name, check));
    case FileFormat::jpeg: return upright_planes(decode_jpeg(content, name, check));
    default: fail("{} is not a PNG or JPEG image: it looks like {}", name, looks_like(content));
  }
}

Image with_channels(Image image, int channels) {
  if (image.shape[0] == channels) return image;
  std::vector<std::uint8_t>& pixels = image.pixels;
  const std::size_t plane = pixels.size() / image.shape[0];
  if (channels == 1) {
    for (std::size_t i = 0; i < plane; ++i) {
      pixels[i] = static_cast<std::uint8_t>(
          (299 * pixels[i] + 587 * pixels[plane + i] + 114 * pixels[2 * plane + i] + 500) / 1000);
    }
  }
  pixels.resize(plane * channels);
  for (int channel = 1; channel < channels; ++channel) std::copy_n(pixels.begin(), plane, &pixels[channel * plane]);
  image.shape[0] = channels;
  return image;
}

}  // namespace snapfit
