#include "engine/naive/backend.hpp"

#include <map>

#include "engine/element/backend.hpp"
#include "engine/gpu/runtime.hpp"
#include "engine/naive/kernel_arguments.hpp"

namespace snapfit {
namespace {

using namespace element;

constexpr int kThreads = 256;

class NaiveRunner final : public Runner {
 public:
  explicit NaiveRunner(const Runtime& runtime) : context_(gpu::open(runtime)), stream_(context_->make_stream()) {}

  [[nodiscard]] EngineInfo info() const override { return {"naive", Device::cuda, Precision::fp32, context_->name()}; }
  [[nodiscard]] Profiler::Hooks profile_hooks() const override { return context_->profile_hooks(); }

  void* allocate(std::size_t bytes) override {
    void* memory = buffers_.emplace_back(context_->allocate(bytes)).as();
    stream_->zero(memory, bytes);
    return memory;
  }
  void upload(void* destination, const void* host, std::size_t bytes) override {
    stream_->upload(destination, host, bytes);
    stream_->synchronize();
  }
  void download(void* host, const void* source, std::size_t bytes) override { stream_->download(host, source, bytes); }
  void copy(void* destination, const void* source, std::size_t bytes) override {
    stream_->copy(destination, source, bytes);
  }

#define SNAPFIT_RUN_AS_KERNEL(Body) \
  void run(const Body& body) override { launch("naive_" #Body, body); }
  SNAPFIT_FOR_EACH_BODY(SNAPFIT_RUN_AS_KERNEL)

 private:
  template <class Body>
  void launch(std::string_view name, const Body& body) {
    const i64 count = body.count();
    if (count == 0) return;
    const gpu::Kernel*& kernel = kernels_[name];
    if (kernel == nullptr) kernel = &context_->built_kernel("engine/naive/kernels.cu", name);
    const auto blocks = static_cast<unsigned>(ceil_div<i64>(count, kThreads));
    stream_->launch(*kernel, {.blocks = {blocks}, .threads = kThreads}, Elements<Body>{body, count});
  }

  std::unique_ptr<gpu::Context> context_;
  std::unique_ptr<gpu::Stream> stream_;
  std::vector<gpu::Buffer> buffers_;
  std::map<std::string_view, const gpu::Kernel*> kernels_;
};

class NaiveBackend final : public RunnerBackend {
 public:
  [[nodiscard]] std::string_view name() const override { return "naive"; }
  [[nodiscard]] Device device() const override { return Device::cuda; }

 private:
  [[nodiscard]] Refusal why_not_with(const Runtime& runtime) const override {
    if (Refusal reason = gpu::why_unavailable(runtime)) return reason;
    return why_not_fp32(runtime);
  }
  [[nodiscard]] std::unique_ptr<Runner> make_runner(const Runtime& runtime) const override {
    return std::make_unique<NaiveRunner>(runtime);
  }
};

}  // namespace

const Backend& naive_backend() {
  static const NaiveBackend backend;
  return backend;
}

}  // namespace snapfit
