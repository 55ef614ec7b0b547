#include "emulator/stream.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <deque>

#include "core/format.hpp"
#include "emulator/memory.hpp"

namespace snapfit::emulator {

using Work = std::function<void()>;

class Queue : public std::enable_shared_from_this<Queue> {
 public:
  void push(Work work) { pending_.push_back(std::move(work)); }
  [[nodiscard]] u64 end() const { return done_ + pending_.size(); }

  /// A fault drops the rest of the work.
  void run_to(u64 position) {
    const auto lock = lock_device();
    try {
      while (done_ < position) {
        const Work work = std::move(pending_.front());
        pending_.pop_front();
        ++done_;
        work();
      }
    } catch (...) {
      done_ = end();
      pending_.clear();
      throw;
    }
  }

  void finish() {
    const auto lock = lock_device();
    try {
      run_to(end());
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }

 private:
  std::deque<Work> pending_;
  u64 done_ = 0;
};

namespace {

struct EmulatedEvent final : gpu::Event {
  EmulatedEvent(std::shared_ptr<Queue> marked, u64 end) : queue(std::move(marked)), position(end) {}
  void synchronize() override { queue->run_to(position); }

  std::shared_ptr<Queue> queue;
  u64 position;
};

struct EmulatedGraph final : gpu::CudaGraph {
  std::shared_ptr<std::vector<Work>> steps = std::make_shared<std::vector<Work>>();
};

void require_device(const void* pointer, std::size_t bytes) {
  if (bytes > 0 && !GuardedMemory::is_in(Space::device, pointer, bytes)) {
    fail<DeviceError>("a copy of {} bytes {} is not within device memory", bytes, GuardedMemory::describe(pointer));
  }
}

class EmulatedStream final : public gpu::Stream {
 public:
  explicit EmulatedStream(std::shared_ptr<Queue> queue) : queue_(std::move(queue)) {}
  ~EmulatedStream() override { queue_->finish(); }

  void upload(void* device, const void* host, std::size_t bytes) override {
    const auto lock = lock_device();
    require_device(device, bytes);
    if (GuardedMemory::is_in(Space::pinned, host, bytes)) return push([=] { std::memcpy(device, host, bytes); });
    forbid_while_recording("upload memory that is not pinned");
    const auto* first = static_cast<const char*>(host);
    push([device, data = std::vector(first, first + bytes)] { std::ranges::copy(data, static_cast<char*>(device)); });
  }

  void download(void* host, const void* device, std::size_t bytes) override {
    const auto lock = lock_device();
    require_device(device, bytes);
    synchronize();
    if (bytes > 0) std::memcpy(host, device, bytes);
  }

  void copy(void* destination, const void* source, std::size_t bytes) override {
    const auto lock = lock_device();
    require_device(destination, bytes);
    require_device(source, bytes);
    push([=] { std::memcpy(destination, source, bytes); });
  }

  void zero(void* device, std::size_t bytes) override {
    const auto lock = lock_device();
    require_device(device, bytes);
    push([=] { std::memset(device, 0, bytes); });
  }

  void launch_with(const gpu::Kernel& kernel, const gpu::Launch& launch, const void* argument,
                   std::size_t bytes) override {
    const auto& emulated = dynamic_cast<const EmulatedKernel&>(kernel);
    emulated.check(launch, bytes);
    const auto* first = static_cast<const char*>(argument);
    push([&emulated, launch, copy = std::vector(first, first + bytes)] { emulated.run(launch, copy); });
  }

  void synchronize() override { mark()->synchronize(); }

  std::unique_ptr<gpu::Event> mark() override {
    const auto lock = lock_device();
    forbid_while_recording("be waited for");
    return std::make_unique<EmulatedEvent>(queue_, queue_->end());
  }

  void wait_for(const gpu::Event& event) override {
    forbid_while_recording("wait for an event");
    push([copy = dynamic_cast<const EmulatedEvent&>(event)]() mutable { copy.synchronize(); });
  }

  std::unique_ptr<gpu::CudaGraph> record(const Work& work) override {
    auto graph = std::make_unique<EmulatedGraph>();
    recorded_ = graph->steps;
    work();
    recorded_.reset();
    return graph;
  }

  void replay(const gpu::CudaGraph& graph) override {
    push([steps = dynamic_cast<const EmulatedGraph&>(graph).steps] {
      for (const Work& step : *steps) step();
    });
  }

  void with_native(const std::function<void(void*)>& work) const override { work(queue_.get()); }

 private:
  void push(Work work) {
    const auto lock = lock_device();
    if (const auto steps = recorded_.lock()) return steps->push_back(std::move(work));
    queue_->push(std::move(work));
  }

  void forbid_while_recording(const char* action) const {
    if (!recorded_.expired()) fail<DeviceError>("a stream that is being recorded cannot {}", action);
  }

  std::shared_ptr<Queue> queue_;
  std::weak_ptr<std::vector<Work>> recorded_;  ///< Expires by itself if recording throws.
};

}  // namespace

std::unique_lock<std::recursive_mutex> lock_device() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

int EmulatedKernel::resident_blocks(const gpu::Launch& launch) const {
  // The registers that a kernel takes are not known here. This many threads fit if each takes 128.
  constexpr int kResidentThreads = 512;
  const gpu::Limits limits = gpu::limits_of({});
  if (launch.threads < 1 || launch.threads > 1024 || launch.shared_bytes > limits.shared_per_block ||
      launch.cluster > limits.cluster_size) {
    return 0;
  }
  const int each = lesser(greater(1, kResidentThreads / round_up(launch.threads, 32)),
                          limits.shared_per_multiprocessor / (launch.shared_bytes + 1024));
  return each * limits.multiprocessors / launch.cluster * launch.cluster;
}

void EmulatedKernel::check(const gpu::Launch& launch, std::size_t argument_bytes) const {
  const gpu::Grid& grid = launch.blocks;
  const u64 blocks = u64{grid.x} * grid.y * grid.z;
  const auto resident = static_cast<u64>(resident_blocks(launch));
  if (blocks == 0 || grid.y > 65535 || grid.z > 65535 || grid.x % launch.cluster != 0 || argument_bytes > 4096 ||
      resident < (launch.cooperative ? blocks : 1)) {
    fail<DeviceError>(
        "the GPU could not launch {}: {} x {} x {} blocks of {} threads in clusters of {}, with {} bytes of shared "
        "memory and {} of argument; {} blocks can be resident",
        name_, grid.x, grid.y, grid.z, launch.threads, launch.cluster, launch.shared_bytes, argument_bytes, resident);
  }
}

void EmulatedKernel::run(const gpu::Launch& launch, std::span<const char> argument) const {
  try {
    run_grid(function_, launch, argument);
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}: {}", name_, error.what());
  }
}

std::unique_ptr<gpu::Stream> Streams::make() {
  const auto lock = lock_device();
  const auto queue = std::make_shared<Queue>();
  queues_.push_back(queue);
  return std::make_unique<EmulatedStream>(queue);
}

std::unique_ptr<gpu::Stream> Streams::borrow(void* native) {
  static const auto kDefault = std::make_shared<Queue>();
  return std::make_unique<EmulatedStream>(native == nullptr ? kDefault
                                                            : static_cast<Queue*>(native)->shared_from_this());
}

void Streams::finish() const {
  const auto lock = lock_device();
  for (const auto& weak : queues_) {
    if (const auto queue = weak.lock()) queue->finish();
  }
}

}  // namespace snapfit::emulator
