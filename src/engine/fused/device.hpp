// The GPU as the parts of the fused engine share it.
#pragma once

#include <algorithm>

#include "engine/fused/planner/planner.hpp"
#include "engine/gpu/runtime.hpp"

namespace snapfit::fused {

inline constexpr std::size_t kMostScratch = 64 << 20;

class Gpu {
 public:
  explicit Gpu(const Runtime& runtime, std::size_t usual_scratch = kMostScratch)
      : on_compile_(runtime.on_compile),
        context_(gpu::open(runtime)),
        stream_(context_->make_stream()),
        usual_scratch_(usual_scratch) {}

  [[nodiscard]] gpu::Context& context() const { return *context_; }
  [[nodiscard]] gpu::Stream& stream() const { return *stream_; }

  [[nodiscard]] const gpu::Kernel& kernel(const KernelSource& source, std::string_view name) const {
    const gpu::Kernel* found = nullptr;
    announce_if_slow([&] { found = &context_->compiled_kernel(source.file, name, source.options); });
    return *found;
  }

  /// Does work that may compile kernels, and tells `Runtime::on_compile`, on this thread, if it drags on.
  void announce_if_slow(const std::function<void()>& work) const;

  [[nodiscard]] EngineInfo info(Precision precision, const std::string& description) const {
    return {"fused", Device::cuda, precision, context_->name() + ", " + description};
  }

  /// The bytes that one scratch buffer should take: the job's usual amount, or more if that is `wanted`, but little of
  /// what is free.
  [[nodiscard]] std::size_t scratch_budget(std::size_t wanted = 0) const {
    return lesser(std::clamp(wanted, usual_scratch_, kMostScratch), context_->free_memory() / 16);
  }

  /// Runs one of prepare.cu's kernels with at least `threads` threads.
  template <class Arguments>
  void prepare(std::string_view name, i64 threads, const Arguments& arguments, int block = 256) const {
    const gpu::Launch launch{.blocks = {static_cast<unsigned>(ceil_div<i64>(threads, block))}, .threads = block};
    stream_->launch(context_->built_kernel("engine/fused/prepare.cu", name), launch, arguments);
  }

 private:
  Notify on_compile_;
  std::unique_ptr<gpu::Context> context_;
  std::unique_ptr<gpu::Stream> stream_;
  std::size_t usual_scratch_;
};

}  // namespace snapfit::fused
