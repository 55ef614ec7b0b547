#include "data/encoding/pixels.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <type_traits>
#include <vector>

#include "core/format.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "core/pixels.hpp"
#include "data/array/arrange.hpp"
#include "data/array/bytes.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/idle_rows.hpp"
#include "data/labels.hpp"

namespace snapfit {
namespace {

/// Images that are centred and scaled stay below this. Larger values were probably meant to be divided by something.
constexpr double kSuspectPixel = 16;

struct Range {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;

  template <class T>
  void add(std::span<const T> row, bool divided) {
    const double divisor = divided ? 255 : 1;
    if (std::is_integral_v<T> && least <= 0 && most >= 255 / divisor) return;
    T low = row[0];
    T high = row[0];
    for (const T value : row) {
      low = value < low ? value : low;
      high = value > high ? value : high;
    }
    if (!std::isfinite(static_cast<double>(low)) || !std::isfinite(static_cast<double>(high)))
      return;  // Refused later.
    least = std::min(least, low / divisor);
    most = std::max(most, high / divisor);
  }

  [[nodiscard]] bool empty() const { return least > most; }
  [[nodiscard]] double reach() const { return std::max(std::abs(least), std::abs(most)); }
};

/// Whether `row` can only be bytes that were divided by 255: 0, 1 and the fifths between could be anything.
template <class T>
bool is_divided_bytes(std::span<const T> row) {
  bool is_telling = false;
  for (const double value : row) {
    if (!(value >= 0 && value <= 1)) return false;
    const auto byte = static_cast<int>(std::lrint(255 * value));
    if (std::abs(255 * value - byte) > 1e-4) return false;
    is_telling = is_telling || byte % 51 != 0;
  }
  return is_telling;
}

template <class T>
PixelScale scale_of(std::span<const T> values, std::size_t width, std::span<const u32> rows) {
  bool whole = true;
  bool beyond_one = false;
  std::vector<T> sample;
  constexpr std::size_t kSampleValues = 1 << 16;
  for_rows(rows, values.size() / width, [&](std::size_t index) {
    const std::span<const T> row = values.subspan(index * width, width);
    whole = whole && fit_bytes(row);
    beyond_one = beyond_one || (whole && passes_one(row));
    if (sample.size() < kSampleValues) sample.insert(sample.end(), row.begin(), row.end());
  });
  if (whole && beyond_one) return PixelScale::bytes;
  return is_divided_bytes<T>(sample) ? PixelScale::divided_bytes : PixelScale::other;
}

/// For each row, whether it is divided by 255.
std::vector<bool> rows_to_divide(const Encoding& encoding, const Dataset& data) {
  const Array& array = data.array;
  std::vector<bool> divided(array.rows);
  if (!encoding.pixels) {
    divided.assign(array.rows, array.type == ElementType::u8 || (!encoding.large_pixels && holds_bytes(array)));
    return divided;
  }
  const Pixels& pixels = *encoding.pixels;
  // In a file of an image, 255 is white.
  if (!data.files.empty() && pixels.most <= kSuspectPixel) return std::vector(array.rows, true);
  if (pixels.scale == PixelScale::other) return divided;
  visit_values(array, [&](auto values) {
    for (std::size_t index = 0; index < array.rows; ++index) {
      const auto row = values.subspan(index * array.width(), array.width());
      divided[index] = pixels.scale == PixelScale::bytes ? !is_divided_bytes(row) : fit_bytes(row) && passes_one(row);
    }
  });
  return divided;
}

void compare_with_training(const Pixels& pixels, const Array& array, const std::vector<bool>& divided,
                           const Notify& notify) {
  const bool of_bytes = pixels.scale == PixelScale::bytes;
  Range range;
  Range usual;  // Of the rows that came in training's form.
  visit_values(array, [&](auto values) {
    for (std::size_t index = 0; index < array.rows; ++index) {
      const auto row = values.subspan(index * array.width(), array.width());
      (divided[index] == of_bytes ? usual : range).add(row, divided[index]);
    }
  });
  if (const auto others = std::ranges::count(divided, !of_bytes); others > 0) {
    notify(formatted("{} taken for bytes {}, unlike the training images", counted(others, "image was", "images were"),
                     of_bytes ? "that are already divided by 255" : "and divided by 255"));
  }
  if (!usual.empty()) range = usual;
  if (range.empty()) return;
  const double span = pixels.most - pixels.least;
  const bool is_wider = range.least < pixels.least - span / 2 || range.most > pixels.most + span / 2;
  const bool is_fainter = range.reach() > 0 && range.reach() * kSuspectPixel < Range{pixels.least, pixels.most}.reach();
  // A few bright images may lack the negative half by chance.
  const bool is_uncentred = array.rows >= 16 && range.least >= 0 && pixels.least < -span / 4;
  if (!is_wider && !is_fainter && !is_uncentred) return;
  const double unit = of_bytes ? 255 : 1;
  notify(
      formatted("these images range from {:.4g} to {:.4g}, but the training images from {:.4g} to {:.4g}; "
                "give them on that scale",
                range.least * unit, range.most * unit, pixels.least * unit, pixels.most * unit));
}

/// A model of format version 1 knows only whether its images went beyond 1.
void compare_with_bound(bool large_pixels, const Array& array, bool divided, const Notify& notify) {
  if (large_pixels) {
    if (divided) notify("these bytes are divided by 255, but the training images went beyond 1");
    return;
  }
  Range range;
  visit_values(array, [&](auto values) { range.add(values, divided); });
  if (!range.empty() && range.reach() > kSuspectPixel)
    notify(formatted("these images reach {:.4g}, but the training images were scaled to at most 1", range.reach()));
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// Engines divide bytes by 255 themselves, and take floats as they are.
Array for_engines(const Array& array, const std::vector<bool>& divided, int threads) {
  const auto count = static_cast<std::size_t>(std::ranges::count(divided, true));
  if (count == 0 && array.type == ElementType::f32) return array;
  if (count == array.rows && (array.type == ElementType::u8 || holds_bytes(array))) return as_bytes(array);
  const std::size_t width = array.width();
  require_memory(array.rows * width * sizeof(float), formatted("holding {} images as floats", array.rows));
  const std::shared_ptr<float[]> floats = std::make_shared_for_overwrite<float[]>(array.rows * width);
  visit_values(array, [&](auto values) {
    parallel_for(array.rows, threads_for(values.size(), threads), [&](std::size_t row) {
      const float factor = divided[row] ? kPixelScale : 1;
      std::ranges::transform(values.subspan(row * width, width), floats.get() + row * width,
                             [factor](auto value) { return static_cast<float>(value) * factor; });
    });
  });
  return {.data = {floats, floats.get()}, .rows = array.rows, .shape = array.shape};
}

}  // namespace

void check_finite(const Samples& samples, const Dataset& data) {
  for (std::size_t row = 0; row < samples.rows; ++row) {
    const auto* values = static_cast<const float*>(samples.row(row));
    // Counting in fixed groups, with no early exit, lets the compiler use vectors.
    constexpr std::size_t kGroup = 16;
    int bad = 0;
    std::size_t i = 0;
    for (; i + kGroup <= samples.width; i += kGroup) {
      for (std::size_t j = 0; j < kGroup; ++j) bad += std::isfinite(values[i + j]) ? 0 : 1;
    }
    for (; i < samples.width; ++i) bad += std::isfinite(values[i]) ? 0 : 1;
    if (bad > 0) fail("row {} has a value that is NaN or infinite", row_number(data, row));
  }
}

void check_shape(const Shape& shape, const Array& array) {
  const bool either_is_flat = array.shape.size() == 1 || shape.size() == 1;
  if (array.width() == Array{.shape = shape}.width() &&
      (either_is_flat || without_ones(array.shape) == without_ones(shape))) {
    return;
  }
  fail("the model takes rows of {}, but these are {}", shape_text(shape),
       array.shape.empty() ? formatted("a table's (is {} missing?)", "input-shape"_option) : shape_text(array.shape));
}

Pixels fit_pixels(const Dataset& data, std::span<const u32> rows, const Notify& notify) {
  const Array& array = data.array;
  Pixels pixels{.scale = PixelScale::bytes, .channels_last = array.had_channels_last, .resized = array.was_resized};
  Range range;
  visit_values(array, [&](auto values) {
    if (data.files.empty()) pixels.scale = scale_of(values, array.width(), rows);
    for_rows(rows, array.rows, [&](std::size_t row) {
      range.add(values.subspan(row * array.width(), array.width()), pixels.scale == PixelScale::bytes);
    });
  });
  if (range.empty()) return pixels;
  pixels.least = range.least;
  pixels.most = range.most;
  if (!notify) return pixels;
  if (range.reach() > kSuspectPixel)
    notify(formatted("the images reach {:.4g} and are not scaled; training works best near 1", range.reach()));
  if (!data.files.empty() && (range.most - range.least) * kSuspectPixel < 1) {
    notify(
        formatted("the images have almost no contrast: read with 8 bits a channel, they range from {:.0f} to {:.0f}; "
                  "if the files have 16 bits, scale them to about 1 and save them as NPY",
                  255 * range.least, 255 * range.most));
  }
  if (array.shape.size() == 1) {
    notify(
        formatted("rows of {} bytes are taken for pixels and divided by 255; give them as floats if they are a table",
                  array.width()));
  }
  return pixels;
}

Samples encode_pixels(const Encoding& encoding, const Dataset& data, int threads, const Notify& notify) {
  check_shape(encoding.pixel_shape, data.array);
  const std::vector<bool> divided = rows_to_divide(encoding, data);
  if (notify && !divided.empty()) {
    if (encoding.pixels) {
      compare_with_training(*encoding.pixels, data.array, divided, notify);
    } else {
      compare_with_bound(encoding.large_pixels, data.array, divided[0], notify);
    }
  }
  Array array = for_engines(data.array, divided, threads);
  if (array.shape.size() == 1) array = arrange_rows(array, "the data", {.threads = threads}, &encoding);
  Samples samples{.rows = array.rows, .width = array.width(), .type = array.type, .features = array.data};
  if (samples.type == ElementType::f32) check_finite(samples, data);
  return samples;
}

}  // namespace snapfit
