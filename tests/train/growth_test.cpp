// The ways that save memory and time on many classes or columns give the answers of the plain ways.
#include <gtest/gtest.h>

#include "data.hpp"
#include "data/encoding/encode.hpp"
#include "train/first_layer.hpp"

namespace snapfit::test {
namespace {

Model random_model(const std::string& text, Encoding encoding, int members) {
  Design design = make_design(Network::parse(text), std::move(encoding));
  std::vector<Weights> all;
  for (int member = 0; member < members; ++member) {
    const std::vector<double> values = noise(design.graph.parameters, member + 7);
    Weights& weights = all.emplace_back(values.begin(), values.end());
    // Running variances must be positive.
    for (int i = design.graph.trainable; i < design.graph.parameters; ++i) weights[i] = 0.5F + std::abs(weights[i]);
  }
  return Model(make_parts(std::move(design), std::move(all)));
}

Encoding array_encoding(int features) {
  Encoding encoding{.source = Source::array, .targets = {{.name = "target"}}};
  for (int i = 0; i < features; ++i) encoding.features.push_back({.name = std::to_string(i)});
  return encoding;
}

TEST(Growth, BlocksGiveTheScoresOfTheWhole) {
  constexpr int kClasses = 1100;
  constexpr int kRows = 1000;
  Encoding encoding = array_encoding(2);
  encoding.task = Task::classification;
  encoding.loss = Loss::cross_entropy;
  encoding.outputs = kClasses;
  for (int i = 0; i < kClasses; ++i) encoding.targets[0].classes.push_back(std::to_string(i));
  const Model model = random_model("dense(1100)", encoding, 4);
  ASSERT_LT(block_rows(model.parts()), kRows);
  std::vector<int> labels(kRows);
  for (int row = 0; row < kRows; ++row) labels[row] = row % 7;
  const Dataset data(Array::own(noise(2 * kRows, 1), {2}), labels);

  const Evaluation whole = evaluate(model, data);
  const Evaluation lean = evaluate(model, data, {.keep_probabilities = false});
  EXPECT_TRUE(lean.predictions.values.empty());
  EXPECT_EQ(lean.metrics, whole.metrics);
  EXPECT_EQ(lean.errors, whole.errors);
  EXPECT_EQ(lean.confidence.back(),
            whole.predictions.values[(kRows - 1) * kClasses + whole.predictions.classes.back()]);
  std::vector<int> classes;
  model.predict_in_blocks(data, {}, [&](std::size_t first, const Predictions& block) {
    EXPECT_EQ(first, classes.size());
    EXPECT_EQ(block.values.front(), whole.predictions.values[first * kClasses]);
    classes.insert(classes.end(), block.classes.begin(), block.classes.end());
  });
  EXPECT_EQ(classes, whole.predictions.classes);
}

TEST(Growth, CorrectedSumsGiveTheOutputsOfShuffledRows) {
  constexpr std::size_t kWidth = 21;
  constexpr u32 kRows = 13;
  const Permutation order(random_bits(1, Purpose::shuffle, 0, 1), kRows);
  std::vector<double> values = noise(kRows * kWidth, 3);
  for (std::size_t row = 0; row < kRows; ++row) values[row * kWidth + kWidth - 1] = static_cast<double>(row % 5);

  for (const char* text : {"dense(1)", "dense(3) tanh residual(dense(3) gelu) batchnorm dense(1)",
                           "embed(5,2) batchnorm dropout(0.5) dense(4) relu dense(1)"}) {
    const Model model = random_model(text, array_encoding(kWidth), 2);
    const ModelParts& parts = model.parts();
    ASSERT_TRUE(FirstLayerSums::suits(parts)) << text;
    const auto samples_of = [&](const std::vector<double>& rows) {
      return encode_features(parts.encoding, Dataset(Array::view(rows, {kWidth})));
    };
    const Samples samples = samples_of(values);
    for (const std::size_t feature : {kWidth - 3, kWidth - 1}) {
      std::vector<double> shuffled = values;
      for (u32 row = 0; row < kRows; ++row) shuffled[row * kWidth + feature] = values[order(row) * kWidth + feature];
      std::vector<float> came(2 * kRows);
      std::vector<float> right(2 * kRows);
      FirstLayerSums(parts, samples, 1, {}).shuffled(feature, order)(0, kRows, came);
      predictor_for(parts, kRows, {})->forward(samples_of(shuffled), right);
      for (std::size_t i = 0; i < came.size(); ++i) EXPECT_NEAR(came[i], right[i], 1e-4) << text;
    }
  }
  EXPECT_FALSE(FirstLayerSums::suits(random_model("layernorm dense(1)", array_encoding(kWidth), 1).parts()));
}

}  // namespace
}  // namespace snapfit::test
