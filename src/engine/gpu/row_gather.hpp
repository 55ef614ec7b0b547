// Copying chosen rows into one block of memory.
#pragma once

#include <functional>

#include "engine/gpu/job_arguments.hpp"
#include "engine/job.hpp"

namespace snapfit::gpu {

/// Zeros after the last row's features, so that a kernel may read whole vectors.
inline constexpr std::size_t kFeatureSlack = 256;

/// Where `rows` rows lie in a block: their features, then their targets, then their weights.
struct RowLayout {
  RowLayout(const Samples& samples, int targets_per_row, std::size_t row_count);

  /// The most rows that fit in `room` bytes.
  static std::size_t rows_in(std::size_t room, const Samples& samples, int targets_per_row);

  [[nodiscard]] DeviceRows view(const char* block) const;

  int targets;
  std::size_t rows;
  std::size_t targets_offset;
  std::size_t weights_offset;
  std::size_t bytes;
};

/// Stands for a place that a short batch leaves empty.
inline constexpr u32 kNoRow = 0xffffffff;

/// Fills `chosen` with the rows for the places from `first` on. It must not throw.
using ChooseRows = std::function<void(std::size_t first, std::span<u32> chosen)>;

/// Fills `block` on up to `threads` threads, which also share the page faults of a mapped file.
void gather_rows(const Samples& samples, const RowLayout& layout, const ChooseRows& choose, int threads, char* block);

}  // namespace snapfit::gpu
