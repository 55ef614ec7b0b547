// Running one launch.
#pragma once

#include <span>

#include "engine/gpu/runtime.hpp"

namespace snapfit::emulator {

using KernelFunction = void(__attribute__((ms_abi)) *)(const void* argument);

/// Throws DeviceError for a fault, a deadlock or a write out of bounds. Only one launch runs at a time.
void run_grid(KernelFunction kernel, const gpu::Launch& launch, std::span<const char> argument);

}  // namespace snapfit::emulator
