#include "engine/gpu/cuda/memory_pool.hpp"

#include <algorithm>
#include <bit>

#include "engine/gpu/cuda/driver.hpp"

namespace snapfit::gpu {
namespace {

constexpr std::size_t kMostKeptBytes = 256 << 20;
constexpr std::size_t kMostKeptBlocks = 256;

}  // namespace

void* MemoryPool::take(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  // Only a block of the very size is reused, so that compute-sanitizer still sees every overrun.
  if (const auto block = std::ranges::find(kept_, bytes, &Block::bytes); block != kept_.end()) {
    void* memory = block->memory;
    kept_bytes_ -= bytes;
    kept_.erase(block);
    return memory;
  }
  if (void* memory = allocate(bytes)) return memory;
  shrink_to(0, 0);
  return allocate(bytes);
}

void MemoryPool::give_back(void* memory, std::size_t bytes) {
  if (bytes > kMostKeptBytes) return release(memory);
  const std::scoped_lock lock(mutex_);
  kept_.push_back({memory, bytes});
  kept_bytes_ += bytes;
  shrink_to(kMostKeptBytes, kMostKeptBlocks);
}

std::size_t MemoryPool::kept_bytes() {
  const std::scoped_lock lock(mutex_);
  return kept_bytes_;
}

void* MemoryPool::allocate(std::size_t bytes) const {
  void* host = nullptr;
  CUdeviceptr device = 0;
  const CUresult result =
      kind_ == MemoryKind::pinned ? driver().cuMemHostAlloc(&host, bytes, 0) : driver().cuMemAlloc(&device, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, "allocate memory");
  return kind_ == MemoryKind::pinned ? host : std::bit_cast<void*>(device);
}

void MemoryPool::release(void* memory) const {
  check(kind_ == MemoryKind::pinned ? driver().cuMemFreeHost(memory)
                                    : driver().cuMemFree(std::bit_cast<CUdeviceptr>(memory)),
        "free memory");
}

void MemoryPool::shrink_to(std::size_t bytes, std::size_t blocks) {
  while (kept_bytes_ > bytes || kept_.size() > blocks) {
    const Block oldest = kept_.front();
    kept_.pop_front();
    kept_bytes_ -= oldest.bytes;
    release(oldest.memory);
  }
}

}  // namespace snapfit::gpu
