// Launching the training kernel: a wave of members and a stretch of steps at a time.
#pragma once

#include "engine/fused/embeddings.hpp"
#include "engine/fused/operands.hpp"

namespace snapfit::fused {

/// The kernel of `candidate`, told which of the job's parameters are frozen.
TrainingKernel kernel_for(const Job& job, const Candidate& candidate);

class TrainingLoop {
 public:
  /// Takes the first of `candidates` that the device can hold.
  TrainingLoop(const Gpu& gpu, const Job& job, const Problem& problem, std::span<const Candidate> candidates);

  [[nodiscard]] const std::string& description() const { return plan_.description; }
  [[nodiscard]] Operands& operands() { return *operands_; }
  [[nodiscard]] i64 most_steps_in_launch() const { return most_steps_; }

  /// `outputs` is that of `TrainArguments`.
  EpochLosses advance(const StateArrays& state, gpu::JobData& data, std::span<const int> members, StepRange steps,
                      const Feed* feed = nullptr, float* outputs = nullptr);

 private:
  void choose_plan(std::span<const Candidate> candidates);
  void allocate();
  [[nodiscard]] gpu::Launch launch_for(int teams) const;
  /// The most epochs that so many steps can touch.
  [[nodiscard]] int loss_slots(i64 steps) const;
  void launch(const StateArrays& state, const gpu::DeviceRows& rows, const Teams& teams, float* outputs);

  const Gpu& gpu_;
  const Job& job_;
  const Problem& problem_;
  EmbeddingIndex embeddings_;
  TrainingKernel plan_;
  const gpu::Kernel* kernel_ = nullptr;
  int most_teams_ = 0;
  i64 most_steps_ = 0;
  double launch_overhead_ = 0;  ///< In steps.
  bool same_slices_ = false;
  std::unique_ptr<Operands> operands_;
  gpu::Buffer chosen_;
  gpu::Buffer signals_;  ///< The teams' counters, then their other signals.
  gpu::Buffer workspace_;
  gpu::Buffer step_records_;
  gpu::Buffer slice_records_;
  gpu::Buffer losses_;
  gpu::Buffer totals_;
};

}  // namespace snapfit::fused
