// The training state of a job's members, in device memory.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "engine/gpu/runtime.hpp"
#include "engine/profiler.hpp"

namespace snapfit::gpu {

/// For an engine that keeps parameters in another order than the graph's, or with padding.
class Arrangement {
 public:
  virtual ~Arrangement() = default;
  [[nodiscard]] virtual std::size_t size() const = 0;
  /// Gives `size()` values.
  [[nodiscard]] virtual std::vector<float> arrange(std::span<const float> values) const = 0;
  [[nodiscard]] virtual std::vector<float> restore(std::span<const float> arranged) const = 0;
};

class MemberState {
 public:
  /// Starts every member from its initial weights and zero moments. It keeps using `stream`, `profiler`
  /// and `arrangement`. `get` and `set` are always in the graph's layout.
  MemberState(const Job& job, Context& context, Stream& stream, Profiler& profiler,
              const Arrangement* arrangement = nullptr);

  /// The floats from one member's slot to the next member's. Each starts on a 256-byte boundary.
  [[nodiscard]] i64 stride() const { return stride_; }
  /// Null for a slot that the job does not have.
  [[nodiscard]] float* at(int member, Slot slot) const;

  [[nodiscard]] std::vector<float> get(int member, Slot slot) const;
  void set(int member, Slot slot, std::span<const float> values);
  void keep_best(std::span<const int> members);

  /// Queues copies that undo whatever `work` queues for the first member.
  void undoing(Context& context, const std::function<void()>& work);

 private:
  void draw_weights(const Job& job);

  Stream& stream_;
  Profiler& profiler_;
  const Arrangement* arrangement_;
  std::size_t parameters_;
  i64 stride_;
  Slot result_slot_;
  std::array<Buffer, kSlotCount> slots_;
  Buffer saved_;
};

}  // namespace snapfit::gpu
