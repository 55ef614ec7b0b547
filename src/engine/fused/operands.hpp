// A job's rows as 16-bit operands.
#pragma once

#include "engine/fused/device.hpp"
#include "engine/gpu/job_data.hpp"

namespace snapfit::fused {

/// A data set is packed once if there is room and every step sees it alike. Otherwise each launch packs
/// the rows that it needs into a scratch buffer.
class Operands {
 public:
  /// Call this before the job's data is placed, as it takes the scratch buffer: room for `least_rows`
  /// rows, or more.
  Operands(const Gpu& gpu, const Job& job, const Problem& problem, std::size_t least_rows);

  [[nodiscard]] std::size_t scratch_rows() const { return scratch_rows_; }
  [[nodiscard]] bool packs_training_whole() const { return whole_training_.bytes() > 0; }
  [[nodiscard]] bool packs_validation_whole() const { return whole_validation_.bytes() > 0; }

  /// The packed data set, given the whole of it on the device.
  const char* whole_training(const gpu::DeviceRows& rows);
  const char* whole_validation(const gpu::DeviceRows& rows);

  /// Packs the batches of an agenda, and points it at them.
  [[nodiscard]] const char* pack_batches(const gpu::DeviceRows& rows, const Agenda& agenda, const Teams& teams) const;
  /// Packs a range of validation rows, in order.
  [[nodiscard]] const char* pack_range(const gpu::DeviceRows& rows, const RowRange& range,
                                       const gpu::DeviceMember* member) const;

 private:
  [[nodiscard]] Packing packing(const gpu::DeviceRows& rows, const Samples& samples, const gpu::Buffer& buffer) const;
  const char* pack_once(const gpu::DeviceRows& rows, const Samples& samples, const gpu::Buffer& buffer);

  const Gpu& gpu_;
  const Job& job_;
  const Problem& problem_;
  gpu::Buffer whole_training_;
  gpu::Buffer whole_validation_;
  std::vector<const void*> packed_;
  gpu::Buffer scratch_;
  std::size_t scratch_rows_ = 0;
};

}  // namespace snapfit::fused
