// Compiled kernels on disk. The cache only ever saves time: whatever is wrong with it is a miss.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace snapfit::gpu {

/// Thousands of kernels.
inline constexpr std::size_t kKernelCacheBytes = 256 << 20;

/// `key` names all that the code depends on.
std::optional<std::string> read_cached_kernel(std::string_view key);
/// Removes the kernels that have gone unused for longest, until the others take at most `room` bytes.
void cache_kernel(std::string_view key, std::string_view binary, std::size_t room = kKernelCacheBytes);

}  // namespace snapfit::gpu
