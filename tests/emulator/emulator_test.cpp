// The emulator is only worth its passes if it fails wrong kernels.
#include <gtest/gtest.h>

#include <cmath>

#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace snapfit::test {
namespace {

/// Runs a kernel on ten zeros, and returns the first afterwards.
float run(const char* name, int offset = 0, gpu::Launch launch = {.threads = 1, .shared_bytes = 40}) {
  const auto context = gpu::open({});
  const auto stream = context->make_stream();
  const gpu::Buffer values = context->allocate(10 * sizeof(float));
  stream->zero(values.as(), values.bytes());
  const struct {
    float* values;
    int offset;
  } access{values.as<float>(), offset};
  stream->launch(test_kernel(*context, "emulator/mistakes.cuh", name), launch, access);
  return download<float>(*stream, values)[0];
}

TEST(Emulator, FindsWritesOutOfBounds) {
  EXPECT_EQ(run("write_at", 0), 1);
  EXPECT_TRUE(fails_with([] { run("write_at", 10); }, {"write_at", "offset 40 of 40 bytes of device"}));
  EXPECT_TRUE(fails_with([] { run("write_at", -1); }, {"offset -4 of 40 bytes of device"}));
  EXPECT_TRUE(fails_with([] { run("write_at", 5000); }, {"offset 20000 of 40 bytes", "thread 0"}));
  EXPECT_TRUE(fails_with([] { run("write_shared_at", 10); }, {"offset 40 of 40 bytes of shared"}));
  EXPECT_TRUE(fails_with([] { run("write_shared_at", 300); }, {"offset 1200 of 40 bytes of shared"}));
}

TEST(Emulator, FindsBadReads) {
  EXPECT_EQ(run("read_vector_at", 4), 0);
  EXPECT_TRUE(std::isnan(run("read_vector_at", 8)));
  EXPECT_TRUE(fails_with([] { run("read_vector_at", 1); }, {"misaligned", "mistakes.cuh"}));
  EXPECT_TRUE(std::isnan(run("read_before_the_copy_lands")));
}

TEST(Emulator, AnotherOrderShowsARace) {
  const gpu::Launch two_warps{.threads = 64, .shared_bytes = 4};
  const ScopedVariable forward("SNAPFIT_EMULATOR_ORDER", "forward");
  EXPECT_EQ(run("miss_a_barrier", 0, two_warps), 1);
  const ScopedVariable reverse("SNAPFIT_EMULATOR_ORDER", "reverse");
  EXPECT_TRUE(std::isnan(run("miss_a_barrier", 0, two_warps)));
}

TEST(Emulator, ReportsWaitsThatCannotEnd) {
  EXPECT_TRUE(fails_with([] { run("wait_for_nobody", 0, {.threads = 64}); },
                         {"deadlock", "63 wait for a block barrier", "1 wait for a counter"}));
  const ScopedVariable forward("SNAPFIT_EMULATOR_ORDER", "forward");
  const gpu::Launch pair{.blocks = {2}, .threads = 1, .shared_bytes = 32, .cluster = 2};
  EXPECT_TRUE(fails_with([&] { run("send_before_the_peer_starts", 0, pair); }, {"before it is opened"}));
}

TEST(Emulator, AStreamThatIsNotWaitedForHasNotRun) {
  const auto context = gpu::open({});
  const auto writer = context->make_stream();
  const auto reader = context->make_stream();
  const gpu::Buffer value = context->allocate(sizeof(float));
  writer->zero(value.as(), value.bytes());
  EXPECT_TRUE(std::isnan(download<float>(*reader, value)[0]));
  reader->wait_for(*writer->mark());
  EXPECT_EQ(download<float>(*reader, value)[0], 0);
}

}  // namespace
}  // namespace snapfit::test
