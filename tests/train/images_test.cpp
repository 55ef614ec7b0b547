// Whitening, identity weights, augmentation, averaged views and the preset that uses them all.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "core/pixels.hpp"
#include "data.hpp"
#include "model/initial_weights.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/jobs.hpp"
#include "support/stored_run.hpp"
#include "train/hyper.hpp"

namespace snapfit::test {
namespace {

class Images : public testing::Test {
 protected:
  const StoredRun stored_{fixture("pytorch_images.txt")};
  const Shape shape_ = {2, 6, 8};
  const Dataset data_{Array::own(stored_.numbers("x"), shape_), std::vector{0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1}};
};

TEST_F(Images, WhiteningHasPyTorchsEigenvectorsAndKeepsThem) {
  const StateDict first = state_dict(fit("whiten gelu dense(3)", data_, {.lr = 0, .epochs = 1}).model);
  const std::vector<float>& weights = first.at("0.weight").values;
  const std::vector<float> expected = stored_.numbers("filters");
  const std::vector<float> mean = stored_.numbers("patch_mean");
  ASSERT_EQ(weights.size(), 2 * expected.size());
  for (std::size_t filter = 0; filter < 8; ++filter) {
    const auto own = std::span(weights).subspan(8 * filter, 8);
    const auto negative = std::span(weights).subspan(8 * (filter + 8), 8);
    const auto theirs = std::span(expected).subspan(8 * filter, 8);
    // An eigenvector has no sign, and ours have 8 bits.
    EXPECT_LT(std::min(relative_error(own, theirs), relative_error(negative, theirs)), 1. / 256) << filter;
    EXPECT_TRUE(std::ranges::equal(own, negative, {}, std::negate()));
    EXPECT_NEAR(std::inner_product(own.begin(), own.end(), mean.begin(), 0.), -first.at("0.bias").values[filter], 1e-4);
  }
  const StateDict later = state_dict(fit("whiten gelu dense(3)", data_, {.weight_decay = 0.1F}).model);
  EXPECT_EQ(later.at("0.weight").values, weights);
  EXPECT_NE(later.at("0.bias").values, first.at("0.bias").values);
}

TEST_F(Images, WhiteningFitsASampleOfManyPatchesAndSurvivesBlankImages) {
  // Each channel's noise is uniform over half of the range, on top of a brightness that is one of two.
  const Model model = fit("whiten(1) dense(2)", pictures(70, {1, 32, 32}), {.lr = 0, .epochs = 1}).model;
  EXPECT_NEAR(state_dict(model).at("0.weight").values[0], std::sqrt(12.), 0.05);
  const Dataset blank{Array::own(std::vector<float>(4 * 9), {1, 3, 3}), std::vector{0, 1, 0, 1}};
  EXPECT_TRUE(std::isfinite(fit("whiten dense(2)", blank).epochs.back().loss));
}

TEST_F(Images, IdentityWeightsAreDiracs) {
  const Graph graph = build_graph(Network::parse("conv(5,3) dense(300) dense(200)"), shape_);
  std::vector<float> identity(graph.parameters);
  std::vector<float> plain = identity;
  draw_initial_weights(graph, Init::identity, 1, identity);
  draw_initial_weights(graph, Init::torch, 1, plain);
  const std::vector<float> dirac = stored_.numbers("dirac");
  const ParameterTensor& head = *graph.head();
  EXPECT_TRUE(std::ranges::equal(std::span(identity).first(dirac.size()), dirac));
  EXPECT_TRUE(std::equal(&identity[dirac.size()], &identity[head.offset], &plain[dirac.size()]));
  const auto last = std::span(identity).subspan(head.offset, head.size);
  EXPECT_NEAR(300 * std::sqrt(std::inner_product(last.begin(), last.end(), last.begin(), 0.) / head.size), 1, 0.02);
}

TEST_F(Images, ShiftsReflectAsPyTorchsDo) {
  const std::vector<float> image = stored_.numbers("x");
  std::vector<float> shifted;
  for (const bool flip : {false, true}) {
    for (int offsets = 0; offsets < 25; ++offsets) {
      const Jitter jitter{flip, true, offsets / 5 - 2, offsets % 5 - 2};
      for (int pixel = 0; pixel < 48; ++pixel) shifted.push_back(image.at(jitter.source(pixel / 8, pixel % 8, 6, 8)));
    }
  }
  EXPECT_EQ(shifted, stored_.numbers("shifts"));
}

TEST_F(Images, AlternatingFlipsDependOnlyOnTheImageAndTheEpoch) {
  const Augment augment = parse_augment("flip=alternate");
  int flipped = 0;
  for (u32 image = 0; image < 1000; ++image) {
    const bool first = jitter_for(augment, 7, 0, image, {0, image}).flip;
    flipped += first ? 1 : 0;
    for (i64 epoch = 1; epoch < 4; ++epoch)
      ASSERT_EQ(jitter_for(augment, 7, 9 * epoch, 3, {epoch, image}).flip, first == (epoch % 2 == 0));
  }
  EXPECT_NEAR(flipped, 500, 60);
}

TEST_F(Images, ViewsAreAveragedAsInPyTorchAndStored) {
  const Model trained = fit("conv(2,3,stride=2) tanh flatten dense(3)", data_, {.epochs = 1}).model;
  for (const std::string& name : all_names<Tta>()) {
    Design design = trained.parts();
    design.encoding.tta = from_name<Tta>(name);
    const Model made(make_parts(design, {stored_.start(design.graph)}));
    const std::vector<double> values = Model::from_bytes(made.to_bytes()).predict(data_).values;
    EXPECT_LT(relative_error(std::vector<float>(values.begin(), values.end()), stored_.numbers("tta." + name)), 1e-5)
        << name;
  }
}

TEST_F(Images, AWarmStartKeepsTheViewsUnlessTold) {
  const Model model = fit("dense(3)", data_, {.tta = Tta::both}).model;
  EXPECT_EQ(fit("dense(3)", data_, {.warm_start = &model}).model.parts().encoding.tta, Tta::both);
  EXPECT_EQ(fit("dense(3)", data_, {.warm_start = &model, .tta = Tta::none}).model.parts().encoding.tta, Tta::none);
}

TEST_F(Images, AFileHoldsNoBiasThatALayerLacks) {
  const std::string text = "conv(2,3,bias=false) batchnorm(momentum=0.5,eps=0.001,scale=false) dense(3,bias=false)";
  const Model model = fit(text, data_, {.init = Init::torch}).model;
  const Model loaded = Model::from_bytes(model.to_bytes());
  EXPECT_EQ(loaded.network().text(), text);
  EXPECT_EQ(weights_of(loaded), weights_of(model));
  EXPECT_EQ(state_dict(loaded).size(), 6U);
  EXPECT_EQ(loaded.summary().parameters, 36U + 2 + 144);
}

TEST_F(Images, MistakesAreNamed) {
  for (const auto& [text, cause] :
       std::vector<std::pair<std::string, std::string>>{{"relu whiten dense(3)", "must be the first layer"},
                                                        {"whiten(12) dense(3)", "up to 256 values, not 288"},
                                                        {"dense(3,bias=2)", "'bias' must be true or false"},
                                                        {"batchnorm(momentum=0) dense(3)", "momentum must be above 0"},
                                                        {"batchnorm(eps=0) dense(3)", "eps must be from"}})
    EXPECT_TRUE(fails_with([&, &model = text] { return fit(model, data_); }, {cause}));
  EXPECT_TRUE(fails_with([&] { return fit("dense(3)", data_, {.augment = parse_augment("shift=6,reflect")}); },
                         {"--augment", "cannot be reflected"}));
  EXPECT_THROW(parse_augment("flip,reflect"), InputError);
  EXPECT_THROW(fit("dense(3)", blobs(9), {.tta = Tta::flip}), InputError);
  EXPECT_THROW(fit("whiten dense(3)", blobs(9)), InputError);
  EXPECT_THROW(layers::without_bias(layers::relu()), InputError);
}

TEST(Fastnet, IsTheOriginalRecipeOnRowsLikeCifar) {
  std::vector<int> labels(50'000);
  for (int row = 0; row < std::ssize(labels); ++row) labels[row] = row % 10;
  const Dataset data{Array::own(std::vector<std::uint8_t>(labels.size() * 3072), {3, 32, 32}), labels};
  const Recipe recipe = preset_recipe("fastnet", data, {});
  const Hyper hyper = resolve({}, recipe);
  const Settings& settings = hyper.settings;
  EXPECT_EQ(std::pair(hyper.batch, hyper.epochs), std::pair(2000, 8));
  EXPECT_FLOAT_EQ(settings.lr, 0.24F);
  EXPECT_FLOAT_EQ(settings.lr * settings.head_lr_factor * 256 * 256 / 2000, 0.67F);
  EXPECT_FLOAT_EQ(settings.lr * settings.bias_lr_factor / 2000, 0.053F);
  EXPECT_EQ(recipe.defaults.tta, Tta::both);
  EXPECT_EQ(preset_recipe("fastnet", data, {.augment = parse_augment("shift=2")}).defaults.tta, Tta::shift);
  const Graph graph = build_graph(recipe.network({.pixel_shape = {3, 32, 32}, .outputs = 10}), {3, 32, 32});
  EXPECT_EQ(graph.trainable, 312 + 9 * (24 * 64 + 64 * 64 + 64 * 256 + 3 * 256 * 256) + 3 * 1152 + 2570);
}

TEST(Fastnet, FitsImagesOfAnyShape) {
  for (const Shape& shape : std::vector<Shape>{{1, 1, 1}, {3, 1, 40}, {2, 2}, {4, 5, 90}, {3, 224, 224}}) {
    const Network network =
        preset_recipe("fastnet", pictures(4, shape), {}).network({.pixel_shape = shape, .outputs = 7});
    EXPECT_EQ(build_graph(network, shape).outputs(), 7);
  }
}

TEST(Fastnet, Learns) {
  const Dataset data = pictures(64, {3, 5, 6});
  const TrainResult result = train(data, on_cpu({.preset = "fastnet", .epochs = 4, .test = &data}));
  EXPECT_EQ(result.test.value().at("accuracy"), 1);
}

}  // namespace
}  // namespace snapfit::test
