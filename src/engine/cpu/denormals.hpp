// Denormal numbers take a hundred times longer, and decaying weights and moments are full of them.
#pragma once

#include "core/portable.hpp"

namespace snapfit::cpu {

/// While it lives, this thread rounds to nearest and treats denormals as zero.
class FlushDenormals {
 public:
  FlushDenormals() { write(kFlushing); }
  ~FlushDenormals() { write(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#ifdef __x86_64__
  static constexpr u64 kFlushing = 0x9FC0;  // flush to zero, denormals are zero, all traps masked
  static u64 read() { return __builtin_ia32_stmxcsr(); }
  static void write(u64 mode) { __builtin_ia32_ldmxcsr(static_cast<u32>(mode)); }
#elif defined(__aarch64__)
  static constexpr u64 kFlushing = u64{1} << 24;
  static u64 read() {
    u64 mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(u64 mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr u64 kFlushing = 0;
  static u64 read() { return 0; }
  static void write(u64 /*mode*/) {}
#endif

  u64 saved_ = read();
};

}  // namespace snapfit::cpu
