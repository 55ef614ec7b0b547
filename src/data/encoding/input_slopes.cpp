#include "data/encoding/input_slopes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/pixels.hpp"
#include "data/labels.hpp"

namespace snapfit {
namespace {

/// Differentiates the formulas beside `Feature` by (x - center) / scale. At an edge, x is in the bin above it.
void write_slopes(const Feature& feature, double x, float* slopes) {
  const double z = (x - feature.center) / feature.scale;
  double slope = std::abs(z) <= kLargestInput ? feature.gain : 0;
  if (feature.soft_clip > 0) {
    const double stretch = 1 + z * z / (feature.soft_clip * feature.soft_clip);
    slope /= stretch * std::sqrt(stretch);
  }
  *slopes++ = static_cast<float>(slope);
  if (const std::vector<double>& edges = feature.edges; !edges.empty()) {
    const auto bin = std::upper_bound(edges.begin() + 1, edges.end() - 1, x) - edges.begin() - 1;
    std::fill_n(slopes, edges.size() - 1, 0.F);
    if (x >= edges.front() && x <= edges.back()) {
      slopes[bin] = static_cast<float>(feature.bin_gain * (feature.scale / (edges[bin + 1] / 2 - edges[bin] / 2)));
    }
    slopes += edges.size() - 1;
  }
  for (const double period : feature.periods) {
    const double angle = 2 * std::numbers::pi * (std::fmod(x, period) / period);
    const double speed = 2 * std::numbers::pi * (feature.scale / period);
    *slopes++ = static_cast<float>(speed * std::cos(angle));
    *slopes++ = static_cast<float>(-speed * std::sin(angle));
  }
}

/// Flat rows list their values in the order that the training images had.
bool came_channels_last(const Encoding& encoding, const Array& array) {
  const bool is_flat_like_training = array.shape.size() == 1 && encoding.pixels && encoding.pixels->channels_last;
  return encoding.pixel_shape.size() == 3 && (array.had_channels_last || is_flat_like_training);
}

}  // namespace

InputSlopes::InputSlopes(const Encoding& encoding, const Dataset& data, const Samples& samples)
    : encoding_(encoding), samples_(samples) {
  if (encoding.source == Source::pixels) {
    array_ = data.array;
    shape_ = encoding.pixel_shape;
    const bool is_last = came_channels_last(encoding, array_);
    const std::size_t channels = is_last ? shape_.front() : 1;
    if (is_last) std::ranges::rotate(shape_, shape_.begin() + 1);
    for (std::size_t value = 0; value < samples.width; ++value) {
      const std::size_t input = value % channels * (samples.width / channels) + value / channels;
      runs_.push_back({value, input, input + 1});
    }
    return;
  }
  if (data.array.shape.empty()) {
    columns_.emplace(encoding, data, Notify());
  } else {
    array_ = feature_array(encoding, data);
  }
  shape_ = {static_cast<int>(encoding.features.size())};
  std::size_t first = 0;
  for (std::size_t value = 0; value < encoding.features.size(); ++value) {
    const Feature& feature = encoding.features[value];
    const std::size_t end = first + feature.width();
    if (feature.kind != ColumnKind::category) runs_.push_back({value, first, feature.marks_gaps ? end - 1 : end});
    first = end;
  }
}

void InputSlopes::at(std::size_t row, float* slopes, double* units) const {
  if (encoding_.source == Source::pixels) {
    std::fill_n(slopes, samples_.width, 1.F);
    if (encoding_.channels.empty()) std::fill_n(units, samples_.width, pixel_unit(row));
    for (const Channel& channel : encoding_.channels) units = std::fill_n(units, shape_.back(), 1 / channel.scale);
    return;
  }
  const std::size_t count = encoding_.features.size();
  std::fill_n(units, count, NAN);
  const auto write = [&](auto value_of) {
    for (const Run& run : runs_) {
      const Feature& feature = encoding_.features[run.value];
      const double x = value_of(run.value);
      write_slopes(feature, std::isnan(x) ? feature.fill : x, slopes + run.first);
      if (!std::isnan(x)) units[run.value] = 1 / feature.scale;
    }
  };
  if (columns_) return write([&](std::size_t i) { return (*columns_)[i].numbers[row]; });
  visit_values(array_, [&](auto values) { write([&](std::size_t i) { return values[row * count + i]; }); });
}

/// The encoder decides for each image whether to divide it, and its result shows what it did.
double InputSlopes::pixel_unit(std::size_t row) const {
  if (samples_.type == ElementType::u8) return kPixelScale;
  const auto reach = [](auto values) {
    const auto [least, most] = std::ranges::minmax(values);
    return std::max<double>(-least, most);
  };
  const std::size_t width = samples_.width;
  const double given = visit_values(array_, [&](auto values) { return reach(values.subspan(row * width, width)); });
  const double encoded = reach(std::span(static_cast<const float*>(samples_.row(row)), width));
  const bool trained_on_bytes = encoding_.pixels && encoding_.pixels->scale == PixelScale::bytes;
  return (given == 0 ? trained_on_bytes : encoded < given / 2) ? kPixelScale : 1;
}

}  // namespace snapfit
