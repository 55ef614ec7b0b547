// Threads of a kernel as stacks that take turns on one host thread.
#pragma once

#include <cstddef>

namespace snapfit::emulator {

/// Saves the caller's registers on its stack and that stack in `from`, and goes on from `to`.
extern "C" void snapfit_switch_stack(void** from, void* to);

/// Something to switch to that runs `entry`, which must not return, on stack number `index`.
void* start_on_stack(std::size_t index, void (*entry)());

}  // namespace snapfit::emulator
