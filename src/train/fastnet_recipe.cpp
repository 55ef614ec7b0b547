// The network and the numbers are those of airbench94_muon, in Keller Jordan's cifar10-airbench, which was tuned for
// 50,000 images of 32 x 32 pixels in ten classes. The rest of this file fits them to other data.
#include <algorithm>
#include <cmath>
#include <set>

#include "train/problem.hpp"

namespace snapfit {
namespace {

using namespace layers;

constexpr int kBatch = 2000;
constexpr int kFeatures = 256;
constexpr float kMuonRate = 0.24F;
// The original sums its loss over the batch, and divides its outputs by the number of features.
constexpr float kHeadRate = 0.67F * kBatch / (kFeatures * kFeatures);
constexpr float kBiasRate = 0.053F * kBatch;
constexpr float kDecayInStep = 0.004F;

/// The layers before the last, and the pixels that they leave.
struct Trunk {
  std::vector<Layer> layers;
  int height;
  int width;

  explicit Trunk(const Shape& image) : height(image[image.size() - 2]), width(image.back()) {
    constexpr int kMostPixels = 48 * 48;
    const int kernel = std::min(2, side());
    layers = {whiten(kernel), gelu()};
    height -= kernel - 1;
    width -= kernel - 1;
    while (side() > 1 && height * width > kMostPixels) add_group(32);
    for (const int channels : {64, kFeatures, kFeatures}) add_group(channels);
    pool(side());
  }

  [[nodiscard]] int side() const { return std::min(height, width); }

  void add_group(int channels) {
    const Layer filters = without_bias(conv(channels, 3, 1, 1));
    const Layer norm = batchnorm({.momentum = 0.4F, .scale = false});
    layers.push_back(filters);
    pool(std::min(2, side()));
    layers.insert(layers.end(), {norm, gelu(), filters, norm, gelu()});
  }

  void pool(int kernel) {
    if (kernel < 2) return;
    layers.push_back(maxpool(kernel));
    height /= kernel;
    width /= kernel;
  }
};

Network fastnet_network(const Encoding& encoding) {
  std::vector<Layer> all = Trunk(encoding.pixel_shape).layers;
  all.insert(all.end(), {flatten(), without_bias(dense(encoding.outputs))});
  return Network(std::move(all));
}

std::size_t count_classes(const Dataset& data) {
  const Column& target = data.targets.front();
  if (data.targets.size() > 1) return data.targets.size();
  if (target.kind == ColumnKind::category) return target.levels.size();
  std::set<double> values;
  for (const double value : target.numbers) {
    if (!std::isnan(value)) values.insert(value);
  }
  return values.size();
}

/// SGD's largest stable rate falls as the loss curves more sharply in each output, which it does with fewer of them.
float share_of_sgd_rates(const Dataset& data, bool has_classes) {
  const float share =
      has_classes ? static_cast<float>(count_classes(data)) / 10 : static_cast<float>(data.targets.size()) / 40;
  return std::min(share, 1.F);
}

}  // namespace

Recipe fastnet_recipe(const Dataset& data, const TrainOptions& options) {
  constexpr std::size_t kLeastBatch = 32;
  constexpr std::size_t kLeastStepsInEpoch = 20;
  constexpr std::size_t kMostPixelsInBatch = std::size_t{2} * kBatch * 32 * 32;
  constexpr std::size_t kLeastImagesShown = 200'000;
  const Shape& image = data.array.shape;
  const int height = image[image.size() - 2];
  const int width = image.back();
  const std::size_t rows = std::max<std::size_t>(data.rows(), 1);
  const Trunk trunk(image);
  const bool has_classes = infer_task(data, encoding_options({}, {}, options)) == Task::classification;

  Recipe recipe{.network = fastnet_network, .drop_short_batch = true};
  TrainOptions& usual = recipe.defaults;
  const std::size_t wanted = std::min(rows / kLeastStepsInEpoch, kMostPixelsInBatch / height / width);
  usual.batch = static_cast<int>(std::clamp<std::size_t>(wanted, kLeastBatch, kBatch));
  usual.epochs = static_cast<int>(std::clamp<std::size_t>(kLeastImagesShown / rows, 8, 40));
  const int asked = options.batch.value_or(*usual.batch);
  const std::size_t batch = std::min<std::size_t>(asked < 1 ? rows : asked, kBatch);
  const float share = share_of_sgd_rates(data, has_classes);
  usual.optimizer = Optimizer::muon;
  usual.lr = kMuonRate * std::sqrt(static_cast<float>(batch) / kBatch);
  usual.momentum = 0.6F;
  usual.head_lr_factor = share * kHeadRate / kMuonRate / static_cast<float>(trunk.height * trunk.width);
  usual.bias_lr_factor = share * kBiasRate / kMuonRate;
  usual.weight_decay = kDecayInStep / kMuonRate;
  usual.schedule = Schedule::linear;
  usual.init = Init::identity;
  if (has_classes) usual.label_smoothing = 0.2F;

  // Grey images are often digits or letters, and a number may be a place or an angle. A mirror changes both.
  const bool flip = has_classes && image.size() == 3 && image[0] > 1;
  const int shift = has_classes ? std::min(height, width) / 16 : 0;
  usual.augment = {.flip = flip, .shift = shift, .reflect = shift > 0, .alternate = flip};
  // The views are only of kinds that training showed.
  const Augment shown = options.augment.value_or(*usual.augment);
  usual.tta = shown.shift > 0 ? (shown.flip ? Tta::both : Tta::shift) : (shown.flip ? Tta::flip : Tta::none);
  return recipe;
}

}  // namespace snapfit
