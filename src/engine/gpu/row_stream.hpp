// Rows that flow to the device through three pairs of buffers: while the device reads one chunk, the
// next is copied and the host gathers a third.
#pragma once

#include <array>
#include <deque>

#include "engine/gpu/job_data.hpp"
#include "engine/gpu/row_gather.hpp"

namespace snapfit::gpu {

class RowStream {
 public:
  /// The device memory that streaming one member's batches takes.
  static std::size_t least_bytes(const Job& job);

  /// Takes up to `room` bytes of device memory, but at least `least_bytes`.
  RowStream(const Job& job, Context& context, Stream& compute, Profiler& profiler, std::size_t room);

  void train(std::span<const int> members, StepRange steps, const std::function<void(const TrainingChunk&)>& work);
  void validate(std::span<const int> members, const std::function<void(const ValidationChunk&)>& work);

 private:
  static constexpr std::size_t kStages = 3;

  struct Stage {
    char* pinned = nullptr;
    char* device = nullptr;
    std::unique_ptr<Event> uploaded;
    std::unique_ptr<Event> read;
  };

  /// A part of `members_` and the steps that a stage holds for it.
  struct Piece {
    std::size_t first_position = 0;
    std::size_t members = 0;
    StepRange steps;  ///< Those not yet handed out.
    Stage* stage = nullptr;
    DeviceRows rows{};
  };

  [[nodiscard]] bool overlaps() const { return job_.runtime.streaming != Streaming::blocking; }
  Stage& fill_next_stage(const Samples& samples, const RowLayout& layout, const ChooseRows& choose);
  void read_stage(Stage& stage, const std::function<void()>& work);
  void choose_training_rows(const Piece& piece, std::size_t first, std::span<u32> chosen) const;
  void send_next_piece(i64 last_step);

  const Job& job_;
  Stream& compute_;
  Profiler& profiler_;
  std::unique_ptr<Stream> copies_;
  std::size_t stage_bytes_;
  Buffer pinned_;
  Buffer device_;
  std::array<Stage, kStages> stages_;
  std::size_t filled_ = 0;

  // Calls are short, so pieces are sent ahead on the guess that the next call goes on where this one ends.
  std::vector<int> members_;
  i64 expected_step_ = -1;
  std::deque<Piece> sent_;
  Piece unsent_;  ///< Where the next piece starts.
};

}  // namespace snapfit::gpu
