// A job's rows as 16-bit operands.
#pragma once

#include "engine/fused/device.hpp"
#include "engine/gpu/device_expansion.hpp"
#include "engine/gpu/job_data.hpp"

namespace snapfit::fused {

/// A data set is packed once if there is room and every step sees it alike. Otherwise each launch packs
/// the rows that it needs into a scratch buffer.
class Operands {
 public:
  /// Call this before the job's data is placed, as it takes the scratch buffer: room for one step of `step_rows` rows,
  /// and for `steps` of them if the budget allows.
  Operands(const Gpu& gpu, const Job& job, const Problem& problem, std::size_t step_rows, std::size_t steps);

  [[nodiscard]] std::size_t scratch_rows() const { return scratch_rows_; }
  [[nodiscard]] bool packs_training_whole() const { return whole_training_.bytes() > 0; }
  [[nodiscard]] bool packs_validation_whole() const { return whole_validation_.bytes() > 0; }

  /// Fills what is packed whole from the host, a piece at a time, so that the rows as they came take no room.
  void pack_whole() const;
  [[nodiscard]] const char* whole_training() const { return whole_training_.as<char>(); }
  [[nodiscard]] const char* whole_validation() const { return whole_validation_.as<char>(); }

  /// Packs the batches of an agenda, and points it at them.
  [[nodiscard]] const char* pack_batches(const gpu::DeviceRows& rows, const Agenda& agenda, const Teams& teams) const;
  /// Packs a range of validation rows, in order.
  [[nodiscard]] const char* pack_range(const gpu::DeviceRows& rows, const RowRange& range,
                                       const gpu::DeviceMember* member) const;

 private:
  [[nodiscard]] Packing packing(const void* features, const Samples& samples, char* packed) const;
  void pack_from_host(const Samples& samples, const gpu::Buffer& buffer) const;

  const Gpu& gpu_;
  const Job& job_;
  const Problem& problem_;
  gpu::DeviceExpansion training_expansion_;
  gpu::DeviceExpansion validation_expansion_;
  gpu::Buffer whole_training_;
  gpu::Buffer whole_validation_;
  gpu::Buffer scratch_;
  std::size_t scratch_rows_ = 0;
};

}  // namespace snapfit::fused
