#include "engine/openacc/backend.hpp"

#include "engine/element/backend.hpp"
#include "engine/element/gpu_runner.hpp"
#include "engine/element/host_runner.hpp"
#include "engine/openacc/loops.hpp"
#include "snapfit/error.hpp"

namespace snapfit {
namespace {

using namespace element;
using openacc::loops;

Refusal why_no_loops() {
  try {
    loops();
    return {};
  } catch (const DeviceError& error) {
    return error.what();
  }
}

Refusal why_not_offloaded() {
  if (Refusal reason = why_no_loops()) return reason;
  if (Refusal reason = gpu::why_unavailable({})) return reason;
  if (loops().gpus() == 0) return "libgomp finds no GPU (it needs its plug-in libgomp-plugin-nvptx.so.1)";
  return {};
}

#define SNAPFIT_RUN_AS_LOOP(Body)                                            \
  void run(const Body& body) override {                                      \
    with_loops([&](const openacc::Loops& selected) { selected.run(body); }); \
  }

/// Its memory is snapfit's own: libgomp would end the process on running out.
class OffloadedRunner final : public GpuRunner {
 public:
  explicit OffloadedRunner(const Runtime& runtime) : GpuRunner(runtime), gpu_(runtime.gpu) {
    with_loops([](const openacc::Loops& selected) {
      if (!selected.runs_on_gpu()) throw DeviceError("OpenACC found a GPU, but ran its loops on the host");
    });
  }

  [[nodiscard]] EngineInfo info() const override {
    return {"openacc", Device::cuda, Precision::fp32, context().name()};
  }
  SNAPFIT_FOR_EACH_BODY(SNAPFIT_RUN_AS_LOOP)

 private:
  /// libgomp works in whichever context is current.
  template <class Work>
  void with_loops(Work work) const {
    stream().with_native([&](void* /*stream*/) {
      loops().select(gpu_);
      work(loops());
    });
  }

  int gpu_;
};

class FallbackRunner final : public HostRunner {
 public:
  explicit FallbackRunner(std::string reason) : reason_(std::move(reason)) {}

  [[nodiscard]] EngineInfo info() const override {
    return {"openacc", Device::cpu, Precision::fp32, "one thread, not offloaded: " + reason_};
  }
  SNAPFIT_FOR_EACH_BODY(SNAPFIT_RUN_AS_LOOP)

 private:
  template <class Work>
  static void with_loops(Work work) {
    loops().select(openacc::kHost);
    work(loops());
  }

  std::string reason_;
};

class OpenAccBackend final : public RunnerBackend {
 public:
  [[nodiscard]] std::string_view name() const override { return "openacc"; }
  [[nodiscard]] Device device() const override { return why_not_offloaded() ? Device::cpu : Device::cuda; }

 private:
  [[nodiscard]] Refusal why_not_with(const Runtime& runtime) const override {
    if (Refusal reason = why_not_fp32(runtime)) return reason;
    return why_no_loops();
  }

  [[nodiscard]] std::unique_ptr<Runner> make_runner(const Runtime& runtime) const override {
    if (const Refusal reason = why_not_offloaded()) return std::make_unique<FallbackRunner>(*reason);
    return std::make_unique<OffloadedRunner>(runtime);
  }
};

}  // namespace

const Backend& openacc_backend() {
  static const OpenAccBackend backend;
  return backend;
}

}  // namespace snapfit
