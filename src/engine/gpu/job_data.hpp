// A job's rows and members, as kernels read them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>

#include "engine/gpu/job_arguments.hpp"
#include "engine/gpu/runtime.hpp"

namespace snapfit::gpu {

/// A device copy of `values`.
template <class T>
Buffer upload(Context& context, Stream& stream, std::span<const T> values) {
  Buffer buffer = context.allocate(values.size_bytes());
  stream.upload(buffer.as(), values.data(), values.size_bytes());
  return buffer;
}

/// Whole steps for some of the members of a call.
struct TrainingChunk {
  std::size_t first_position;  ///< Of `members` among the call's members.
  std::span<const int> members;
  StepRange steps;
  DeviceRows rows;
};

/// Validation rows for some of the members of a call. If `rows.gathered`, each of them scores rows 0 to
/// `count`, and its score is the sum over its chunks. Otherwise each scores all its `validation_rows`.
struct ValidationChunk {
  std::size_t first_position;
  std::span<const int> members;
  u32 count;  ///< The most rows that one of the members has here.
  DeviceRows rows;
};

/// The features that an engine has on the device in a form of its own. Their `DeviceRows::features` are null.
struct OwnFeatures {
  bool training = false;
  bool validation = false;
};

class RowStream;

/// Keeps the rows on the device if they fit and `Runtime::streaming` allows it, and otherwise streams
/// them. It decides by the memory that is free, so an engine makes it after all its other buffers.
class JobData {
 public:
  /// It keeps using all four. It profiles its own allocations and copies.
  JobData(const Job& job, Context& context, Stream& stream, Profiler& profiler, OwnFeatures own = {});
  ~JobData();

  [[nodiscard]] bool streams() const { return row_stream_ != nullptr; }
  /// In device memory, one for each of the job's members.
  [[nodiscard]] const DeviceMember* members() const { return members_; }

  /// Calls `work` until every member has had every step, in order; just once if the rows are on the
  /// device. `work` queues on the stream all that reads the chunk, and should not wait for it. A fed job has its
  /// rows from `feed`, for all members.
  void for_each_training_chunk(std::span<const int> members, StepRange steps,
                               const std::function<void(const TrainingChunk&)>& work, const Feed* feed = nullptr);
  /// The device memory for the outputs of `Engine::rehearse`: `outputs` itself, if that is on the device.
  float* room_for_outputs(const Feed& feed, float* outputs);
  /// Waits until they are in `outputs`.
  void deliver_outputs(const Feed& feed, float* outputs);
  void for_each_validation_chunk(std::span<const int> members, const std::function<void(const ValidationChunk&)>& work);

 private:
  void place_members();
  void renew_rates();
  /// Gathers the host's rows for these steps.
  DeviceRows send(const Feed& feed, StepRange steps);
  DeviceRows place(const Samples& samples, bool with_features = true);
  /// The device copy of `bytes` at `host`, followed by `slack` zeros. Each array is copied once.
  const void* place(const void* host, std::size_t bytes, std::size_t slack = 0);

  const Job& job_;
  Context& context_;
  Stream& stream_;
  Profiler& profiler_;
  std::map<std::pair<const void*, std::size_t>, Buffer> copies_;
  std::vector<DeviceMember> host_members_;
  const DeviceMember* members_ = nullptr;
  std::vector<char> gathered_;
  Buffer fed_;
  Buffer outputs_;
  DeviceRows training_{};
  DeviceRows validation_{};
  std::unique_ptr<RowStream> row_stream_;
};

}  // namespace snapfit::gpu
