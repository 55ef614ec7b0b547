#include "engine/fused/waves.hpp"

#include <gtest/gtest.h>

#include "core/random.hpp"

namespace snapfit::fused {
namespace {

TEST(Waves, TakeEachMemberThroughEachStepOnceAndInOrder) {
  for (u32 trial = 0; trial < 300; ++trial) {
    const RandomBits bits = random_bits(1, Purpose::data, trial, 0);
    const auto draw = [&](int word, u32 most) { return static_cast<int>(1 + to_below(bits.word[word], most)); };
    const StepRange steps{trial, draw(0, 500)};
    const WaveLimits most{draw(1, 40), draw(2, 300), static_cast<double>(trial % 5)};
    std::vector<i64> reached(draw(3, 100), steps.first);
    const int members = static_cast<int>(reached.size());
    for (const Wave& wave : plan_waves(members, steps, most)) {
      ASSERT_LE(wave.count, lesser(members, most.members));
      ASSERT_LE(wave.steps.count, most.steps);
      for (int place = wave.first_position; place < wave.first_position + wave.count; ++place) {
        ASSERT_EQ(reached[place % members], place < members ? wave.steps.first : wave.steps.end());
        reached[place % members] += wave.steps.count;
      }
    }
    EXPECT_EQ(reached, std::vector<i64>(members, steps.end()));
  }
}

TEST(Waves, AreCutOnlyWhereItPays) {
  EXPECT_EQ(plan_waves(30, {0, 900}, {30, 1000, 3}).size(), 1);
  EXPECT_EQ(plan_waves(31, {0, 4}, {30, 1000, 30}).size(), 2);
  i64 time = 0;
  for (const Wave& wave : plan_waves(31, {0, 900}, {30, 1000, 3})) time += wave.steps.count + 3;
  EXPECT_LT(time, 1100);
}

}  // namespace
}  // namespace snapfit::fused
