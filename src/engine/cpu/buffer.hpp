#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "core/portable.hpp"

namespace snapfit::cpu {

inline constexpr std::size_t kCacheLine = 64;

/// Zeroed floats on cache lines of their own. An empty buffer's data is null.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(i64 count) {
    if (count == 0) return;
    values_.reset(new (kAlignment) float[round_up(static_cast<std::size_t>(count), kCacheLine / sizeof(float))]());
  }

  [[nodiscard]] float* data() const { return values_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};

  struct Free {
    void operator()(float* values) const { ::operator delete[](values, kAlignment); }
  };

  std::unique_ptr<float, Free> values_;
};

}  // namespace snapfit::cpu
