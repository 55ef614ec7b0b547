// The parts that `fastnet` is made of, on each GPU engine.
#include <gtest/gtest.h>

#include <algorithm>

#include "engine/fused/backend.hpp"
#include "engine/naive/backend.hpp"
#include "engine/tiled/backend.hpp"
#include "engine/tiled/cublas.hpp"
#include "snapfit/names.hpp"
#include "support/conformance.hpp"
#include "support/files.hpp"
#include "support/gpu.hpp"
#include "support/stored_run.hpp"
#include "train/data.hpp"
#include "train/default_preset.hpp"

namespace snapfit::test {
namespace {

JobSpec case_named(const std::string& name) {
  const std::vector<JobSpec> all = muon_cases();
  return *std::ranges::find(all, name, &JobSpec::name);
}

void expect_all(const Backend& backend, Precision precision) {
  for (const auto& cases : {fixed_cases(), muon_cases()}) {
    for (const JobSpec& spec : cases)
      expect_conformance(backend, spec, {.engine = std::string(backend.name()), .precision = precision});
  }
}

class FastnetParts : public testing::TestWithParam<Precision> {};

TEST_P(FastnetParts, ConformOnTiled) {
  SNAPFIT_NEED_GPU();
  expect_all(tiled_backend(), GetParam());
}

INSTANTIATE_TEST_SUITE_P(Tiled, FastnetParts,
                         testing::Values(Precision::fp32, Precision::tf32, Precision::bf16, Precision::fp16),
                         [](const auto& info) { return std::string(name_of(info.param)); });

TEST(Fastnet, TiledMatchesPyTorch) {
  SNAPFIT_NEED_GPU();
  for (const std::string name : {"fixed_tensors", "muon_images", "muon_dense"}) {
    SCOPED_TRACE(name);
    expect_same_as_pytorch(tiled_backend(), StoredRun(fixture("pytorch/" + name + ".txt")));
  }
}

/// A large batch splits a weight gradient into more parts than one lane adds up.
TEST(Fastnet, MuonAddsUpASplitGradient) {
  SNAPFIT_NEED_GPU();
  JobSpec spec = case_named("muon_several_tiles");
  spec.model = "conv(5,3) tanh globalavgpool dense(2)";
  spec.input = {1, 30, 30};
  spec.batch = 9;
  expect_conformance(tiled_backend(), spec, {.precision = Precision::fp32});
}

TEST(Fastnet, FlipsAlternateInStreamedRowsToo) {
  SNAPFIT_NEED_GPU();
  const JobSpec spec = case_named("muon_images");
  expect_conformance(tiled_backend(), spec, {.precision = Precision::fp32, .streaming = Streaming::overlapped});
}

TEST(Fastnet, NaiveConforms) {
  SNAPFIT_NEED_GPU();
  expect_conformance(naive_backend(), case_named("muon_images"), {});
}

TEST(Fastnet, CublasConforms) {
  SNAPFIT_NEED_GPU();
  if (gpu_is_emulated()) GTEST_SKIP() << "cuBLASLt needs a real GPU";
  SNAPFIT_SKIP_IF_REFUSED(tiled::why_no_cublas());
  expect_all(cublas_backend(), Precision::fp32);
}

TEST(Fastnet, IsTheDefaultForColourImagesOnAGpu) {
  SNAPFIT_NEED_GPU();
  const Dataset colour = pictures(8, {3, 2, 2});
  std::string said;
  const Notify listen = [&](const Message& notice) { said = notice.spelled(as_flag); };
  EXPECT_EQ(choose_preset(colour, {.notify = listen}), "fastnet");
  EXPECT_TRUE(said.starts_with("using --preset fastnet")) << said;
  EXPECT_EQ(choose_preset(colour, on_cpu({.notify = listen})), "");
  EXPECT_TRUE(said.ends_with("meant for a GPU")) << said;
  EXPECT_EQ(choose_preset(pictures(8, {1, 2, 2}), {}), "");
  EXPECT_EQ(choose_preset(colour, {.lr = 0.001F}), "");
  EXPECT_EQ(choose_preset(colour, {.task = Task::regression}), "");
}

TEST(Fastnet, ACheckpointKeepsItsNetworkOnAnyDevice) {
  SNAPFIT_NEED_GPU();
  const Dataset colour = pictures(8, {3, 2, 2});
  const ScratchFolder folder;
  for (const std::string preset : {"", "fastnet"}) {
    TrainOptions options = on_cpu({.preset = preset, .epochs = 1, .checkpoint = folder.path("state")});
    const Model first = train(colour, options).model;
    options.preset.clear();
    options.resume = true;
    EXPECT_EQ(weights_of(train(colour, options).model), weights_of(first));
    options.runtime.device = Device::automatic;
    EXPECT_EQ(choose_preset(colour, options), preset);
  }
}

TEST(Fastnet, FusedNamesWhatItLacks) {
  SNAPFIT_NEED_GPU();
  const auto refusal = [](const JobSpec& spec) { return fused_backend().why_not(make_job(spec)); };
  EXPECT_EQ(refusal(fixed_cases()[0]), "it has no kernel to train only a part of dense(17,bias=false)");
  EXPECT_EQ(refusal(fixed_cases()[1]), "it has no kernel to train only a part of whiten(2)");
  EXPECT_EQ(refusal(case_named("muon_tall_and_wide")), "it has no kernel for the optimizer muon");
  EXPECT_EQ(refusal(case_named("norm_constants_in_parts")),
            "it has no kernel for the eps or momentum of batchnorm(momentum=0.9,eps=0.1)");
  EXPECT_EQ(refusal({.model = "dense(3)", .input = {1, 4, 4}, .augment = {.flip = true, .alternate = true}}),
            "it has no kernel for flip=alternate");
}

}  // namespace
}  // namespace snapfit::test
