#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "engine/gpu/job_data.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace snapfit::test {
namespace {

constexpr std::size_t kValues = 512;

class GpuRuntime : public testing::Test {
 protected:
  void SetUp() override {
    SNAPFIT_NEED_GPU();
    SNAPFIT_SKIP_IF_REFUSED(gpu::why_no_compiler());
    context = gpu::open({});
    stream = context->make_stream();
    for (std::size_t i = 0; i < kValues; ++i) values.push_back(static_cast<float>(i * i % 23) - 7);
    input = gpu::upload<float>(*context, *stream, values);
    output = context->allocate(kValues * sizeof(float));
    counter = context->allocate(sizeof(u32));
    clear();
  }

  void clear() {
    stream->zero(output.as(), output.bytes());
    stream->zero(counter.as(), counter.bytes());
  }

  const gpu::Kernel& kernel(const char* name) { return test_kernel(*context, "engine/gpu/probes.cuh", name); }

  void launch(const char* name, const gpu::Launch& shape) {
    stream->launch(kernel(name), shape, std::array{input.as(), output.as(), counter.as()});
  }

  std::vector<float> result() { return download<float>(*stream, output); }

  void expect_product(const char* name) {
    std::vector<float> expected(kValues);
    for (int i = 0; i < 16 * 8 * 16; ++i)
      expected[i / 16] += values[i / 128 * 16 + i % 16] * values[256 + i % 16 * 8 + i / 16 % 8];
    clear();
    launch(name, {.shared_bytes = 384 * 6});
    EXPECT_EQ(result(), expected) << name;
  }

  void expect_rounded(const char* name, const std::vector<float>& expected) {
    const std::array given = {65536.F, -65520.F, -INFINITY, 2049.F, 257.F, 259.F, NAN};
    stream->upload(input.as(), given.data(), sizeof given);
    launch(name, {});
    const std::vector<float> found = result();
    EXPECT_EQ(std::vector(found.begin(), found.begin() + 6), expected) << name;
    EXPECT_TRUE(std::isnan(found[6])) << name;
  }

  void expect_rounding() {
    expect_rounded("clamp_to_fp16", {65504, -65504, -65504, 2048, 257, 259});
    expect_rounded("round_to_bf16", {65536, -65536, -INFINITY, 2048, 256, 260});
  }

  std::unique_ptr<gpu::Context> context;
  std::unique_ptr<gpu::Stream> stream;
  std::vector<float> values;
  gpu::Buffer input, output, counter;
};

TEST_F(GpuRuntime, BlocksOfACooperativeLaunchWaitForEachOther) {
  for (const char* order : {"forward", "reverse", "shuffle"}) {
    const ScopedVariable scheduling("SNAPFIT_EMULATOR_ORDER", order);
    clear();
    launch("sum_over_grid", {.blocks = {4}, .threads = 128, .shared_bytes = 60'000, .cooperative = true});
    EXPECT_EQ(result()[0], std::accumulate(values.begin(), values.end(), 0.F)) << order;
  }
}

TEST_F(GpuRuntime, ALaunchThatDoesNotFitIsRefusedAndTheNextWorks) {
  gpu::Launch shape{.threads = 32, .shared_bytes = context->limits().shared_per_block + 1, .cooperative = true};
  EXPECT_EQ(kernel("add_one").resident_blocks(shape), 0);
  shape.shared_bytes -= 1;
  EXPECT_EQ(kernel("add_one").resident_blocks(shape), context->limits().multiprocessors);
  shape.blocks.x = 60'000;
  EXPECT_TRUE(fails_with<DeviceError>([&] { launch("add_one", shape); }, {"could not launch add_one"}));
  launch("add_one", {});
  EXPECT_EQ(result()[31], 1);
}

TEST_F(GpuRuntime, TensorCoresMultiply) {
  expect_product("multiply_fp16");
  if (context->limits().architecture < gpu::kAmpere) return;
  expect_product("multiply_bf16");
  expect_product("multiply_tf32");
}

TEST_F(GpuRuntime, OperandsRoundToEvenAndGradientsStopAtTheLargestFp16) { expect_rounding(); }

TEST_F(GpuRuntime, TuringsCodeGivesTheSameResults) {
  const ScopedVariable limits("SNAPFIT_GPU_LIMITS", kAsAT4);
  context = gpu::open({});
  launch("name_architecture", {});
  EXPECT_EQ(result()[0], 750);
  expect_product("multiply_fp16");
  expect_rounding();
}

TEST_F(GpuRuntime, BlocksOfTheLargestClusterExchangeData) {
  const int size = context->limits().cluster_size;
  if (size == 1) GTEST_SKIP() << "this card has no clusters";
  const gpu::Launch shape{.blocks = {static_cast<unsigned>(size)}, .threads = 64, .shared_bytes = 40, .cluster = size};
  EXPECT_GE(kernel("pass_round_cluster").resident_blocks(shape), size);
  launch("pass_round_cluster", shape);
  const std::vector<float> received = result();
  for (int block = 0; block < size; ++block) EXPECT_EQ(received[block], 100 * values[3] + (block + size - 1) % size);
}

TEST_F(GpuRuntime, ACudaGraphRunsOnlyWhenReplayed) {
  kernel("add_one");
  EXPECT_THROW(stream->record([] { throw DeviceError("while recording"); }), DeviceError);
  const auto twice = stream->record([&] {
    launch("add_one", {});
    launch("add_one", {});
  });
  EXPECT_EQ(result()[0], 0);
  for (int i = 0; i < 3; ++i) stream->replay(*twice);
  EXPECT_EQ(result()[0], 6);
}

TEST_F(GpuRuntime, AStreamWaitsForAnothersEvent) {
  const auto copier = context->make_stream();
  const gpu::Buffer pinned = context->allocate_pinned(output.bytes());
  std::ranges::copy(values, pinned.as<float>());
  copier->wait_for(*stream->mark());
  copier->upload(output.as(), pinned.as(), pinned.bytes());
  stream->wait_for(*copier->mark());
  launch("add_one", {});
  EXPECT_EQ(result()[3], values[3] + 1);
}

TEST_F(GpuRuntime, TheCapCountsLiveBuffers) {
  const auto capped = gpu::open({.gpu_memory = 1000});
  gpu::Buffer most = capped->allocate(900);
  EXPECT_EQ(capped->free_memory(), 100);
  EXPECT_TRUE(fails_with<DeviceError>([&] { capped->allocate(101); }, {"1001 bytes", "1000 bytes"}));
  most = {};
  EXPECT_EQ(capped->allocate(1000).bytes(), 1000);
}

TEST_F(GpuRuntime, WorksAfterRunningOutOfMemory) {
  EXPECT_TRUE(
      fails_with<DeviceError>([&] { context->allocate(std::size_t{1} << 42); }, {"out of GPU memory", "is free"}));
  launch("add_one", {});
  EXPECT_EQ(result()[0], 1);
}

}  // namespace
}  // namespace snapfit::test
