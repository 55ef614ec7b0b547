// Compiled kernels on disk. The cache only ever saves time: whatever is wrong with it is a miss.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace snapfit::gpu {

/// `key` names all that the code depends on.
std::optional<std::string> read_cached_kernel(std::string_view key);
void cache_kernel(std::string_view key, std::string_view binary);

}  // namespace snapfit::gpu
