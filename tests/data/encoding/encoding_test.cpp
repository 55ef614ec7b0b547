#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/format.hpp"
#include "data/encoding/encode.hpp"
#include "data/encoding/fit.hpp"
#include "data/encoding/statistics.hpp"
#include "snapfit/names.hpp"
#include "support/errors.hpp"

namespace snapfit::test {
namespace {

using Floats = std::vector<float>;
using Strings = std::vector<std::string>;
constexpr double kGap = NAN;

Column numbers(std::string name, std::vector<double> values, ColumnKind kind = ColumnKind::number) {
  return {.name = std::move(name), .kind = kind, .numbers = std::move(values)};
}

/// An empty string is a gap.
Column words(std::string name, const Strings& values) {
  Column column{.name = std::move(name), .kind = ColumnKind::category};
  for (const std::string& value : values) {
    const auto place = std::ranges::find(column.levels, value) - column.levels.begin();
    column.codes.push_back(value.empty() ? -1 : static_cast<int>(place));
    if (place == std::ssize(column.levels) && !value.empty()) column.levels.push_back(value);
  }
  return column;
}

Column counting(std::string name, std::size_t rows) {
  std::vector<double> values(rows);
  std::iota(values.begin(), values.end(), 0);
  return numbers(std::move(name), values);
}

Dataset table(std::vector<Column> columns, std::vector<Column> targets = {}) {
  Dataset data;
  data.columns = columns.empty() ? std::vector{counting("x", targets[0].size())} : std::move(columns);
  data.targets = targets.empty() ? std::vector{counting("y", data.rows())} : std::move(targets);
  return data;
}

void expect_row(const Samples& samples, std::size_t row, const Floats& expected) {
  ASSERT_EQ(samples.width, expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(static_cast<const float*>(samples.row(row))[i], expected[i], 1e-6) << "row " << row << ", input " << i;
  }
}

Floats first(const std::shared_ptr<const float>& values, std::size_t count) {
  return {values.get(), values.get() + count};
}

TEST(Encoding, PlainFormStandardisesAndMarksGaps) {
  const Dataset data =
      table({numbers("n", {1, 3, kGap}), words("c", {"b", "a", ""}), words("flag", {"Yes", "no", "yes"})});
  const Samples samples = encode(fit_encoding(data, {}), data);
  const float root = std::numbers::sqrt2_v<float>;
  expect_row(samples, 0, {-1, 0, 0, 1, 0, 1 / root});
  expect_row(samples, 1, {1, 0, 1, 0, 0, -root});
  expect_row(samples, 2, {0, 1, 0, 0, 1, 1 / root});
}

TEST(Encoding, RichFormClipsAndBins) {
  const Encoding encoding =
      fit_encoding(table({numbers("n", {0, 1, 2, 3, 4})}), {.style = {.robust = true, .bins = 4}});
  const Samples samples = encode_features(encoding, table({numbers("n", {2.75, 1e300, -1e300})}));
  expect_row(samples, 0, {0.375F / std::sqrt(1 + 0.375F * 0.375F / 9), 0.5, 0.5, 0.25, -0.5});
  expect_row(samples, 1, {3, 0.5, 0.5, 0.5, 0.5});
  expect_row(samples, 2, {-3, -0.5, -0.5, -0.5, -0.5});
}

TEST(Encoding, AMostlyZeroColumnSpendsItsBinsOnTheRest) {
  std::vector<double> sorted(1000);
  std::iota(sorted.begin() + 920, sorted.end(), 1);
  const std::vector<double> edges = bin_edges(sorted, 16);
  EXPECT_EQ(edges.size(), 17U);
  for (std::size_t i = 1; i < edges.size(); ++i) EXPECT_LE(edges[i] - edges[i - 1], 8);
}

TEST(Encoding, AZigzagGetsEdgesAtItsJumpsAndLargerInputs) {
  constexpr int kRows = 1000;
  Column target = numbers("y", {});
  Column noise = numbers("noise", {});
  for (int row = 0; row < kRows; ++row) {
    target.numbers.push_back(row >= 333 && row < 777 ? 1 : 0);
    noise.numbers.push_back(row * 37 % 101);
  }
  const Dataset data = table({counting("x", kRows), noise}, {target});
  const EncodingOptions options{.style = {.robust = true, .bins = 4}};
  const Encoding blind = fit_encoding(table(data.columns, {counting("y", kRows)}), options);
  const Encoding guided = fit_encoding(data, options);
  EXPECT_EQ(guided.features[0].edges, (std::vector<double>{0, 250, 332, 333, 500, 750, 776, 777, 999}));
  EXPECT_GT(guided.features[0].bin_gain * std::sqrt(8), 2);
  EXPECT_EQ(guided.features[1], blind.features[1]);
}

TEST(Encoding, DatesGiveATrendAndCycles) {
  const Dataset data = table({numbers("d", {0, 8, 700}, ColumnKind::date)});
  const Encoding encoding = fit_encoding(data, {});
  const std::vector<double>& periods = encoding.features[0].periods;
  const auto week = std::ranges::find(periods, 7) - periods.begin();
  ASSERT_LT(week, std::ssize(periods));
  const Samples samples = encode_features(encoding, table({numbers("d", {7000 + 1.75}, ColumnKind::date)}));
  const auto* row = static_cast<const float*>(samples.row(0));
  EXPECT_GT(row[0], 2);
  EXPECT_NEAR(row[1 + 2 * week], 1, 1e-6);
  EXPECT_NEAR(row[2 + 2 * week], 0, 1e-6);
}

TEST(Encoding, TinyHugeAndConstantValuesAreOrdinary) {
  for (const auto& [low, high] : {std::pair{1e-200, 3e-200}, {-1e300, 1e300}, {1e15, 1e15 + 2}}) {
    const Dataset data = table({numbers("n", {low, high}), numbers("same", {0.1, 0.1})}, {numbers("y", {low, high})});
    const Encoding encoding = fit_encoding(data, {.task = Task::regression});
    const Samples samples = encode(encoding, data);
    expect_row(samples, 1, {1, 0});
    EXPECT_EQ(first(samples.targets, 2), (Floats{-1, 1}));
    double back = 0;
    decode_outputs(encoding, Floats{1}, {&back, 1});
    EXPECT_DOUBLE_EQ(back, high);
  }
}

TEST(Encoding, ScalingSeesOnlyItsRowsButClassesSeeAll) {
  const Dataset data =
      table({numbers("n", {1, 3, 100}), words("c", {"a", "b", "z"})}, {words("y", {"p", "q", "rare"})});
  const Encoding encoding = fit_encoding(data, {}, std::vector<u32>{0, 1});
  EXPECT_EQ(encoding.features[0].center, 2);
  EXPECT_EQ(encoding.features[1].levels, (Strings{"a", "b"}));
  EXPECT_EQ(class_names(encoding), (Strings{"p", "q", "rare"}));
}

TEST(Encoding, LaterRowsMatchByNameAndValue) {
  const Encoding encoding = fit_encoding(table({numbers("Lot area", {1, 3}), words("c", {"1", "2"})}), {});
  std::string notices;
  const Samples samples =
      encode_features(encoding, table({numbers("c", {2, 9}), counting("extra", 2), words("lot_area", {"3", "1"})}),
                      {.notify = [&](std::string_view notice) { notices += notice; }});
  expect_row(samples, 0, {1, 0, 1});
  expect_row(samples, 1, {-1, 0, 0});
  EXPECT_EQ(notices, "column 'c' has 1 row with a category that was unseen in training");
  EXPECT_TRUE(
      fails_with([&] { return encode_features(encoding, table({counting("c", 1)})); }, {"lacks", "'Lot area'"}));
  EXPECT_TRUE(
      fails_with([&] { return encode_features(encoding, table({counting("c", 1), numbers("Lot area", {INFINITY})})); },
                 {"infinite"}));
}

TEST(Encoding, ManyCategoriesAreEmbeddedLast) {
  const Dataset data = table({words("c", {"b", "a", "a", "b", "once"}), numbers("n", {0, 0, 0, 0, 0})});
  const Encoding encoding = fit_encoding(data, {.style = {.most_one_hot = 2}});
  const Samples samples = encode_features(encoding, data);
  expect_row(samples, 0, {0, 2});
  expect_row(samples, 4, {0, 0});
  EXPECT_EQ(with_embeddings({layers::dense(1)}, encoding), (Network{layers::embed({{3, 4}}), layers::dense(1)}));
}

TEST(Encoding, PixelsAreSharedAndArraysStandardised) {
  const Floats values = {-1, 10, 3, 30};
  const std::vector<int> labels = {26, 2};
  const Dataset images(Array::view(values, {1, 2}), labels);
  const Encoding encoding = fit_encoding(images, {});
  EXPECT_EQ(encode(encoding, images).features.get(), values.data());
  EXPECT_EQ(class_names(encoding), (Strings{"2", "26"}));
  EXPECT_TRUE(
      fails_with([&] { return encode_features(encoding, Dataset(Array::view(values, {2, 2}))); }, {"1x2", "2x2"}));
  EXPECT_TRUE(fails_with([&] { return encode_features(encoding, Dataset(Array::own(Floats{1, NAN}, {2}))); }, {"NaN"}));
  const Dataset flat(Array::view(values, {2}), labels);
  expect_row(encode(fit_encoding(flat, {}), flat), 1, {1, 1});
}

std::string chosen(std::vector<Column> targets, const std::string& network, EncodingOptions options = {}) {
  if (!network.empty()) options.network = Network::parse(network);
  const Encoding encoding = fit_encoding(table({}, std::move(targets)), options);
  return formatted("{} {} {}", name_of(encoding.task), name_of(encoding.loss), encoding.outputs);
}

TEST(Encoding, TheTaskFollowsTargetsFlagsAndWidth) {
  const Column three = numbers("y", {1, 2, 26});
  const Column two = numbers("t", {0, 1, 1});
  const Column text = words("y", {"a", "b", "c"});
  EXPECT_EQ(chosen({three}, ""), "regression mse 1");
  EXPECT_EQ(chosen({three}, "dense(3)"), "classification cross-entropy 3");
  EXPECT_EQ(chosen({three}, "", {.loss = Loss::cross_entropy}), "classification cross-entropy 3");
  EXPECT_EQ(chosen({three}, "dense(2)", {.loss = Loss::gaussian}), "regression gaussian 2");
  EXPECT_EQ(chosen({three, two}, "", {.quantiles = {0.9F, 0.1F}}), "regression quantile 4");
  EXPECT_EQ(chosen({two}, "dense(2)"), "classification cross-entropy 2");
  EXPECT_EQ(chosen({two}, "dense(1)"), "classification binary-cross-entropy 1");
  EXPECT_EQ(chosen({two}, "dense(1)", {.loss = Loss::mse}), "regression mse 1");
  EXPECT_EQ(chosen({text}, "dense(3)", {.loss = Loss::mse}), "classification mse 3");
  EXPECT_EQ(chosen({two, words("u", {"no", "no", "yes"})}, ""), "multilabel binary-cross-entropy 2");
  EXPECT_EQ(chosen({two, numbers("u", {1, 0, 0})}, "dense(2) softmax"), "classification cross-entropy 2");
  EXPECT_EQ(chosen({words("y", {"1", "2", "26"})}, "", {.task = Task::regression}), "regression mse 1");
  EXPECT_TRUE(fails_with([&] { return chosen({text}, "dense(4)"); }, {"4 outputs", "3 classes", "dense(3)"}));
  EXPECT_TRUE(fails_with([&] { return chosen({numbers("y", {0.5, 1, 2})}, "dense(3)"); }, {"regression", "dense(1)"}));
  EXPECT_TRUE(fails_with([&] { return chosen({text}, "", {.task = Task::regression}); }, {"must hold numbers"}));
  EXPECT_TRUE(fails_with([&] { return chosen({text}, "", {.task = Task::classification, .loss = Loss::poisson}); },
                         {"does not suit"}));
  EXPECT_TRUE(fails_with([&] { return chosen({words("y", {"a", "a"})}, ""); }, {"only one class"}));
  EXPECT_TRUE(fails_with([&] { return chosen({numbers("y", {1, kGap})}, ""); }, {"row 2"}));
  EXPECT_TRUE(fails_with([&] { return chosen({numbers("y", {1, -1})}, "", {.loss = Loss::poisson}); }, {"counts"}));
}

std::vector<double> decoded(const Column& target, const EncodingOptions& options, const Floats& outputs) {
  const Encoding encoding = fit_encoding(table({}, {target}), options);
  std::vector<double> values(prediction_names(encoding).size());
  decode_outputs(encoding, outputs, values);
  return values;
}

TEST(Encoding, OutputsComeBackInTheTargetsUnits) {
  using Values = std::vector<double>;
  const Column target = numbers("y", {2, 6});
  EXPECT_EQ(decoded(target, {.loss = Loss::poisson}, {0}), Values{4});
  EXPECT_EQ(decoded(target, {.loss = Loss::gaussian}, {1, 0}), (Values{6, 2}));
  EXPECT_EQ(decoded(target, {.quantiles = {0.1F, 0.9F}}, {-1, 2}), (Values{2, 8}));
  EXPECT_EQ(decoded(target, {}, {1000, 1000}), (Values{0.5, 0.5}));
  EXPECT_NEAR(decoded(target, {.loss = Loss::binary_cross_entropy}, {std::log(3.F)})[1], 0.75, 1e-7);
  EXPECT_EQ(decoded(target, {.loss = Loss::mse, .network = Network::parse("dense(1) sigmoid")}, {0.5}), Values{3});
}

TEST(Encoding, WeightsHaveAMeanOfOne) {
  Dataset data = table({}, {words("y", {"a", "a", "b", "a"})});
  const Encoding encoding = fit_encoding(data, {});
  EXPECT_EQ(encode(encoding, data).weights, nullptr);
  data.weights = {2, 4, 8, 2};
  EXPECT_EQ(first(encode(encoding, data).weights, 4), (Floats{0.5, 1, 2, 0.5}));
  data.weights[2] = 1;
  EXPECT_EQ(first(encode(encoding, data, {.balance_classes = true}).weights, 4), (Floats{0.5, 1, 2, 0.5}));
  data.weights[2] = -1;
  EXPECT_TRUE(fails_with([&] { return encode(encoding, data); }, {"row 3"}));
  EXPECT_EQ(first(encode(encoding, table({}, {words("y", {"b", "new"})})).weights, 2), (Floats{2, 0}));
}

Encoding varied_encoding() {
  Column date = numbers("d", {0.1, 400, kGap, 9}, ColumnKind::date);
  date.spelling = {',', DateOrder::month_first};
  const Dataset data = table(
      {date, words("c\"\n", {"ü", "b", "b", ""}), words("e", {"p", "q", "r", "r"}), words("b", {"y", "n", "n", "y"})});
  return fit_encoding(
      data, {.style = {.robust = true, .bins = 8, .embed_numbers = 2, .most_one_hot = 2}, .quantiles = {0.1F, 0.7F}});
}

TEST(EncodingJson, ComesBackExactly) {
  EXPECT_EQ(encoding_from_json(encoding_to_json(varied_encoding())), varied_encoding());
}

constexpr std::string_view kStored =
    R"({"source":"table","features":[{"name":"n","kind":"number","center":1,"scale":2,"edges":[0,4]},)"
    R"({"name":"c","kind":"category","levels":["a","b"]}],"task":"classification","loss":"cross-entropy",)"
    R"("targets":[{"name":"y","classes":["p","q"]}],"outputs":2})";

TEST(EncodingJson, StoredTextKeepsItsMeaning) {
  expect_row(encode_features(encoding_from_json(kStored), table({numbers("n", {3}), words("c", {"b"})})), 0,
             {1, 0.5, 0, 1});
}

TEST(EncodingJson, RefusesWhatIsInconsistent) {
  const std::vector<std::pair<std::string, std::string>> changes = {
      {"\"scale\":2", "\"scale\":0"},
      {"\"scale\":2", "\"scale\":1e999"},
      {"\"scale\":2", "\"scale\":\"2\""},
      {"\"scale\"", "\"novel\""},
      {"[0,4]", "[4,4]"},
      {"[0,4]", "[4]"},
      {"\"b\"]", "\"a\"]"},
      {"\"name\":\"c\"", "\"name\":\"n\""},
      {"\"table\"", "\"pixels\""},
      {"\"table\"", "\"array\""},
      {"\"outputs\":2", "\"outputs\":3"},
      {"\"outputs\":2", "\"outputs\":4294967298"},
      {"\"outputs\":2", "\"outputs\":1"},
      {"cross-entropy", "poisson"},
      {"[\"p\",\"q\"]", "[]"},
      {"\"number\"", "\"text\""},
      {"\"edges\":[0,4]", "\"embedding_size\":4"},
      {"[0,4]", std::string(100'000, '[') + std::string(100'000, ']')},
      {"2}", "2"}};
  for (const auto& [from, to] : changes) {
    std::string text(kStored);
    text.replace(text.find(from), from.size(), to);
    EXPECT_TRUE(fails_with<InputError>([&] { return encoding_from_json(text); }, {"the encoding is not valid"}))
        << to.substr(0, 30);
  }
}

}  // namespace
}  // namespace snapfit::test
