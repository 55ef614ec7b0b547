// The recipes for images, and the choice among all recipes.
#include <algorithm>
#include <bit>

#include "core/format.hpp"
#include "train/recipe.hpp"

namespace snapfit {
namespace {

using namespace layers;

/// The side of the images that `cnn` and `resnet9` were laid out for, with some to spare.
constexpr int kSmallSide = 48;

/// Builds a network for images, following the size of its feature maps.
class Stack {
 public:
  explicit Stack(const Shape& image) : height_(image[image.size() - 2]), width_(image.back()) {}

  [[nodiscard]] int shorter_side() const { return std::min(height_, width_); }
  [[nodiscard]] bool larger_than(int side) const { return shorter_side() > 1 && height_ * width_ > side * side; }

  /// For layers that keep the height and the width.
  void add(const std::vector<Layer>& more) { layers_.insert(layers_.end(), more.begin(), more.end()); }

  /// Pads only a map that would otherwise vanish.
  void shrinking_conv(int channels) {
    const int lost = shorter_side() >= 6 ? 2 : 0;
    add({conv(channels, 3, 1, lost > 0 ? 0 : 1), relu()});
    height_ -= lost;
    width_ -= lost;
  }

  void pool(int kernel) {
    if (kernel < 2 || shorter_side() < kernel) return;
    add({maxpool(kernel)});
    height_ /= kernel;
    width_ /= kernel;
  }

  Network finish(int outputs) && {
    add({flatten(), dense(outputs)});
    return Network(std::move(layers_));
  }

 private:
  std::vector<Layer> layers_;
  int height_;
  int width_;
};

std::vector<Layer> normalised_conv(int channels) { return {conv(channels, 3, 1, 1), batchnorm(), relu()}; }

Layer residual_block(int channels) {
  std::vector<Layer> body = normalised_conv(channels);
  const std::vector<Layer> again = body;
  body.insert(body.end(), again.begin(), again.end());
  return residual(std::move(body));
}

Network mlp_network(const Encoding& encoding) { return {dense(128), relu(), dense(encoding.outputs)}; }

Network cnn_network(const Encoding& encoding) {
  Stack stack(encoding.pixel_shape);
  while (stack.larger_than(kSmallSide)) {
    stack.shrinking_conv(16);
    stack.pool(2);
  }
  stack.shrinking_conv(16);
  stack.shrinking_conv(32);
  stack.pool(2);
  return std::move(stack).finish(encoding.outputs);
}

Network resnet9_network(const Encoding& encoding) {
  Stack stack(encoding.pixel_shape);
  while (stack.larger_than(kSmallSide)) {
    stack.add(normalised_conv(32));
    stack.pool(2);
  }
  stack.add(normalised_conv(64));
  for (const int channels : {128, 256, 512}) {
    stack.add(normalised_conv(channels));
    stack.pool(2);
    if (channels != 256) stack.add({residual_block(channels)});
  }
  stack.pool(stack.shorter_side());
  return std::move(stack).finish(encoding.outputs);
}

/// Halves the image until little is left of it. A large one starts with fewer channels.
Network pyramid_network(const Encoding& encoding) {
  Stack stack(encoding.pixel_shape);
  int channels = stack.larger_than(kSmallSide) ? 16 : 32;
  do {
    stack.add(normalised_conv(channels));
    stack.pool(2);
    channels = std::min(2 * channels, 128);
  } while (stack.larger_than(5));
  return std::move(stack).finish(encoding.outputs);
}

struct Dose {
  float lr;
  float weight_decay;
  int batch;
  int epochs;
};

/// AdamW on a cosine. A small set gets smaller batches and more epochs, to make enough steps.
Recipe adamw_recipe(Network (*network)(const Encoding&), Dose dose, const Dataset& data, const TrainOptions& options) {
  constexpr std::size_t kLeastSteps = 600;
  constexpr std::size_t kMostEpochs = 100;
  const std::size_t rows = std::max<std::size_t>(data.rows(), 1);
  Recipe recipe{.network = network};
  TrainOptions& usual = recipe.defaults;
  usual.optimizer = Optimizer::adamw;
  usual.lr = dose.lr;
  usual.weight_decay = dose.weight_decay;
  usual.schedule = Schedule::cosine;
  usual.warmup = 0.05;
  usual.batch = static_cast<int>(std::clamp<std::size_t>(std::bit_floor(rows / 32), 16, dose.batch));
  const int batch = options.batch.value_or(*usual.batch);
  const std::size_t steps_per_epoch = batch < 1 ? 1 : ceil_div<std::size_t>(rows, batch);
  usual.epochs = static_cast<int>(std::clamp<std::size_t>(kLeastSteps / steps_per_epoch, dose.epochs, kMostEpochs));
  return recipe;
}

bool holds_images(const Dataset& data) { return data.array.shape.size() > 1; }
bool is_colour(const Shape& image) { return image.size() == 3 && image[0] > 1; }

Recipe mlp_recipe(const Dataset& data, const TrainOptions& options) {
  return adamw_recipe(mlp_network, {.lr = 0.003F, .weight_decay = 0.05F, .batch = 64, .epochs = 15}, data, options);
}

Recipe cnn_recipe(const Dataset& data, const TrainOptions& options) {
  return adamw_recipe(cnn_network, {.lr = 0.003F, .weight_decay = 0.1F, .batch = 64, .epochs = 8}, data, options);
}

Recipe resnet9_recipe(const Dataset& data, const TrainOptions& options) {
  const Shape& image = data.array.shape;
  Recipe recipe =
      adamw_recipe(resnet9_network, {.lr = 0.002F, .weight_decay = 0.1F, .batch = 512, .epochs = 20}, data, options);
  recipe.defaults.init = Init::torch;
  recipe.defaults.label_smoothing = 0.1F;
  // Grey images are often digits or letters, which a mirror changes.
  recipe.defaults.augment = {.flip = is_colour(image), .shift = Stack(image).shorter_side() / 8};
  recipe.drop_short_batch = true;
  return recipe;
}

Recipe image_recipe(const Dataset& data, const TrainOptions& options) {
  const Shape& image = data.array.shape;
  if (!is_colour(image) && !Stack(image).larger_than(kSmallSide)) return cnn_recipe(data, options);
  Recipe recipe =
      adamw_recipe(pyramid_network, {.lr = 0.003F, .weight_decay = 0.1F, .batch = 128, .epochs = 20}, data, options);
  recipe.defaults.init = Init::torch;
  // Nothing says that these classes survive a mirror.
  recipe.defaults.augment = {.shift = Stack(image).shorter_side() / 16};
  recipe.drop_short_batch = true;
  return recipe;
}

}  // namespace

std::vector<std::string> preset_names() {
  return {"mlp", "cnn", "resnet9", "fastnet", "quick", "balanced", "best", "surrogate"};
}

Recipe plain_recipe(Network network) {
  return {.network = [network = std::move(network)](const Encoding&) { return network; }};
}

Recipe preset_recipe(const std::string& preset, const Dataset& data, const TrainOptions& options, int version) {
  if (preset == "auto") return preset_recipe("", data, options, version);
  if (preset == "best" || preset == "balanced") {
    if (data.holds_pixels()) fail("{} {} is for tables, but the rows are pixels", "preset"_option, preset);
    return table_recipe(preset, data, options, version);
  }
  if (preset == "mlp") return mlp_recipe(data, options);
  if (preset == "surrogate") return surrogate_recipe(data, options);
  if (preset.empty() || preset == "quick") {
    if (!data.holds_pixels()) return table_recipe(preset.empty() ? "balanced" : preset, data, options, version);
    return preset.empty() && holds_images(data) ? image_recipe(data, options) : mlp_recipe(data, options);
  }
  if (preset != "cnn" && preset != "resnet9" && preset != "fastnet")
    fail("unknown preset '{}': choose from {}", preset, join(preset_names()));
  if (!holds_images(data))
    fail("{} needs images, but the rows are plain features (is {} missing?)", preset, "input-shape"_option);
  if (preset == "fastnet") return fastnet_recipe(data, options);
  return preset == "cnn" ? cnn_recipe(data, options) : resnet9_recipe(data, options);
}

}  // namespace snapfit
