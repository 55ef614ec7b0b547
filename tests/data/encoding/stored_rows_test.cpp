// Rows as training stores them, and the statistics of categories.
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "core/format.hpp"
#include "core/random.hpp"
#include "data/encoding/encode.hpp"
#include "data/encoding/fit.hpp"
#include "data/encoding/input_places.hpp"
#include "support/errors.hpp"

namespace snapfit::test {
namespace {

constexpr u32 kRows = 3000;
constexpr FeatureStyle kRich = {.robust = true, .bins = 12, .bin_gain = 0.5F, .embed_numbers = 2, .statistics = 2};

double uniform(u64 stream, u32 row) { return to_uniform(random_bits(3, Purpose::data, stream, row).word[0]); }

template <class Value>
Column numbers(std::string name, Value value, ColumnKind kind = ColumnKind::number) {
  Column column{.name = std::move(name), .kind = kind};
  for (u32 row = 0; row < kRows; ++row) column.numbers.push_back(value(row));
  return column;
}

Column categories(std::string name, int levels, u64 stream) {
  Column column{.name = std::move(name), .kind = ColumnKind::category};
  for (int level = 0; level < levels; ++level) column.levels.push_back(formatted("c{}", level));
  for (u32 row = 0; row < kRows; ++row)
    column.codes.push_back(row % 31 == 0 ? -1 : static_cast<int>(levels * std::pow(uniform(stream, row), 2)));
  return column;
}

/// The target is noise.
Dataset awkward_table() {
  Dataset data;
  data.columns = {numbers("plain", [](u32 row) { return row % 7 == 0 ? NAN : uniform(0, row); }),
                  categories("few", 5, 1),
                  numbers("far", [](u32 row) { return 1e12 + row % 50; }),
                  numbers("huge", [](u32 row) { return 1e300 * uniform(2, row); }),
                  numbers("tiny", [](u32 row) { return 1e-300 * uniform(3, row); }),
                  numbers("clumped", [](u32 row) { return 1e9 * (row % 3) + row % 4; }),
                  categories("many", 40, 4),
                  numbers(
                      "day", [](u32 row) { return 19000 + row / 4.; }, ColumnKind::date),
                  numbers("same", [](u32) { return 4.; }),
                  categories("most", 400, 5)};
  data.targets = {numbers("y", [](u32 row) { return uniform(6, row); })};
  return data;
}

const float* row_of(const Samples& samples, std::size_t row) { return static_cast<const float*>(samples.row(row)); }

void expect_same_inputs(const Samples& stored, const Samples& expected) {
  const Samples actual = expanded(stored);
  ASSERT_EQ(actual.width, expected.width);
  for (std::size_t i = 0; i < expected.rows * expected.width; ++i)
    ASSERT_NEAR(row_of(actual, 0)[i], row_of(expected, 0)[i], 1e-4) << "input " << i % expected.width;
}

TEST(StoredRows, ExpandToTheInputsThatPredictionGets) {
  const Dataset data = awkward_table();
  for (const FeatureStyle& style : {FeatureStyle(), kRich}) {
    const Encoding encoding = fit_encoding(data, {.style = style});
    const Samples stored = encode(encoding, data, {.store_short = true});
    EXPECT_LT(stored.row_bytes(), 3 * stored.width);
    expect_same_inputs(stored, encode(encoding, data));
  }
}

TEST(StoredRows, AreTheSameForFoldsThatScaleDifferently) {
  Dataset data = awkward_table();
  data.columns = {data.columns[0], data.columns[1], data.columns[2], data.columns[6]};
  std::vector<u32> early(40);
  std::iota(early.begin(), early.end(), 0);
  const EncodingOptions options{.style = {.robust = true, .bins = 6}};
  const Encoding first = fit_encoding(data, options);
  const Encoding second = fit_encoding(data, options, early);
  ASSERT_NE(first.features[3].levels, second.features[3].levels);
  const Samples a = encode(first, data, {.store_short = true, .like = &first});
  const Samples b = encode(second, data, {.store_short = true, .like = &first});
  ASSERT_EQ(a.row_bytes(), 4 * sizeof(float));
  ASSERT_EQ(b.row_bytes(), a.row_bytes());
  EXPECT_EQ(std::memcmp(a.row(0), b.row(0), kRows * a.row_bytes()), 0);
  expect_same_inputs(b, encode(second, data));
}

/// Of each statistic's mean with the target.
std::vector<double> correlations(const Encoding& encoding, const Samples& stored) {
  const Samples rows = expanded(stored);
  const std::size_t first = InputPlaces(encoding).code(0) - CategoryStatistic::kWidth * encoding.statistics.size();
  std::vector<double> all;
  for (std::size_t i = 0; i < encoding.statistics.size(); ++i) {
    double product = 0;
    double square = 0;
    for (u32 row = 0; row < kRows; ++row) {
      const double mean = row_of(rows, row)[first + CategoryStatistic::kWidth * i];
      product += mean * *rows.target(row, 1);
      square += mean * mean;
    }
    all.push_back(product / std::sqrt(square * kRows));
  }
  return all;
}

TEST(CategoryStatistics, KeepARowsOwnTargetOutOfItsTrainingInputs) {
  const Dataset data = awkward_table();
  const Encoding encoding = fit_encoding(data, {.style = kRich});
  ASSERT_EQ(encoding.statistics.size(), 3U);
  EXPECT_GT(correlations(encoding, encode(encoding, data)).back(), 0.5);
  const EncodeOptions training{.store_short = true, .fitted_rows = std::span<const u32>()};
  for (const double leak : correlations(encoding, encode(encoding, data, training))) EXPECT_LT(std::abs(leak), 0.08);
}

TEST(CategoryStatistics, KeepItsGroupsTargetsOutToo) {
  Dataset data = awkward_table();
  data.groups = data.columns.back();
  data.targets = {numbers("y", [&](u32 row) { return uniform(7, static_cast<u32>(data.groups->codes[row])); })};
  const Encoding encoding = fit_encoding(data, {.style = kRich});
  // No row meets one of its category outside its own group, so only the smaller category has anything to say.
  ASSERT_EQ(encoding.statistics.size(), 1U);
  EXPECT_EQ(encoding.statistics[0].features, std::vector{6});
}

TEST(CategoryStatistics, IgnoreTheTargetsOfHeldOutRows) {
  Dataset data = awkward_table();
  std::vector<u32> training(kRows - 500);
  std::iota(training.begin(), training.end(), 0);
  const Encoding encoding = fit_encoding(data, {.style = kRich}, training);
  data.targets = {numbers("y", [](u32 row) { return row < kRows - 500 ? uniform(6, row) : 9; })};
  EXPECT_EQ(fit_encoding(data, {.style = kRich}, training).statistics, encoding.statistics);
}

TEST(CategoryStatistics, FollowAShuffledColumn) {
  const Dataset data = awkward_table();
  const Encoding encoding = fit_encoding(data, {.style = kRich});
  const Samples rows = encode_features(encoding, data);
  for (const std::size_t feature : {0, 6, 9}) {
    Dataset changed = data;
    Column& column = changed.columns[feature];
    const Column& given = data.columns[feature];
    column.numbers = {};
    column.codes = {};
    for (u32 row = kRows; row-- > 0;)
      given.codes.empty() ? column.numbers.push_back(given.numbers[row]) : column.codes.push_back(given.codes[row]);
    const Samples expected = encode_features(encoding, changed);
    const InputPlaces places(encoding);
    for (u32 row = 0; row < 200; ++row) {
      std::vector<float> inputs(row_of(rows, row), row_of(rows, row + 1));
      places.for_each_change(feature, row_of(rows, row), row_of(rows, kRows - 1 - row),
                             [&](std::size_t input, float value) { inputs[input] = value; });
      ASSERT_EQ(inputs, std::vector(row_of(expected, row), row_of(expected, row + 1)));
    }
  }
}

TEST(CategoryStatistics, ComeBackFromJsonOrAreRefused) {
  const Encoding encoding = fit_encoding(awkward_table(), {.style = kRich});
  EXPECT_EQ(encoding_from_json(encoding_to_json(encoding)), encoding);
  const auto refuses = [&](auto damage) {
    Encoding damaged = encoding;
    damage(damaged.statistics.back());
    return fails_with([&] { return encoding_from_json(encoding_to_json(damaged)); }, {"statistic"});
  };
  EXPECT_TRUE(refuses([](CategoryStatistic& statistic) { statistic.features[0] = 0; }));
  EXPECT_TRUE(refuses([](CategoryStatistic& statistic) { statistic.features[1] = 99; }));
  EXPECT_TRUE(refuses([](CategoryStatistic& statistic) { statistic.keys.back() = 1L << 40; }));
  EXPECT_TRUE(refuses([](CategoryStatistic& statistic) { statistic.sums.pop_back(); }));
  EXPECT_TRUE(refuses([](CategoryStatistic& statistic) { statistic.mean_scale = 0; }));
}

}  // namespace
}  // namespace snapfit::test
