// The recipe for smooth functions with no noise: a small smooth network, trained for long at a rate that falls to zero.
#include <algorithm>
#include <bit>

#include "train/recipe.hpp"

namespace snapfit {
namespace {

constexpr int kHiddenLayers = 3;
constexpr std::size_t kLargestBatch = 512;

/// The last hidden layer is a basis for all outputs, so many of them need a wider one.
int width_for(std::size_t outputs) { return outputs > 16 ? 128 : 64; }

Network network_for(const Encoding& encoding) {
  std::vector<Layer> all;
  for (int i = 0; i < kHiddenLayers; ++i)
    all.insert(all.end(), {layers::dense(width_for(encoding.targets.size())), layers::gelu()});
  all.push_back(layers::dense(encoding.outputs));
  return Network(std::move(all));
}

/// The error falls with about the root of the steps. Only a large network gets fewer, to bound its time.
int epochs_for(const Dataset& data, std::size_t rows, std::size_t batch) {
  constexpr std::size_t kMostSteps = 180'000;
  constexpr std::size_t kLeastSteps = 20'000;
  constexpr std::size_t kMostProducts = 2'500'000'000;  // For each row of a batch.
  const std::size_t width = width_for(data.targets.size());
  const std::size_t inputs = std::max(data.array.width(), data.columns.size());
  const std::size_t products = width * (inputs + (kHiddenLayers - 1) * width + data.targets.size());
  const std::size_t steps =
      std::clamp(kMostProducts / (products * ceil_div(batch, kLargestBatch)), kLeastSteps, kMostSteps);
  return static_cast<int>(ceil_div(steps, ceil_div(rows, batch)));
}

}  // namespace

Recipe surrogate_recipe(const Dataset& data, const TrainOptions& options) {
  const std::size_t rows = std::max<std::size_t>(data.rows(), 1);
  Recipe recipe{.network = network_for, .drop_short_batch = true, .precise = true};
  TrainOptions& usual = recipe.defaults;
  usual.optimizer = Optimizer::adamw;
  usual.lr = 0.005F;
  // With no noise in the data, a long memory of the gradient costs nothing and damps its swings.
  usual.beta1 = 0.98F;
  usual.beta2 = 0.99F;
  usual.weight_decay = 0.003F;
  usual.schedule = Schedule::cosine;
  usual.warmup = 0.02;
  // Small weights start the network as a smooth function, and it stays one.
  usual.init = Init::torch;
  usual.batch = static_cast<int>(std::clamp<std::size_t>(std::bit_floor(rows / 128), 64, kLargestBatch));
  const int batch = options.batch.value_or(*usual.batch);
  usual.epochs = epochs_for(data, rows, batch < 1 ? rows : std::min<std::size_t>(batch, rows));
  return recipe;
}

}  // namespace snapfit
