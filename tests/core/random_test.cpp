// Statistical checks use fixed seeds, and bounds of about five standard deviations.
#include "core/random.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/batching.hpp"
#include "core/dropout.hpp"
#include "core/pixels.hpp"

namespace snapfit::test {
namespace {

using Words = std::array<u32, 4>;

Words words_of(const RandomBits& bits) { return std::to_array(bits.word); }

/// How far Pearson's statistic for equal counts lies above its mean, in standard deviations.
double unevenness(const std::vector<int>& counts) {
  const auto cells = static_cast<double>(counts.size());
  const double expected = std::accumulate(counts.begin(), counts.end(), 0.0) / cells;
  double statistic = 0;
  for (const int count : counts) statistic += (count - expected) * (count - expected) / expected;
  return (statistic - (cells - 1)) / std::sqrt(2 * (cells - 1));
}

Permutation shuffle(u64 epoch, u32 count) { return {random_bits(1, Purpose::shuffle, epoch, 0), count}; }

TEST(Philox, GivesItsAuthorsKnownAnswers) {
  EXPECT_EQ(words_of(philox(0, {})), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words_of(philox(~u64{0}, {{~0U, ~0U, ~0U, ~0U}})), (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(words_of(philox(0x299f31d0'a4093822, {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}})),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Philox, EveryPartOfTheAddressCounts) {
  const Words base = words_of(random_bits(1, Purpose::weights, 2, 3));
  constexpr u64 kHigh = u64{1} << 40;
  for (const RandomBits& other :
       {random_bits(1 + kHigh, Purpose::weights, 2, 3), random_bits(1, Purpose::shuffle, 2, 3),
        random_bits(1, Purpose::weights, 2 + kHigh, 3), random_bits(1, Purpose::weights, 3, 2)}) {
    EXPECT_NE(words_of(other), base);
  }
}

TEST(Draws, StayInsideTheirRanges) {
  EXPECT_GT(to_uniform(0), 0);
  EXPECT_LT(to_uniform(~0U), 1);
  EXPECT_EQ(to_below(0, 7), 0U);
  EXPECT_EQ(to_below(~0U, 7), 6U);
  EXPECT_LT(std::abs(to_normal(0, 0)), 6);
}

TEST(Draws, NormalsHaveANormalsMoments) {
  constexpr int kCount = 100'000;
  std::array<double, 5> moments{};
  for (u32 i = 0; i < kCount; ++i) {
    const RandomBits bits = random_bits(1, Purpose::data, 0, i);
    const double value = to_normal(bits.word[0], bits.word[1]);
    for (const int power : {1, 2, 4}) moments[power] += std::pow(value, power) / kCount;
  }
  EXPECT_NEAR(moments[1], 0, 0.016);
  EXPECT_NEAR(moments[2], 1, 0.023);
  EXPECT_NEAR(moments[4], 3, 0.16);
}

TEST(Permutation, IsABijectionOfEveryCount) {
  std::vector<u32> counts = {255, 256, 257, 4097, 60'000};
  for (u32 count = 1; count < 70; ++count) counts.push_back(count);
  for (const u32 count : counts) {
    const Permutation order = shuffle(count, count);
    std::vector<int> visits(count);
    for (u32 position = 0; position < count; ++position) ++visits.at(order(position));
    EXPECT_EQ(std::ranges::count(visits, 1), count);
  }
  EXPECT_LT(shuffle(0, 4'000'000'000U)(3'999'999'999U), 4'000'000'000U);
}

TEST(Permutation, PutsEveryRowEverywhereEquallyOften) {
  for (const u32 count : {3U, 10U, 16U, 33U}) {
    std::vector<int> places(count * count);
    for (u64 epoch = 0; epoch < 4000; ++epoch) {
      const Permutation order = shuffle(epoch, count);
      for (u32 position = 0; position < count; ++position) ++places[position * count + order(position)];
    }
    EXPECT_LT(unevenness(places), 6) << count;
  }
}

/// Data is often sorted by class, or cycles through its classes.
TEST(Permutation, MakesNeighboursIndependent) {
  constexpr u32 kRows = 60'000;
  const Permutation order = shuffle(0, kRows);
  for (const u32 distance : {1U, 2U, 256U}) {
    std::vector<int> sorted_pairs(100);
    std::vector<int> cyclic_pairs(64);
    for (u32 position = distance; position < kRows; ++position) {
      const u32 first = order(position - distance);
      const u32 second = order(position);
      ++sorted_pairs[first / 6000 * 10 + second / 6000];
      ++cyclic_pairs[first % 8 * 8 + second % 8];
    }
    EXPECT_LT(unevenness(sorted_pairs), 5) << distance;
    EXPECT_LT(unevenness(cyclic_pairs), 5) << distance;
  }
}

TEST(Batching, TheLastBatchIsShortAndEachEpochHasANewOrder) {
  const Batching batching{.size = 32, .steps_per_epoch = 2};
  const Batch last = batch_at(batching, 33, 5);
  EXPECT_EQ((Words{static_cast<u32>(last.epoch), last.first, last.rows}), (Words{2, 32, 1}));
  const auto first_rows = [](const RowOrder& order) { return Words{order(0), order(1), order(2), order(3)}; };
  EXPECT_NE(first_rows({batching, 1, 0, 33, nullptr}), first_rows({batching, 1, 1, 33, nullptr}));
  const Words subset = {9, 2, 7, 5};
  EXPECT_EQ(first_rows({batching, 1, 0, 4, subset.data()}), subset) << "a full batch is not shuffled";
}

TEST(Dropout, ZeroesItsShareAndKeepsTheMean) {
  constexpr u32 kCount = 200'000;
  for (const float rate : {0.F, 0.1F, 0.5F, 0.9F}) {
    const DropoutMask mask = dropout_mask({.seed = 3}, 0, 1, rate);
    double dropped = 0;
    for (u32 i = 0; i < kCount; ++i) dropped += mask(i) == 0 ? 1 : 0;
    EXPECT_NEAR(dropped / kCount, rate, 5 * std::sqrt(rate * (1 - rate) / kCount));
    EXPECT_FLOAT_EQ(mask.scale * (1 - rate), 1);
  }
  EXPECT_EQ(dropout_mask({.dropout = 0}, 0, 1, 0.5F).threshold, 0U);
}

TEST(Dropout, IsIndependentAcrossValuesStepsLayersAndSeeds) {
  const DropoutMask mask = dropout_mask({.seed = 3}, 7, 1, 0.5F);
  const auto dependence = [&](const DropoutMask& other, u32 distance) {
    std::vector<int> pairs(4);
    for (u32 i = 0; i < 100'000; ++i) ++pairs[(mask(i) == 0 ? 2 : 0) + (other(i + distance) == 0 ? 1 : 0)];
    return unevenness(pairs);
  };
  for (const u32 distance : {1U, 2U, 64U, 256U, 784U, 65'536U}) EXPECT_LT(dependence(mask, distance), 8) << distance;
  EXPECT_LT(dependence(dropout_mask({.seed = 3}, 8, 1, 0.5F), 0), 8);
  EXPECT_LT(dependence(dropout_mask({.seed = 3}, 7, 2, 0.5F), 0), 8);
  EXPECT_LT(dependence(dropout_mask({.seed = 4}, 7, 1, 0.5F), 0), 8);
}

TEST(Jitter, DrawsEveryChangeEquallyOftenAndFillsWithZeros) {
  std::vector<int> changes(2 * 5 * 5);
  for (u32 row = 0; row < 10'000; ++row) {
    const Jitter jitter = jitter_for({.flip = true, .shift = 2}, 1, 0, row);
    ++changes.at((jitter.flip ? 25 : 0) + (jitter.down + 2) * 5 + jitter.right + 2);
  }
  EXPECT_LT(unevenness(changes), 5);
  constexpr Jitter kFlippedDown{.flip = true, .reflect = false, .down = 1, .right = 0};
  EXPECT_EQ(kFlippedDown.source(0, 0, 2, 3), -1);
  EXPECT_EQ(kFlippedDown.source(1, 0, 2, 3), 2);
}

}  // namespace
}  // namespace snapfit::test
