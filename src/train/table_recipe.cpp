// The recipes for tables: ensembles of plain MLPs over binned numbers, sized to the rows.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "train/recipe.hpp"

namespace snapfit {
namespace {

struct Size {
  int members = 8;
  int width = 256;
  float lr = 0.003F;
  float weight_decay = 0.1F;
  float dropout = 0.2F;
  float bin_gain = 1;
  std::size_t bins = 48;
  std::size_t most_bins = 768;  ///< For all numbers together.
  int embed_numbers = 0;
  int statistics = 0;
  std::size_t epochs = 48;
  std::size_t least_steps = 3000;
  std::size_t most_rows_seen = 20'000'000;  ///< By one member over all its epochs.
  /// The weights are averaged over about this share of a run.
  double averaged = 0;
  /// A member stops after this share of the epochs without a better validation score.
  double patience = 0;
};

/// Runs that format version 1 began are finished by these two.
constexpr Size kFirstFull;
constexpr Size kFirstQuick = {.members = 1,
                              .width = 128,
                              .lr = 0.006F,
                              .bins = 32,
                              .most_bins = 384,
                              .epochs = 32,
                              .least_steps = 2000,
                              .most_rows_seen = 5'000'000};

constexpr Size kQuick = kFirstQuick;
constexpr Size kBalanced = {.members = 4,
                            .lr = 0.006F,
                            .weight_decay = 0.1F,
                            .dropout = 0.05F,
                            .bin_gain = 0.3F,
                            .statistics = 2,
                            .averaged = 0.02,
                            .patience = 0.25};
constexpr Size kBest = {.members = 32,
                        .embed_numbers = 4,
                        .statistics = 2,
                        .most_rows_seen = 4'000'000,
                        .averaged = 0.02,
                        .patience = 0.25};

/// One of the settings of `best`. Those with the same gain and embedding train in the same launches.
struct Setting {
  float bin_gain;
  bool embeds_numbers;
  float lr;
  float weight_decay;
  float dropout;
  float l1;
  double length;  ///< As a share of the recipe's epochs.
};

constexpr auto kSettings = std::to_array<Setting>({
    {0.3F, false, 0.006F, 0.03F, 0, 0, 1},
    {0.3F, false, 0.006F, 0.5F, 0.1F, 0, 1},
    {0.3F, false, 0.006F, 0.1F, 0.1F, 0.03F, 1},
    {0.3F, false, 0.003F, 0.3F, 0.2F, 0.1F, 0.25},
    {0, true, 0.006F, 0.03F, 0, 0, 1},
    {0, true, 0.006F, 0.5F, 0.1F, 0, 1},
    {0, true, 0.003F, 0.1F, 0.2F, 0, 1},
    {0, true, 0.006F, 0.1F, 0.1F, 0.03F, 1},
    {1, false, 0.006F, 0.03F, 0, 0, 1},
    {1, false, 0.003F, 0.1F, 0.2F, 0, 1},
    {1, false, 0.006F, 0.1F, 0.1F, 0.03F, 1},
    {1, false, 0.003F, 0.3F, 0.2F, 0.1F, 0.25},
});

constexpr int kHiddenLayers = 3;
constexpr int kFolds = 8;

/// Fewer rows than this leave a fold too small to choose an epoch by.
constexpr std::size_t kLeastRowsToValidate = 200;

FeatureStyle style_for(const Size& size, const Dataset& data, std::size_t rows) {
  constexpr std::size_t kRowsPerBin = 16;
  // The time of an epoch grows with this.
  constexpr std::size_t kMostEncodedValues = 1 << 28;
  const std::size_t each =
      std::min(size.most_bins, kMostEncodedValues / rows) / std::max<std::size_t>(count_binned_columns(data), 1);
  return {.robust = true,
          .bins = static_cast<int>(std::min({size.bins, rows / kRowsPerBin, each})),
          .bin_gain = size.bin_gain,
          .embed_numbers = size.embed_numbers,
          .statistics = size.statistics};
}

Network network_for(const Size& size, const Encoding& encoding) {
  std::vector<Layer> all;
  for (int i = 0; i < kHiddenLayers; ++i) {
    all.insert(all.end(), {layers::dense(size.width), layers::relu(), layers::dropout(size.dropout)});
  }
  all.push_back(layers::dense(encoding.outputs));
  return Network(std::move(all));
}

std::size_t steps_per_epoch(std::size_t rows, int batch) {
  return batch < 1 ? 1 : std::max<std::size_t>(rows / batch, 1);
}

int epochs_for(const Size& size, std::size_t rows, int batch) {
  constexpr std::size_t kMostEpochs = 500;
  const std::size_t enough = std::clamp(size.least_steps / steps_per_epoch(rows, batch), size.epochs, kMostEpochs);
  return static_cast<int>(std::clamp<std::size_t>(size.most_rows_seen / rows, 2, enough));
}

/// Sets what follows from the length of a run.
void set_epochs(const Size& size, int epochs, std::size_t rows, const TrainOptions& options, TrainOptions& usual) {
  constexpr int kLeastPatience = 8;
  usual.epochs = epochs;
  // Whoever names the epochs expects them all.
  if (size.patience > 0 && !options.epochs)
    usual.patience = std::max(kLeastPatience, static_cast<int>(size.patience * epochs));
  if (size.averaged == 0) return;
  const auto per_epoch = static_cast<double>(steps_per_epoch(rows, options.batch.value_or(usual.batch.value_or(1))));
  const double span = std::clamp(size.averaged * options.epochs.value_or(epochs) * per_epoch, 2., 200.);
  usual.ema = static_cast<float>(std::round(1000 - 1000 / span) / 1000);
}

Variant variant_for(const Setting& setting, std::size_t rows, const TrainOptions& options, TrainOptions usual) {
  usual.lr = setting.lr;
  usual.weight_decay = setting.weight_decay;
  usual.dropout = setting.dropout;
  usual.l1 = setting.l1;
  const std::optional<int> patience = usual.patience;
  set_epochs(kBest, std::max(2, static_cast<int>(setting.length * usual.epochs.value_or(1))), rows, options, usual);
  usual.patience = patience;
  return {std::move(usual), options.bin_gain ? 1 : setting.bin_gain, options.embed_numbers || setting.embeds_numbers};
}

const Size& size_of(const std::string& preset, int version) {
  if (preset == "quick") return version == 1 ? kFirstQuick : kQuick;
  if (preset == "best") return kBest;
  return version == 1 ? kFirstFull : kBalanced;
}

}  // namespace

Recipe table_recipe(const std::string& preset, const Dataset& data, const TrainOptions& options, int version) {
  const std::size_t rows = std::max<std::size_t>(data.rows(), 1);
  const int folds = options.member_folds.value_or(rows < kLeastRowsToValidate ? 0 : kFolds);
  const bool validates = options.validation_data != nullptr ||
                         options.validation_fraction.value_or(folds > 1 || !options.split_by.empty() ? 1 : 0) > 0;
  // Settings are mixed by their held-out predictions, and a warm start has its members already.
  if (preset == "best" && (!validates || options.warm_start != nullptr))
    return table_recipe("balanced", data, options, version);
  const Size& size = size_of(preset, version);
  Recipe recipe{.style = style_for(size, data, rows),
                .network = [&size](const Encoding& encoding) { return network_for(size, encoding); },
                .drop_short_batch = true,
                .validation_folds = folds,
                .table_preset = preset};
  TrainOptions& usual = recipe.defaults;
  usual.ensemble = size.members;
  usual.optimizer = Optimizer::adamw;
  usual.lr = size.lr;
  usual.beta2 = 0.95F;
  usual.weight_decay = size.weight_decay;
  usual.schedule = Schedule::cosine;
  usual.warmup = 0.05;
  usual.init = Init::torch;
  usual.batch = static_cast<int>(std::clamp<std::size_t>(std::bit_floor(rows / 256), 256, 2048));
  set_epochs(size, epochs_for(size, rows, options.batch.value_or(*usual.batch)), rows, options, usual);
  if (preset != "best") return recipe;
  for (const Setting& setting : kSettings) recipe.variants.push_back(variant_for(setting, rows, options, usual));
  return recipe;
}

}  // namespace snapfit
