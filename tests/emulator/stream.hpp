// Streams that do their work as late as they may, so that a missing wait reads stale data.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "emulator/scheduler.hpp"

namespace snapfit::emulator {

/// Held while anything touches emulated memory.
std::unique_lock<std::recursive_mutex> lock_device();

class EmulatedKernel final : public gpu::Kernel {
 public:
  EmulatedKernel(std::string name, KernelFunction function) : name_(std::move(name)), function_(function) {}

  [[nodiscard]] int resident_blocks(const gpu::Launch& launch) const override;
  /// Throws the DeviceError for a launch that a real card would refuse.
  void check(const gpu::Launch& launch, std::size_t argument_bytes) const;
  void run(const gpu::Launch& launch, std::span<const char> argument) const;

 private:
  std::string name_;
  KernelFunction function_;
};

class Queue;

/// The streams of one context.
class Streams {
 public:
  std::unique_ptr<gpu::Stream> make();
  /// `native` is what `with_native` gave, or null for the default stream.
  static std::unique_ptr<gpu::Stream> borrow(void* native);
  /// For destructors: a fault fails the running test instead of being thrown.
  void finish() const;

 private:
  std::vector<std::weak_ptr<Queue>> queues_;
};

}  // namespace snapfit::emulator
