#include "engine/cpu/backend.hpp"

#include "core/parallel.hpp"
#include "engine/cpu/engine.hpp"
#include "engine/cpu/operations.hpp"

namespace snapfit {
namespace cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  /// `kernels` is null if the processor runs none.
  CpuBackend(const Kernels* kernels, bool may_exceed_cores) : kernels_(kernels), may_exceed_cores_(may_exceed_cores) {}

  [[nodiscard]] std::string_view name() const override { return "cpu"; }
  [[nodiscard]] Device device() const override { return Device::cpu; }
  [[nodiscard]] Refusal why_not(const Job& job) const override { return refusal(job.graph, job.runtime); }
  [[nodiscard]] Refusal why_not(const PredictJob& job) const override { return refusal(job.graph, job.runtime); }
  [[nodiscard]] std::unique_ptr<Engine> make_engine(const Job& job) const override {
    return cpu::make_engine(job, *kernels_, threads(job.runtime));
  }
  [[nodiscard]] std::unique_ptr<Predictor> make_predictor(const PredictJob& job) const override {
    return cpu::make_predictor(job, *kernels_, threads(job.runtime));
  }

 private:
  [[nodiscard]] Refusal refusal(const Graph& graph, const Runtime& runtime) const {
    if (kernels_ == nullptr) return "this processor lacks SSSE3";
    if (Refusal reason = why_not_layers(graph, takes_other_layer)) return reason;
    return why_not_fp32(runtime);
  }

  [[nodiscard]] int threads(const Runtime& runtime) const {
    if (runtime.threads <= 0) return available_threads();
    return may_exceed_cores_ ? runtime.threads : lesser(runtime.threads, available_threads());
  }

  const Kernels* kernels_;
  bool may_exceed_cores_;
};

}  // namespace

const Kernels* best_kernels() {
  const std::vector<const Kernels*> all = supported_kernels();
  return all.empty() ? nullptr : all.front();
}

std::vector<const Kernels*> supported_kernels() {
#ifdef __x86_64__
  // The compiler's checks include whether the operating system saves the wide registers.
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  std::vector<const Kernels*> found;
  if (avx512) found.push_back(&kAvx512Kernels);
  if (avx2) found.push_back(&kAvx2Kernels);
  if (__builtin_cpu_supports("ssse3")) found.push_back(&kBaselineKernels);
  return found;
#else
  return {&kBaselineKernels};
#endif
}

std::unique_ptr<Backend> make_backend(const Kernels& kernels) { return std::make_unique<CpuBackend>(&kernels, true); }

}  // namespace cpu

const Backend& cpu_backend() {
  static const cpu::CpuBackend backend(cpu::best_kernels(), false);
  return backend;
}

std::string cpu_instructions() {
  const cpu::Kernels* kernels = cpu::best_kernels();
  return kernels != nullptr ? kernels->name : "none";
}

}  // namespace snapfit
