// What kernels see of a job's members and rows.
#pragma once

#include "core/batching.hpp"
#include "core/settings.hpp"

namespace snapfit::gpu {

struct DeviceMember {
  Settings settings;
  const u32* rows;  ///< Null for every row.
  const u32* validation_rows;
  u32 row_count;
  u32 validation_row_count;
};

/// Rows in device memory, laid out as in Samples: either the whole set, or a chunk that the host has
/// gathered in the order of its steps.
struct DeviceRows {
  const void* features;  ///< Row 0 is aligned to 256 bytes.
  const float* targets;
  const float* weights;  ///< Null when all are 1.
  i64 first_step;        ///< Of a gathered chunk.
  u32 member_stride;     ///< The rows between two members' parts of a gathered chunk.
  bool gathered;

  /// Where a gathered batch starts, for the member at `position` among the chunk's members. Its rows
  /// follow each other. In a whole set, `RowOrder` gives each row instead.
  [[nodiscard]] SNAPFIT_SHARED u32 gathered_batch(const Batching& batching, int position, i64 step) const {
    return static_cast<u32>(position) * member_stride + static_cast<u32>(step - first_step) * batching.size;
  }
};

}  // namespace snapfit::gpu
