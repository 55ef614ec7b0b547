#include "snapfit/packed_vector.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <climits>

#include "data/table/text.hpp"

namespace snapfit::test {
namespace {

TEST(PackedVector, NumbersComeBackBitForBit) {
  std::vector<double> values = {0., -0., HUGE_VAL, -HUGE_VAL, 1e-300, -1e300, 0.1 + 0.2, NAN};
  for (int i = -17'000; i <= 17'000; ++i) values.insert(values.end(), {i / 1., i / 100., i / 7.});
  PackedVector<double> packed;
  packed.append(values);
  EXPECT_LT(packed.bytes(), values.size() * sizeof(double));
  ASSERT_EQ(packed.size(), values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(std::bit_cast<std::uint64_t>(packed[i]), std::bit_cast<std::uint64_t>(values[i])) << values[i];
  }
}

TEST(PackedVector, LongValuesTakeNoMoreThanInAVector) {
  std::vector<std::int32_t> codes = {INT_MIN, INT_MAX};
  for (int code = -1; code < 100'000; ++code) codes.push_back(code);
  PackedVector<std::int32_t> packed;
  for (const std::int32_t code : codes) packed.push_back(code);
  EXPECT_TRUE(packed.to_vector() == codes);
  EXPECT_EQ(packed.bytes(), codes.size() * sizeof(std::int32_t));
}

TEST(PackedVector, ATableOfShortCellsIsAboutAsLargeAsItsFile) {
  std::string file = "digit,letter,sparse,tenths\n";
  for (int i = 0; i < 100'000; ++i) {
    file += formatted("{},{},{},0.{}\n", i % 10, "abc"[i % 3], i % 50 == 0 ? 0.123456 : 0, i % 7);
  }
  std::size_t bytes = 0;
  for (const Column& column : read_table(source_of(file), {}).columns) {
    bytes += column.numbers.bytes() + column.codes.bytes();
  }
  EXPECT_LT(bytes, file.size());
}

}  // namespace
}  // namespace snapfit::test
