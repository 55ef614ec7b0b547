// Memory that shows a kernel's mistakes.
#pragma once

#include <cstddef>
#include <string>

namespace snapfit::emulator {

/// NaN as fp32, bf16 and fp16, and far out of range as an index.
inline constexpr int kPoison = 0xff;

enum class Space { device, pinned, shared };

/// Starts as poison. Pages round it fault, and the gaps that alignment leaves hold poison that is checked.
class GuardedMemory {
 public:
  GuardedMemory(Space space, std::size_t bytes, std::size_t alignment);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  [[nodiscard]] char* data() const { return data_; }
  [[nodiscard]] bool holds(const void* pointer, std::size_t bytes) const;
  void poison() const;
  /// Throws DeviceError if something was written just outside.
  void check_guards() const;

  /// Whether the bytes lie within one live piece of memory in `space`.
  static bool is_in(Space space, const void* pointer, std::size_t bytes);
  static void check_all_guards();
  /// Such as "at offset 416 of 400 bytes of device memory".
  static std::string describe(const void* pointer);

 private:
  [[nodiscard]] std::string describe_near(const char* pointer) const;

  Space space_;
  std::size_t bytes_;
  std::size_t usable_bytes_;
  char* mapping_;
  char* data_;
};

}  // namespace snapfit::emulator
