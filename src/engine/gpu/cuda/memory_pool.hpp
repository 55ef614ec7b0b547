// Taking memory from the driver and giving it back cost more than a small fit does, so a little is kept.
#pragma once

#include <cstddef>
#include <deque>
#include <mutex>

namespace snapfit::gpu {

enum class MemoryKind { device, pinned };

/// The card must be current in every call.
class MemoryPool {
 public:
  explicit MemoryPool(MemoryKind kind) : kind_(kind) {}

  /// Null if there is no room.
  void* take(std::size_t bytes);
  /// No queued work may still use `memory`.
  void give_back(void* memory, std::size_t bytes);
  [[nodiscard]] std::size_t kept_bytes();

 private:
  struct Block {
    void* memory;
    std::size_t bytes;
  };

  [[nodiscard]] void* allocate(std::size_t bytes) const;
  void release(void* memory) const;
  void shrink_to(std::size_t bytes, std::size_t blocks);

  MemoryKind kind_;
  std::mutex mutex_;
  std::deque<Block> kept_;  ///< The oldest first.
  std::size_t kept_bytes_ = 0;
};

}  // namespace snapfit::gpu
