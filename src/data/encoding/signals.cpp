#include "data/encoding/signals.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/format.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/pixels.hpp"
#include "data/labels.hpp"
#include "model/graph.hpp"

namespace snapfit {
namespace {

/// `for_samples(visit)` calls `visit` with each of a channel's values.
template <class ForSamples>
Channel standardising(ForSamples for_samples) {
  double count = 0;
  double sum = 0;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for_samples([&](double x) {
    ++count;
    sum += x;
    least = std::min(least, x);
    most = std::max(most, x);
  });
  // Encoding refuses what is not finite, and can name its row.
  if (!std::isfinite(sum) || !std::isfinite(most - least)) return {};
  if (least == most) return {least, std::max(1., std::abs(least))};
  const double mean = sum / count;
  const double range = most - least;
  double squares = 0;
  for_samples([&](double x) { squares += (x - mean) / range * ((x - mean) / range); });
  return {mean, range * std::sqrt(squares / count)};
}

}  // namespace

void take_signals_as_given(const Shape& shape, Encoding& encoding) {
  encoding.source = Source::pixels;
  encoding.pixel_shape = signal_shape(shape);
  encoding.pixels = Pixels{};
  encoding.channels.assign(encoding.pixel_shape.front(), {});
}

void fit_signals(const Dataset& data, std::span<const u32> rows, Encoding& encoding) {
  const Array& array = data.array;
  if (array.shape.empty()) {
    fail(
        "the model has layers for signals, but the rows are a table's: {} CHANNELSxLENGTH reads its columns as signals",
        "input-shape"_option);
  }
  take_signals_as_given(array.shape, encoding);
  const std::size_t width = array.width();
  const std::size_t length = encoding.pixel_shape.back();
  visit_values(array, [&](auto values) {
    for (std::size_t channel = 0; channel < encoding.channels.size(); ++channel) {
      encoding.channels[channel] = standardising([&](auto visit) {
        for_rows(rows, array.rows, [&](std::size_t row) {
          std::ranges::for_each(values.subspan(row * width + channel * length, length), visit);
        });
      });
    }
  });
}

Samples encode_signals(const Encoding& encoding, const Dataset& data, int threads) {
  const Array& array = data.array;
  check_shape(encoding.pixel_shape, array);
  const std::size_t width = array.width();
  const std::size_t length = encoding.pixel_shape.back();
  require_memory(array.rows * width * sizeof(float), formatted("standardising {}", counted(array.rows, "signal")));
  const std::shared_ptr<float[]> floats = std::make_shared_for_overwrite<float[]>(array.rows * width);
  visit_values(array, [&](auto values) {
    parallel_for(array.rows, threads_for(values.size(), threads), [&](std::size_t row) {
      std::size_t first = row * width;
      for (const Channel& channel : encoding.channels) {
        std::ranges::transform(values.subspan(first, length), floats.get() + first,
                               [&](double x) { return static_cast<float>((x - channel.center) / channel.scale); });
        first += length;
      }
    });
  });
  const Samples samples{.rows = array.rows, .width = width, .features = {floats, floats.get()}};
  check_finite(samples, data);
  return samples;
}

}  // namespace snapfit
