#include "engine/gpu/cuda/stream.hpp"

#include <bit>

namespace snapfit::gpu {
namespace {

constexpr const char* kFinishing = "finish its work";

CUdeviceptr address(const void* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

/// Destroys a driver object with its owner, unless `destroy` is null.
template <class Handle>
class Owned {
 public:
  using Destroy = CUresult (*)(Handle);

  Owned(Card& card, Destroy destroy) : card_(card), destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != nullptr && destroy_ != nullptr)
      clean_up(card_, [&] { check(destroy_(handle_), "release an object"); });
  }

  [[nodiscard]] Handle get() const { return handle_; }
  Handle* receive() { return &handle_; }

 private:
  Card& card_;
  Destroy destroy_;
  Handle handle_ = nullptr;
};

class CudaEvent final : public Event {
 public:
  CudaEvent(Card& card, CUstream stream) : card_(card), event_(card, driver().cuEventDestroy) {
    check(driver().cuEventCreate(event_.receive(), CU_EVENT_DISABLE_TIMING), "create an event");
    check(driver().cuEventRecord(event_.get(), stream), "record an event");
  }

  void synchronize() override {
    const Current current(card_);
    check(driver().cuEventSynchronize(event_.get()), kFinishing);
  }

  [[nodiscard]] CUevent handle() const { return event_.get(); }

 private:
  Card& card_;
  Owned<CUevent> event_;
};

class DriverGraph final : public CudaGraph {
 public:
  DriverGraph(Card& card, CUgraph graph) : graph_(card, driver().cuGraphExecDestroy) {
    check(driver().cuGraphInstantiateWithFlags(graph_.receive(), graph, 0), "prepare a graph");
  }

  [[nodiscard]] CUgraphExec handle() const { return graph_.get(); }

 private:
  Owned<CUgraphExec> graph_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(Card& card, std::shared_ptr<StreamSet> set)
      : card_(card), set_(std::move(set)), stream_(card, driver().cuStreamDestroy) {
    const Current current(card_);
    check(driver().cuStreamCreate(stream_.receive(), CU_STREAM_NON_BLOCKING), "create a stream");
    set_->add(stream_.get());
  }
  CudaStream(Card& card, CUstream borrowed) : card_(card), stream_(card, nullptr) { *stream_.receive() = borrowed; }
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override {
    if (!set_) return;
    clean_up(card_, [&] {
      set_->remove(stream_.get());
      check(driver().cuStreamSynchronize(stream_.get()), kFinishing);
    });
  }

  void upload(void* device, const void* host, std::size_t bytes) override {
    if (bytes > 0) queue(driver().cuMemcpyHtoDAsync, "receive data", address(device), host, bytes);
  }

  void download(void* host, const void* device, std::size_t bytes) override {
    if (bytes > 0) queue(driver().cuMemcpyDtoHAsync, kFinishing, host, address(device), bytes);
    synchronize();
  }

  void copy(void* destination, const void* source, std::size_t bytes) override {
    if (bytes > 0) queue(driver().cuMemcpyDtoDAsync, "copy memory", address(destination), address(source), bytes);
  }

  void zero(void* device, std::size_t bytes) override {
    if (bytes > 0) queue(driver().cuMemsetD8Async, "clear memory", address(device), u8{0}, bytes);
  }

  void launch_with(const Kernel& kernel, const Launch& launch, const void* argument, std::size_t /*bytes*/) override {
    const Current current(card_);
    dynamic_cast<const CudaKernel&>(kernel).launch(stream_.get(), launch, argument);
  }

  void synchronize() override { queue(driver().cuStreamSynchronize, kFinishing); }

  std::unique_ptr<Event> mark() override {
    const Current current(card_);
    return std::make_unique<CudaEvent>(card_, stream_.get());
  }

  void wait_for(const Event& event) override {
    const Current current(card_);
    check(driver().cuStreamWaitEvent(stream_.get(), dynamic_cast<const CudaEvent&>(event).handle(), 0),
          "order two streams");
  }

  std::unique_ptr<CudaGraph> record(const std::function<void()>& work) override {
    const Current current(card_);
    const Driver& api = driver();
    Owned<CUgraph> graph(card_, api.cuGraphDestroy);
    check(api.cuStreamBeginCapture(stream_.get(), CU_STREAM_CAPTURE_MODE_RELAXED), "begin a graph");
    try {
      work();
    } catch (...) {
      api.cuStreamEndCapture(stream_.get(), graph.receive());  // the first error is the one to report
      throw;
    }
    check(api.cuStreamEndCapture(stream_.get(), graph.receive()), "record a graph");
    return std::make_unique<DriverGraph>(card_, graph.get());
  }

  void replay(const CudaGraph& graph) override {
    queue(driver().cuGraphLaunch, "launch a graph", dynamic_cast<const DriverGraph&>(graph).handle());
  }

  void with_native(const std::function<void(void*)>& work) const override {
    const Current current(card_);
    work(stream_.get());
  }

 private:
  /// Calls a driver function whose last parameter is the stream.
  template <class Function, class... Arguments>
  void queue(Function function, const char* action, Arguments... arguments) {
    const Current current(card_);
    check(function(arguments..., stream_.get()), action);
  }

  Card& card_;
  std::shared_ptr<StreamSet> set_;
  Owned<CUstream> stream_;
};

}  // namespace

void StreamSet::add(CUstream stream) {
  const std::scoped_lock lock(mutex_);
  streams_.push_back(stream);
}

void StreamSet::remove(CUstream stream) {
  const std::scoped_lock lock(mutex_);
  std::erase(streams_, stream);
}

void StreamSet::synchronize() {
  const std::scoped_lock lock(mutex_);
  for (CUstream stream : streams_) {
    CUstreamCaptureStatus status{};
    check(driver().cuStreamIsCapturing(stream, &status), kFinishing);
    if (status == CU_STREAM_CAPTURE_STATUS_NONE) check(driver().cuStreamSynchronize(stream), kFinishing);
  }
}

std::unique_ptr<Stream> make_cuda_stream(Card& card, std::shared_ptr<StreamSet> set) {
  return std::make_unique<CudaStream>(card, std::move(set));
}

std::unique_ptr<Stream> borrow_cuda_stream(Card& card, CUstream stream) {
  return std::make_unique<CudaStream>(card, stream);
}

}  // namespace snapfit::gpu
