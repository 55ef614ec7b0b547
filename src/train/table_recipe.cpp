// The recipe for tables: an ensemble of plain MLPs over binned numbers, sized to the rows.
#include <algorithm>
#include <bit>

#include "train/recipe.hpp"

namespace snapfit {
namespace {

struct Size {
  int members;
  int width;
  float lr;
  std::size_t bins;
  std::size_t most_bins;  ///< For all numbers together.
  std::size_t epochs;
  std::size_t least_steps;
  std::size_t most_rows_seen;  ///< By one member over all its epochs.
};

constexpr Size kFull = {.members = 8,
                        .width = 256,
                        .lr = 0.003F,
                        .bins = 48,
                        .most_bins = 768,
                        .epochs = 48,
                        .least_steps = 3000,
                        .most_rows_seen = 20'000'000};
constexpr Size kQuick = {.members = 1,
                         .width = 128,
                         .lr = 0.006F,
                         .bins = 32,
                         .most_bins = 384,
                         .epochs = 32,
                         .least_steps = 2000,
                         .most_rows_seen = 5'000'000};
constexpr int kHiddenLayers = 3;
constexpr float kDropout = 0.2F;

/// Fewer rows than this leave a fold too small to choose an epoch by.
constexpr std::size_t kLeastRowsToValidate = 200;

FeatureStyle style_for(const Size& size, std::size_t rows) {
  constexpr std::size_t kRowsPerBin = 16;
  constexpr std::size_t kMostEncodedValues = 1 << 28;
  return {.robust = true,
          .bins = static_cast<int>(std::min(size.bins, rows / kRowsPerBin)),
          .most_bins = static_cast<int>(std::min(size.most_bins, kMostEncodedValues / rows)),
          .follow_target = true};
}

Network network_for(const Size& size, const Encoding& encoding) {
  std::vector<Layer> all;
  for (int i = 0; i < kHiddenLayers; ++i) {
    all.insert(all.end(), {layers::dense(size.width), layers::relu(), layers::dropout(kDropout)});
  }
  all.push_back(layers::dense(encoding.outputs));
  return Network(std::move(all));
}

int epochs_for(const Size& size, std::size_t rows, int batch) {
  constexpr std::size_t kMostEpochs = 500;
  const std::size_t steps_per_epoch = batch < 1 ? 1 : std::max<std::size_t>(rows / batch, 1);
  const std::size_t enough = std::clamp(size.least_steps / steps_per_epoch, size.epochs, kMostEpochs);
  return static_cast<int>(std::clamp<std::size_t>(size.most_rows_seen / rows, 2, enough));
}

}  // namespace

Recipe table_recipe(const Dataset& data, const TrainOptions& options, bool quick) {
  const Size& size = quick ? kQuick : kFull;
  const std::size_t rows = std::max<std::size_t>(data.rows(), 1);
  Recipe recipe{.style = style_for(size, rows),
                .network = [&size](const Encoding& encoding) { return network_for(size, encoding); },
                .drop_short_batch = true,
                .validation_folds = rows < kLeastRowsToValidate ? 0 : 8};
  TrainOptions& usual = recipe.defaults;
  usual.ensemble = size.members;
  usual.optimizer = Optimizer::adamw;
  usual.lr = size.lr;
  usual.beta2 = 0.95F;
  usual.weight_decay = 0.1F;
  usual.schedule = Schedule::cosine;
  usual.warmup = 0.05;
  usual.init = Init::torch;
  usual.batch = static_cast<int>(std::clamp<std::size_t>(std::bit_floor(rows / 256), 256, 2048));
  usual.epochs = epochs_for(size, rows, options.batch.value_or(*usual.batch));
  return recipe;
}

}  // namespace snapfit
