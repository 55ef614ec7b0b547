// The `cpu` engine: vector kernels on a pool of threads.
#pragma once

#include "engine/engine.hpp"

namespace snapfit {

/// Uses the best instruction set that the processor has, and no more threads than the process has cores.
const Backend& cpu_backend();

/// Such as "AVX2": the instruction set that `cpu_backend` uses.
std::string cpu_instructions();

namespace cpu {

struct Kernels;

/// The instruction sets that this processor runs, best first.
std::vector<const Kernels*> supported_kernels();
/// Null if there are none.
const Kernels* best_kernels();

/// A backend that uses these kernels, and exactly the threads that a job asks for.
std::unique_ptr<Backend> make_backend(const Kernels& kernels);

}  // namespace cpu
}  // namespace snapfit
