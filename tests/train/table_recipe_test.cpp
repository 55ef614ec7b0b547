#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"
#include "train/recipe.hpp"

namespace snapfit::test {
namespace {

/// The target is a wave in the first column, plus 2 for every other one of the last column's categories.
Dataset wavy_table(u32 rows, u32 categories, u64 seed) {
  Dataset data;
  data.columns = {{.name = "x"}, {.name = "noise"}, {.name = "kind", .kind = ColumnKind::category}};
  data.targets = {{.name = "y"}};
  for (u32 level = 0; level < categories; ++level) data.columns[2].levels.push_back("k" + std::to_string(level));
  for (u32 row = 0; row < rows; ++row) {
    const RandomBits bits = random_bits(seed, Purpose::data, 0, row);
    const double x = to_uniform(bits.word[0]);
    data.columns[0].numbers.push_back(1e6 * x);
    data.columns[1].numbers.push_back(row % 9 == 0 ? NAN : to_uniform(bits.word[1]));
    data.columns[2].codes.push_back(static_cast<int>(row % categories));
    data.targets[0].numbers.push_back(std::sin(12 * x) + 2 * (row % categories % 2));
  }
  return data;
}

double test_r2(u32 rows, u32 categories, TrainOptions options) {
  const Dataset test = wavy_table(300, categories, 2);
  options.test = &test;
  options.runtime.device = Device::cpu;
  return train(wavy_table(rows, categories, 1), options).test->at("r2");
}

TEST(TableRecipe, LearnsFromTenRowsUp) {
  EXPECT_GT(test_r2(10, 2, {.ensemble = 2}), 0.2);
  EXPECT_GT(test_r2(150, 2, {.preset = "quick"}), 0.9);
}

TEST(TableRecipe, LearnsManyCategoriesThroughAnEmbedding) {
  EXPECT_GT(test_r2(2400, 300, {.preset = "quick", .epochs = 20}), 0.9);
}

TEST(TableRecipe, WorkAndMemoryStayBoundedOnMillionsOfRows) {
  constexpr std::size_t kRows = 20'000'000;
  const Recipe recipe = table_recipe("balanced", Dataset(Array{.rows = kRows, .shape = {8}}), {}, kEncodingVersion);
  EXPECT_LE(recipe.defaults.epochs, 2);
  EXPECT_LE(recipe.style.bins * 8 * kRows * sizeof(float), 1U << 30);
}

}  // namespace
}  // namespace snapfit::test
