// For tests named *_gpu_test.cpp, which are linked twice: against the real runtime and the emulator.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "engine/gpu/runtime.hpp"
#include "support/jobs.hpp"

/// Skips the test if there is a `refusal`, or fails it if SNAPFIT_REQUIRE_GPU is 1.
#define SNAPFIT_SKIP_IF_REFUSED(refusal)                               \
  do {                                                                 \
    if (const ::snapfit::Refusal reason = (refusal)) {                 \
      if (::snapfit::test::gpu_is_required()) GTEST_FAIL() << *reason; \
      GTEST_SKIP() << *reason;                                         \
    }                                                                  \
  } while (false)

#define SNAPFIT_NEED_GPU() SNAPFIT_SKIP_IF_REFUSED(::snapfit::gpu::why_unavailable({}))

namespace snapfit::test {

inline constexpr std::string_view kEmulatedGpu = "emulated GPU";

// Values of SNAPFIT_GPU_LIMITS. With a T4's, a later card also runs Turing's code.
inline constexpr const char* kAsAnRtx3060 = "shared=101376,cluster=1,multiprocessors=28,l2=2359296";
inline constexpr const char* kAsAT4 = "architecture=75,shared=65536,multiprocessors=40,l2=4194304";

bool gpu_is_required();
bool gpu_is_emulated();

/// Whether a case is small enough for code that computes an element at a time on the host.
bool is_quick(const JobSpec& spec);

/// Compiles a kernel of a test's own, from a path below tests/.
const gpu::Kernel& test_kernel(gpu::Context& context, const std::string& source, std::string_view name,
                               const std::vector<std::string>& options = {});

template <class T>
std::vector<T> download(gpu::Stream& stream, const gpu::Buffer& buffer) {
  std::vector<T> values(buffer.bytes() / sizeof(T));
  stream.download(values.data(), buffer.as(), buffer.bytes());
  return values;
}

/// Sets an environment variable for a scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> previous_;
};

}  // namespace snapfit::test
