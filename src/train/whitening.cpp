#include "train/whitening.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/pixels.hpp"

namespace snapfit {
namespace {

/// Added to each eigenvalue of the standardised patches, so that a direction with no signal is not blown up.
constexpr double kFloor = 5e-4;
/// So many give each variance to within about a percent.
constexpr u64 kMostPatches = 1 << 16;

class Square {
 public:
  explicit Square(std::size_t side) : side_(side), values_(side * side) {}

  [[nodiscard]] std::size_t side() const { return side_; }
  double& operator()(std::size_t row, std::size_t column) { return values_[row * side_ + column]; }

 private:
  std::size_t side_;
  std::vector<double> values_;
};

struct Moments {
  std::vector<double> mean;
  Square covariance;
};

/// Calls `visit(values)` for every patch, or for a fixed sample if there are many. They are in a filter's order.
template <class Visit>
void for_patches(const Node& node, const Samples& images, const RowSubset& rows, Visit visit) {
  const u32 count = count_rows(rows, images);
  const auto places = static_cast<u32>(node.output.pixels());
  const u64 total = u64{count} * places;
  std::vector<double> patch;
  for (u32 i = 0; i < lesser(total, kMostPatches); ++i) {
    const RandomBits bits = random_bits(0, Purpose::data, 0, i);
    const u32 image = total > kMostPatches ? to_below(bits.word[0], count) : i / places;
    const auto place = static_cast<int>(total > kMostPatches ? to_below(bits.word[1], places) : i % places);
    const void* row = images.row(rows ? (*rows)[image] : image);
    const int corner = place / node.output.width * node.input.width + place % node.output.width;
    patch.clear();
    for (int channel = 0; channel < node.input.channels; ++channel) {
      for (int y = 0; y < node.window.height; ++y) {
        const int line = corner + channel * node.input.pixels() + y * node.input.width;
        for (int x = 0; x < node.window.width; ++x) patch.push_back(feature_at(row, images.type, line + x));
      }
    }
    visit(patch);
  }
}

/// By Welford's method, in which a large mean cancels nothing.
Moments moments_of(std::size_t size, const Node& node, const Samples& images, const RowSubset& rows) {
  Moments moments{std::vector<double>(size), Square(size)};
  auto& mean = moments.mean;
  Square& sums = moments.covariance;
  std::vector<double> offsets(size);
  double count = 0;
  for_patches(node, images, rows, [&](const std::vector<double>& patch) {
    const double share = 1 / ++count;
    for (std::size_t i = 0; i < size; ++i) {
      offsets[i] = patch[i] - mean[i];
      mean[i] += offsets[i] * share;
      for (std::size_t j = 0; j <= i; ++j) sums(i, j) += offsets[i] * offsets[j] * (1 - share);
    }
  });
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j <= i; ++j) sums(j, i) = sums(i, j) /= count;
  }
  return moments;
}

/// Jacobi's method. It leaves the eigenvalues on the diagonal, and returns the eigenvectors as rows.
Square diagonalize(Square& matrix) {
  constexpr int kMostSweeps = 30;
  constexpr double kNegligible = 1e-9 * kFloor;
  const std::size_t side = matrix.side();
  Square vectors(side);
  for (std::size_t i = 0; i < side; ++i) vectors(i, i) = 1;
  bool turned = true;
  for (int sweep = 0; turned && sweep < kMostSweeps; ++sweep) {
    turned = false;
    for (std::size_t p = 0; p < side; ++p) {
      for (std::size_t q = p + 1; q < side; ++q) {
        if (std::abs(matrix(p, q)) < kNegligible) continue;
        turned = true;
        const double angle = std::atan(2 * matrix(p, q) / (matrix(p, p) - matrix(q, q))) / 2;
        const auto turn = [cosine = std::cos(angle), sine = std::sin(angle)](double& first, double& second) {
          const double before = first;
          first = cosine * before + sine * second;
          second = cosine * second - sine * before;
        };
        for (std::size_t k = 0; k < side; ++k) turn(matrix(p, k), matrix(q, k));
        for (std::size_t k = 0; k < side; ++k) turn(matrix(k, p), matrix(k, q));
        for (std::size_t k = 0; k < side; ++k) turn(vectors(p, k), vectors(q, k));
      }
    }
  }
  return vectors;
}

/// For each value of a patch, that of its channel. A channel that never varies gets 1.
std::vector<double> channel_deviations(Square& covariance, std::size_t taps) {
  std::vector<double> deviations;
  for (std::size_t first = 0; first < covariance.side(); first += taps) {
    double variance = 0;
    for (std::size_t i = first; i < first + taps; ++i) variance += covariance(i, i) / static_cast<double>(taps);
    deviations.insert(deviations.end(), taps, variance > 0 ? std::sqrt(variance) : 1);
  }
  return deviations;
}

/// The weights are large and nearly cancel, so rounding them would change the outputs. With the 8 bits of bf16, they
/// are the same in every precision.
float with_eight_bits(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return static_cast<float>(std::ldexp(std::round(fraction * 256), exponent - 8));
}

}  // namespace

bool whitens(const Graph& graph) { return graph.layers.front().kind == LayerKind::whiten; }

void fit_whitening(Graph& graph, const Samples& images, const RowSubset& rows) {
  const Node& node = graph.nodes.front();
  const auto size = static_cast<std::size_t>(graph.tensors[0].fan_in());
  Moments moments = moments_of(size, node, images, rows);
  Square& matrix = moments.covariance;
  const std::vector<double> deviations = channel_deviations(matrix, size / node.input.channels);
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j < size; ++j) matrix(i, j) /= deviations[i] * deviations[j];
  }
  Square vectors = diagonalize(matrix);
  std::vector<std::size_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return matrix(i, i); });

  std::vector<float> weights;
  std::vector<float> biases;
  for (const double sign : {1, -1}) {
    for (const std::size_t filter : order) {
      const double gain = sign / std::sqrt(std::max(matrix(filter, filter), 0.) + kFloor);
      double of_mean = 0;
      for (std::size_t i = 0; i < size; ++i) {
        weights.push_back(with_eight_bits(gain * vectors(filter, i) / deviations[i]));
        of_mean += weights.back() * moments.mean[i];
      }
      biases.push_back(static_cast<float>(-of_mean));
    }
  }
  graph.tensors[0].fitted = std::move(weights);
  graph.tensors[1].fitted = std::move(biases);
}

}  // namespace snapfit
