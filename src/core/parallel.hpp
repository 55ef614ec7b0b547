// Spreading coarse work, such as parsing or decoding, over cores.
#pragma once

#include <cstddef>
#include <functional>

namespace snapfit {

/// The cores that this process may use, by its affinity and its container's quota.
int available_threads();

/// Calls `work(i)` for every i below `count` on up to `threads` threads (0 for all available).
/// If calls throw, the exception of the lowest i is rethrown, so errors do not depend on timing.
void parallel_for(std::size_t count, int threads, const std::function<void(std::size_t)>& work);

}  // namespace snapfit
