#include "data/named/generated.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/parallel.hpp"
#include "core/random.hpp"
#include "data/labels.hpp"

namespace snapfit {
namespace {

/// One row's own stream of random numbers.
class Draws {
 public:
  Draws(Part part, std::size_t row) : seed_(static_cast<u64>(part)), row_(row) {}

  float between(float low, float high) {
    if (count_ % 4 == 0) bits_ = random_bits(seed_, Purpose::data, row_, count_ / 4);
    return low + (high - low) * to_uniform(bits_.word[count_++ % 4]);
  }

 private:
  u64 seed_;
  u64 row_;
  u32 count_ = 0;
  RandomBits bits_{};
};

template <class Fill>
void fill_rows(std::size_t rows, int threads, Fill fill) {
  constexpr std::size_t kPieces = 64;
  parallel_for(kPieces, threads, [&](std::size_t piece) {
    for (std::size_t row = rows * piece / kPieces; row < rows * (piece + 1) / kPieces; ++row) fill(row);
  });
}

constexpr int kFeatures = 50;

/// A faint slope along every feature, under bends that no linear model can follow.
float regression_target(const float* x) {
  float slope = 0;
  for (int i = 0; i < kFeatures; ++i) slope += i % 2 == 0 ? x[i] : -x[i];
  return 0.2F * slope + std::sin(3 * x[0]) + 2 * x[1] * x[2] + 2 * std::abs(x[3] + x[4]) + 2 * x[5] * x[5];
}

struct Figure {
  const char* name;
  /// From a point to the figure's strokes, which span -1 to 1.
  float (*distance)(float x, float y);
};

float to_dash(float x, float y) { return std::max(std::abs(y), std::abs(x) - 1); }
float to_plus(float x, float y) { return std::min(to_dash(x, y), to_dash(y, x)); }
float to_square(float x, float y) { return std::abs(std::max(std::abs(x), std::abs(y)) - 0.9F); }

constexpr std::array<Figure, 10> kFigures = {{
    {"bar", [](float x, float y) { return to_dash(y, x); }},
    {"corner", [](float x, float y) { return std::min(to_dash(x, y - 0.9F), to_dash(y, x + 0.9F)); }},
    {"cross", [](float x, float y) { return to_plus(0.7F * (x + y), 0.7F * (x - y)); }},
    {"dash", to_dash},
    {"diamond", [](float x, float y) { return 0.7F * std::abs(std::abs(x) + std::abs(y) - 1); }},
    {"equals", [](float x, float y) { return to_dash(x, std::abs(y) - 0.5F); }},
    {"plus", to_plus},
    {"ring", [](float x, float y) { return std::abs(std::sqrt(x * x + y * y) - 0.9F); }},
    {"square", to_square},
    {"tee", [](float x, float y) { return std::min(to_dash(x, y + 0.9F), to_dash(y, x)); }},
}};

constexpr int kSide = 28;

void draw(const Figure& figure, Draws& draws, std::uint8_t* pixels) {
  const float center_x = draws.between(10.5F, 16.5F);
  const float center_y = draws.between(10.5F, 16.5F);
  const float radius = draws.between(6, 10);
  const float angle = draws.between(-0.25F, 0.25F);
  const float thickness = draws.between(1, 2);
  const float along = std::cos(angle) / radius;
  const float aside = std::sin(angle) / radius;
  for (int row = 0; row < kSide; ++row) {
    for (int column = 0; column < kSide; ++column) {
      const float x = static_cast<float>(column) - center_x;
      const float y = static_cast<float>(row) - center_y;
      const float distance = radius * figure.distance(along * x + aside * y, along * y - aside * x);
      *pixels++ = static_cast<std::uint8_t>(200 * std::clamp(thickness - distance, 0.F, 1.F) + draws.between(0, 55));
    }
  }
}

}  // namespace

Dataset generate_regression(Part part, int threads) {
  const std::size_t rows = part == Part::train ? 100'000 : 10'000;
  std::vector<float> features(rows * kFeatures);
  std::vector<float> targets(rows);
  fill_rows(rows, threads, [&](std::size_t row) {
    Draws draws(part, row);
    float* const x = &features[row * kFeatures];
    std::generate_n(x, kFeatures, [&] { return draws.between(-1, 1); });
    targets[row] = regression_target(x) + draws.between(-0.2F, 0.2F);
  });
  return {Array::own(std::move(features), {kFeatures}), targets};
}

Dataset generate_figures(Part part, int threads) {
  const std::size_t rows = part == Part::train ? 20'000 : 2'000;
  std::vector<std::uint8_t> pixels(rows * kSide * kSide);
  std::vector<std::string> labels(rows);
  fill_rows(rows, threads, [&](std::size_t row) {
    Draws draws(part, row);
    const Figure& figure = kFigures[row % kFigures.size()];
    draw(figure, draws, &pixels[row * kSide * kSide]);
    labels[row] = figure.name;
  });
  Dataset data(Array::own(std::move(pixels), {1, kSide, kSide}));
  data.targets = {label_column(labels)};
  return data;
}

}  // namespace snapfit
