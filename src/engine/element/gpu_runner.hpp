// The memory of a runner on a GPU. Every copy blocks.
#pragma once

#include <vector>

#include "engine/element/runner.hpp"
#include "engine/gpu/runtime.hpp"

namespace snapfit::element {

class GpuRunner : public Runner {
 public:
  explicit GpuRunner(const Runtime& runtime) : context_(gpu::open(runtime)), stream_(context_->make_stream()) {}

  [[nodiscard]] Profiler::Hooks profile_hooks() const final { return context_->profile_hooks(); }

  void* allocate(std::size_t bytes) final {
    void* memory = buffers_.emplace_back(context_->allocate(bytes)).as();
    stream_->zero(memory, bytes);
    stream_->synchronize();
    return memory;
  }
  void upload(void* destination, const void* host, std::size_t bytes) final {
    stream_->upload(destination, host, bytes);
    stream_->synchronize();
  }
  void download(void* host, const void* source, std::size_t bytes) final { stream_->download(host, source, bytes); }
  void copy(void* destination, const void* source, std::size_t bytes) final {
    stream_->copy(destination, source, bytes);
    stream_->synchronize();
  }

 protected:
  [[nodiscard]] gpu::Context& context() const { return *context_; }
  [[nodiscard]] gpu::Stream& stream() const { return *stream_; }

 private:
  std::unique_ptr<gpu::Context> context_;
  std::unique_ptr<gpu::Stream> stream_;
  std::vector<gpu::Buffer> buffers_;
};

}  // namespace snapfit::element
