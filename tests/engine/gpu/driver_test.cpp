// The real runtime's start, compiler and cache. Most of it needs no GPU.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>

#include "engine/gpu/caps.hpp"
#include "engine/gpu/kernel_cache.hpp"
#include "engine/gpu/libraries.hpp"
#include "engine/gpu/with_gpus.hpp"
#include "engine/select.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/gpu.hpp"
#include "support/jobs.hpp"

namespace snapfit::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kProbes = "engine/gpu/probes.cuh";

/// Runs `work` in a child and matches what it returns. The driver starts once in a process, so the
/// child is a new program unless `style` is "fast", which only forks.
template <class Work>
void expect_in_child(Work work, const char* pattern, const char* style = "threadsafe") {
  GTEST_FLAG_SET(death_test_style, style);
  const auto report = [&] {
    std::fputs(std::string(work()).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(report(), testing::ExitedWithCode(0), pattern);
}

std::string why_no_gpu() { return gpu::why_unavailable({}).value_or("available"); }

TEST(Driver, AskingForAnAbsentGpuIsADeviceErrorAndAutoUsesTheCpu) {
  const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", "");
  expect_in_child(
      [] {
        Job job = make_job({"small", "dense(2)", {3}});
        warm_up(job.runtime);
        const Machine machine = describe_machine();
        if (!machine.gpus.empty() || select_backend(job).device() != Device::cpu) return std::string("found one");
        for (const Runtime& runtime : {Runtime{.device = Device::cuda}, Runtime{.engine = "naive"}}) {
          job.runtime = runtime;
          if (!fails_with<DeviceError>([&] { select_backend(job); }, {machine.why_no_gpu}))
            return std::string("silent");
        }
        return machine.why_no_gpu;
      },
      SNAPFIT_HAS_CUDA ? "no NVIDIA driver|sees no GPU" : "no CUDA support");
}

TEST(Driver, AnOldOneIsNamed) {
  const ScopedVariable old("STAND_IN_DRIVER_VERSION", "11040");
  with_gpus("H100", [] {
    EXPECT_TRUE(fails_with<DeviceError>([] { return gpu::open({}); },
                                        {"supports CUDA 11.4, but this build needs CUDA 1", "update the driver"}));
  });
}

TEST(Driver, AForkedChildIsRefusedAndCanDropItsBuffers) {
  SNAPFIT_NEED_GPU();
  gpu::Buffer buffer = gpu::open({})->allocate(100);
  expect_in_child(
      [&] {
        buffer = {};
        return why_no_gpu();
      },
      "forked", "fast");
  EXPECT_NE(gpu::why_unavailable({.gpu = 99}).value_or("").find("no GPU 99"), std::string::npos);
}

TEST(Limits, CapsOnlyLower) {
  const gpu::Limits card{90, 132, 232'448, 233'472, 16, 1000};
  const gpu::Limits small = gpu::lowered(card, "shared=101376,architecture=86,multiprocessors=500");
  EXPECT_EQ(small.shared_per_block, 101'376);
  EXPECT_EQ(small.shared_per_multiprocessor, 102'400);
  EXPECT_EQ(small.cluster_size, 1);
  EXPECT_EQ(small.multiprocessors, 132);
  EXPECT_EQ(gpu::lowered(card, "cluster=4").cluster_size, 4);
  for (const char* bad : {"shared", "shared=0", "shared=9k", "speed=3"}) {
    EXPECT_TRUE(fails_with<InputError>([&] { gpu::lowered(card, bad); }, {"SNAPFIT_GPU_LIMITS"})) << bad;
  }
}

TEST(Libraries, AreFoundInAddedFolders) {
  const ScratchFolder wheel;
  const std::string path = wheel.write("lib/libonly-in-a-wheel.so.1", "not a library");
  EXPECT_FALSE(gpu::find_library("libonly-in-a-wheel.so.1"));
  gpu::add_library_folder(wheel.path("lib"));
  EXPECT_EQ(gpu::find_library("libonly-in-a-wheel.so.1"), path);
  EXPECT_TRUE(fails_with<DeviceError>([&] { return gpu::SharedLibrary(path); }, {path}));
}

TEST(Compiler, ItsAbsenceIsARefusal) {
  const ScopedVariable nowhere("SNAPFIT_CUDA_LIBRARIES", source_path("tests"));
  expect_in_child([] { return gpu::why_no_compiler().value_or(""); },
                  SNAPFIT_HAS_CUDA ? "NVRTC.*not found.*snapfit.cuda" : "no CUDA support");
}

TEST(Compiler, WorksWithoutAGpu) {
  SNAPFIT_SKIP_IF_REFUSED(gpu::why_no_compiler());
  gpu::add_source(kProbes, read_file(source_path("tests/") + kProbes));
  const gpu::CompiledCode hopper = gpu::compile(kProbes, {}, 90);
  EXPECT_TRUE(hopper.binary.starts_with("\177ELF"));
  EXPECT_NE(hopper.log.find("'pass_round_cluster' for 'sm_90a'"), std::string::npos) << hopper.log;
  EXPECT_NE(gpu::compile(kProbes, {}, 990).binary.find(".entry add_one"), std::string::npos) << "PTX for a future card";
  EXPECT_TRUE(fails_with<DeviceError>([] { gpu::compile(kProbes, {"-Dprobe=1"}, 80); }, {"probes.cuh(", "error"}));
}

class KernelCache : public testing::Test {
 protected:
  [[nodiscard]] std::string only_file() const { return fs::directory_iterator(folder.path("kernels"))->path(); }

  const std::string code{"code\0with a zero", 16};
  ScratchFolder folder;
  ScopedVariable cache{"SNAPFIT_CACHE", folder.path()};
};

TEST_F(KernelCache, EveryDamageIsAMiss) {
  EXPECT_FALSE(gpu::read_cached_kernel("key"));
  gpu::cache_kernel("key", code);
  EXPECT_EQ(gpu::read_cached_kernel("key"), code);
  EXPECT_FALSE(gpu::read_cached_kernel("other key"));
  const std::string path = only_file();
  const std::string whole = read_file(path);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, i), whole + "x"}) {
      folder.write("kernels/" + fs::path(path).filename().string(), damaged);
      EXPECT_FALSE(gpu::read_cached_kernel("key")) << i;
    }
  }
  gpu::cache_kernel("key", code);
  EXPECT_EQ(gpu::read_cached_kernel("key"), code);
}

TEST_F(KernelCache, ReplacesWhatIsNotAPlainFile) {
  gpu::cache_kernel("key", code);
  const std::string path = only_file();
  fs::remove(path);
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_FALSE(gpu::read_cached_kernel("key"));
  gpu::cache_kernel("key", code);
  EXPECT_EQ(gpu::read_cached_kernel("key"), code);
  fs::remove(path);
  fs::create_symlink(folder.write("precious", "kept"), path);
  gpu::cache_kernel("key", code);
  EXPECT_EQ(read_file(folder.path("precious")), "kept");
}

TEST_F(KernelCache, WhenFullItDropsWhatHasGoneUnusedForLongest) {
  for (const char* key : {"a", "b", "c"}) {
    gpu::cache_kernel(key, code);
    for (const auto& file : fs::directory_iterator(folder.path("kernels")))
      fs::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
  }
  const std::size_t room = 3 * fs::file_size(only_file());
  const std::string foreign = folder.write("kernels/notes.txt", std::string(2 * room, 'x'));
  EXPECT_TRUE(gpu::read_cached_kernel("a"));
  gpu::cache_kernel("d", code, room);
  EXPECT_FALSE(gpu::read_cached_kernel("b"));
  for (const char* key : {"a", "c", "d"}) EXPECT_EQ(gpu::read_cached_kernel(key), code) << key;
  EXPECT_TRUE(fs::exists(foreign));
}

TEST_F(KernelCache, AFolderThatCannotBeWrittenIsNoError) {
  folder.write("kernels", "a file in the folder's place");
  gpu::cache_kernel("key", code);
  EXPECT_FALSE(gpu::read_cached_kernel("key"));
}

TEST(CompiledKernel, AWarmStartDoesNotLoadNvrtc) {
  SNAPFIT_NEED_GPU();
  SNAPFIT_SKIP_IF_REFUSED(gpu::why_no_compiler());
  // A child runs this test from its start, and must keep the parent's folder.
  const ScratchFolder folder;
  const char* inherited = std::getenv("SNAPFIT_TEST_CACHE");
  const std::string path = inherited != nullptr ? inherited : folder.path();
  if (inherited != nullptr) fs::remove(folder.path());
  const ScopedVariable passed_on("SNAPFIT_TEST_CACHE", path);
  const ScopedVariable cache("SNAPFIT_CACHE", path);
  const auto load = [] {
    test_kernel(*gpu::open({}), kProbes, "add_one");
    return read_file("/proc/self/maps").find("libnvrtc") == std::string::npos ? "cached" : "compiled";
  };
  expect_in_child(load, "compiled");
  expect_in_child(load, "cached");
}

}  // namespace
}  // namespace snapfit::test
