#include "core/parallel.hpp"
#include "engine/cpu/backend.hpp"
#include "engine/gpu/runtime.hpp"
#include "engine/select.hpp"

namespace snapfit {

Machine describe_machine() {
  Machine machine{
      .cpu_threads = available_threads(), .cpu_instructions = cpu_instructions(), .gpus = gpu::visible_gpus()};
  if (machine.gpus.empty()) machine.why_no_gpu = gpu::why_unavailable({}).value_or("");
  return machine;
}

void warm_up(const Runtime& runtime) {
  if (runtime.device == Device::cpu) return;
  for (const Backend* backend : backends()) {
    if (backend->name() == runtime.engine && backend->device() == Device::cpu) return;
  }
  gpu::start_in_background(runtime);
}

}  // namespace snapfit
