#include "emulator/fiber.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <new>
#include <vector>

// swapcontext makes a system call for each switch, and a warp switches 32 times for each instruction.
asm(R"(
  .pushsection .text
  .globl snapfit_switch_stack
  .type snapfit_switch_stack, @function
snapfit_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace snapfit::emulator {
namespace {

/// Not a power of two, so that the tops of the stacks spread over the cache.
constexpr std::size_t kStackWords = (128 * 1024 + 832) / sizeof(void*);
constexpr std::size_t kStacksPerMapping = 256;
constexpr int kSavedRegisters = 6;

std::uintptr_t* bottom_of(std::size_t index) {
  static std::vector<std::uintptr_t*> mappings;
  while (mappings.size() <= index / kStacksPerMapping) {
    void* memory = ::mmap(nullptr, kStacksPerMapping * kStackWords * sizeof(void*), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    mappings.push_back(static_cast<std::uintptr_t*>(memory));
  }
  return mappings[index / kStacksPerMapping] + index % kStacksPerMapping * kStackWords;
}

}  // namespace

void* start_on_stack(std::size_t index, void (*entry)()) {
  std::uintptr_t* top = bottom_of(index) + kStackWords;
  top[-1] = 0;  // the return address that `entry` seems to be called with
  top[-2] = reinterpret_cast<std::uintptr_t>(entry);
  return top - 2 - kSavedRegisters;
}

}  // namespace snapfit::emulator
