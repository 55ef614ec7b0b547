#include "train/rounded_weights.hpp"

#include <gtest/gtest.h>

namespace snapfit::test {
namespace {

TEST(RoundedWeights, AreFp16sNearestButOnlyWhereThoseWereTrained) {
  Job job;
  job.graph = build_graph(Network::parse("dense(1)"), {5});
  job.members.push_back({});
  job.runtime.prefer_fp16 = true;
  // A tie goes to the even neighbour, tiny values have a fixed unit, and the bias is added in fp32.
  const Weights kept = {0.1F, -1 - 0x1p-11F, 1 + 0x3p-11F, 0x1.4p-24F, 0, 0.1F};
  EXPECT_EQ(as_multiplied(job, Precision::fp16, kept), (Weights{0x1.998p-4F, -1, 1 + 0x1p-9F, 0x1p-24F, 0, 0.1F}));
  EXPECT_EQ(as_multiplied(job, Precision::fp32, kept), kept);

  Job frozen = job;
  frozen.frozen = {true};
  Job averaged = job;
  averaged.members[0].settings.ema = 0.9F;
  Job usual = job;
  usual.runtime.prefer_fp16 = false;
  for (const Job& other : {frozen, averaged, usual}) EXPECT_EQ(as_multiplied(other, Precision::fp16, kept), kept);
}

}  // namespace
}  // namespace snapfit::test
