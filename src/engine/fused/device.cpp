#include "engine/fused/device.hpp"

#include <chrono>
#include <future>

namespace snapfit::fused {

void Gpu::announce_if_slow(const std::function<void()>& work) const {
  constexpr std::chrono::milliseconds kPatience{500};
  if (!on_compile_) return work();
  // Where no thread can be started, `get` does the work.
  std::future<void> done = std::async(std::launch::async | std::launch::deferred, work);
  if (done.wait_for(kPatience) == std::future_status::timeout)
    on_compile_("compiling GPU kernels for this network, which later runs take from the cache");
  done.get();
}

}  // namespace snapfit::fused
