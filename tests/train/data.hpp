// Small seeded data sets and options for the trainer's tests.
#pragma once

#include <chrono>
#include <cmath>
#include <thread>
#include <vector>

#include "core/random.hpp"
#include "snapfit/snapfit.hpp"
#include "trained/model_parts.hpp"

namespace snapfit::test {

inline std::vector<double> noise(std::size_t count, u64 seed) {
  std::vector<double> values(count);
  for (u32 i = 0; i < count; ++i) {
    const RandomBits bits = random_bits(seed, Purpose::data, 0, i);
    values[i] = to_normal(bits.word[0], bits.word[1]);
  }
  return values;
}

/// Four features. Class c, of three, lies `gap` away along feature c.
inline Dataset blobs(int rows, u64 seed = 1, double gap = 4) {
  std::vector<double> features = noise(rows * 4, seed);
  std::vector<int> labels(rows);
  for (int row = 0; row < rows; ++row) {
    labels[row] = row % 3;
    features[row * 4 + labels[row]] += gap;
  }
  return {Array::own(std::move(features), {4}), labels};
}

/// Three features. The target is `scale` times (100 + 3 a + b² and some noise), and ignores c.
inline Dataset curve(int rows, u64 seed = 1, double scale = 1) {
  std::vector<double> features = noise(rows * 3, seed);
  std::vector<double> targets = noise(rows, seed + 100);
  for (int row = 0; row < rows; ++row) {
    targets[row] = scale * (100 + 3 * features[row * 3] + std::pow(features[row * 3 + 1], 2) + 0.1 * targets[row]);
  }
  return {Array::own(std::move(features), {3}), targets};
}

/// The target is a wave in the first column, plus 2 for every other one of the last column's categories.
inline Dataset wavy_table(u32 rows, u32 categories, u64 seed) {
  Dataset data;
  data.columns = {{.name = "x"}, {.name = "noise"}, {.name = "kind", .kind = ColumnKind::category}};
  data.targets = {{.name = "y"}};
  for (u32 level = 0; level < categories; ++level) data.columns[2].levels.push_back("k" + std::to_string(level));
  for (u32 row = 0; row < rows; ++row) {
    const RandomBits bits = random_bits(seed, Purpose::data, 0, row);
    const double x = to_uniform(bits.word[0]);
    data.columns[0].numbers.push_back(1e6 * x);
    data.columns[1].numbers.push_back(row % 9 == 0 ? NAN : to_uniform(bits.word[1]));
    data.columns[2].codes.push_back(static_cast<int>(row % categories));
    data.targets[0].numbers.push_back(std::sin(12 * x) + 2 * (row % categories % 2));
  }
  return data;
}

/// Images whose class is whether they are bright or dark.
inline Dataset pictures(int rows, const Shape& shape) {
  const std::size_t width = Array{.shape = shape}.width();
  std::vector<std::uint8_t> pixels(rows * width);
  std::vector<int> labels(rows);
  for (u32 i = 0; i < pixels.size(); ++i) {
    labels[i / width] = static_cast<int>(i / width % 2);
    pixels[i] = (scramble(i, 1, 2) >> 25) + 128 * labels[i / width];
  }
  return {Array::own(std::move(pixels), shape), labels};
}

inline TrainOptions on_cpu(TrainOptions options = {}) {
  options.runtime.device = Device::cpu;
  return options;
}

inline PredictOptions with_spread() { return {.spread = true}; }

inline TrainResult fit(std::string_view model, const Dataset& data, const TrainOptions& options = {}) {
  return train(Network::parse(model), data, on_cpu(options));
}

/// For comparing models whose files differ in the options that they record.
inline std::vector<Weights> weights_of(const Model& model) { return model.parts().members; }

/// Progress is reported by the clock. A callback that waits this long is called at every chance.
inline void outwait_the_reporter() { std::this_thread::sleep_for(std::chrono::milliseconds(16)); }

/// Enough work for several waves on each rank.
inline SweepOptions shared_sweep(const std::string& folder) {
  return {.train = on_cpu({.epochs = 3}),
          .models = {"dense(16) relu dropout(0.1) dense(3)"},
          .vary = {Variation::parse("batch=8,16,32"), Variation::parse("lr=0.003,0.03"), Variation::parse("seed=1..2")},
          .out = folder,
          .ensemble = 3};
}

}  // namespace snapfit::test
