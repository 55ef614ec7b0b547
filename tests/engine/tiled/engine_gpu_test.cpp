#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "engine/reference/backend.hpp"
#include "engine/tiled/backend.hpp"
#include "support/gpu.hpp"

namespace snapfit::test {
namespace {

class TiledEngine : public ::testing::Test {
 protected:
  void SetUp() override { SNAPFIT_NEED_GPU(); }

  [[nodiscard]] std::unique_ptr<Engine> trained(const Job& job) const {
    auto engine = tiled_backend().make_engine(job);
    engine->advance(members_, {0, 4});
    return engine;
  }

  Job job_ = make_job({.name = "small",
                       .model = "conv(3,2) relu dropout(0.2) dense(3)",
                       .input = {1, 4, 4},
                       .members = 2,
                       .bytes = true,
                       .weighted = true,
                       .augment = {true, 1}});
  std::vector<int> members_ = all_members(job_);
};

TEST_F(TiledEngine, ChoosesBf16) { EXPECT_EQ(tiled_backend().make_engine(job_)->info().precision, Precision::bf16); }

TEST_F(TiledEngine, StreamingChangesNothing) {
  const auto resident = trained(job_);
  for (const Streaming streaming : {Streaming::overlapped, Streaming::blocking}) {
    Job job = job_;
    job.runtime.streaming = streaming;
    const auto streamed = trained(job);
    EXPECT_NE(streamed->info().detail.find("streamed"), std::string::npos);
    for (const int member : members_) {
      EXPECT_EQ(streamed->get(member, Slot::parameters), resident->get(member, Slot::parameters));
      EXPECT_NEAR(streamed->validate(members_)[member].loss, resident->validate(members_)[member].loss, 1e-4);
    }
  }
}

TEST_F(TiledEngine, ProfilingNamesEachLayerAndChangesNothing) {
  Job job = job_;
  job.runtime.profile = true;
  const auto profiled = trained(job);
  EXPECT_EQ(profiled->get(1, Slot::parameters), trained(job_)->get(1, Slot::parameters));
  const std::vector<ProfileEntry> entries = profiled->profile();
  const auto has = [&](Phase phase, const std::string& layer) {
    return std::ranges::any_of(entries, [&](const ProfileEntry& entry) {
      return entry.phase == phase && entry.layer.starts_with(layer) && entry.seconds > 0;
    });
  };
  for (const Phase phase : {Phase::allocation, Phase::host_to_device, Phase::update, Phase::device_to_host}) {
    EXPECT_TRUE(has(phase, "")) << static_cast<int>(phase);
  }
  for (const char* layer : {"1 conv", "2 dropout", "3 dense"}) {
    EXPECT_TRUE(has(Phase::forward, layer) && has(Phase::backward, layer)) << layer;
  }
}

TEST_F(TiledEngine, KeepsTheLossesOfMoreEpochsThanFitOnTheDevice) {
  Job job = make_job({.name = "full_batch",
                      .model = "dense(1)",
                      .input = {2},
                      .batch = 3,
                      .rows = 3,
                      .loss = Loss::mse,
                      .members = 4096});
  job.runtime.precision = Precision::fp32;
  const std::vector<int> member = {2};
  const EpochLosses actual = tiled_backend().make_engine(job)->advance(member, {0, 35});
  const EpochLosses expected = reference_backend().make_engine(job)->advance(member, {0, 35});
  for (i64 epoch = 0; epoch < 35; ++epoch) EXPECT_NEAR(actual.at(0, epoch), expected.at(0, epoch), 1e-4) << epoch;
}

TEST_F(TiledEngine, PredictsAnyNumberOfRowsAlike) {
  const Job job = make_job({"rows", "dense(9) tanh dense(3)", {5}, 8, 300});
  const std::vector<float> weights = reference_backend().make_engine(job)->get(0, Slot::parameters);
  const PredictJob predict{job.graph, {weights, weights}, 1, {.precision = Precision::fp32}};
  const auto predictor = tiled_backend().make_predictor(predict);
  std::vector<float> all(2 * 300 * 3);
  std::vector<float> expected = all;
  predictor->forward(job.data, all);
  reference_backend().make_predictor(predict)->forward(job.data, expected);
  EXPECT_LT(relative_error(all, expected), 1e-5);
  for (const std::size_t rows : {0, 1, 129}) {
    Samples some = job.data;
    some.rows = rows;
    std::vector<float> outputs(2 * rows * 3, NAN);
    predictor->forward(some, outputs);
    EXPECT_TRUE(std::ranges::equal(std::span(outputs).last(rows * 3), std::span(all).first(rows * 3))) << rows;
  }
}

}  // namespace
}  // namespace snapfit::test
