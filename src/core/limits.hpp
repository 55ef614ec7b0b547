// The most that snapfit accepts. Each is far above real use, and is checked before memory is taken.
#pragma once

#include <cstddef>

namespace snapfit::limits {

inline constexpr std::size_t kModelTextBytes = 65'536;
inline constexpr int kModelNesting = 16;
inline constexpr int kLayerUnits = 1 << 24;
inline constexpr int kKernelSide = 1024;
inline constexpr long kValuesPerRow = 1 << 28;
inline constexpr long kParameters = 1'000'000'000;

}  // namespace snapfit::limits
