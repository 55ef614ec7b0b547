// One training step of one member, with all the memory that it needs.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "engine/cpu/muon.hpp"
#include "engine/cpu/operations.hpp"
#include "engine/cpu/partition.hpp"
#include "engine/job.hpp"

namespace snapfit::cpu {

/// A member's packed values, in the order of `Job::updated_slots`.
using MemberSlots = std::array<float*, kMaxSlots>;

/// It keeps nothing from one step to the next, so it can serve any member.
class alignas(kCacheLine) Stepper {
 public:
  /// Steps may use up to `threads` threads.
  Stepper(const Job& job, const GraphPlan& plan, const Partition& partition, int threads);

  /// Returns the weighted sum of the rows' losses.
  double step(int member, const MemberSlots& slots, const StepRows& rows, i64 step, const Team& team);

  /// As `Engine::rehearse`.
  void rehearse(float* parameters, const StepRows& rows, i64 step, const Team& team, float* outputs);

  /// Adds the time of each of its threads.
  void add_profile(Profiler& total) const;

 private:
  /// What one thread needs to walk a shard.
  struct alignas(kCacheLine) Walker {
    Operations operations;
    Buffer losses;
    Profiler profiler;
  };

  /// Of the packed parameters, in whole vectors.
  struct Range {
    i64 first;
    i64 end;
  };

  /// Those that hold the tensors for which `is_wanted(tensor)`, or with `rest` all the others.
  template <class Wanted>
  [[nodiscard]] std::vector<Range> ranges_of(Wanted is_wanted, bool rest = false) const;
  void sort_parameters();
  [[nodiscard]] Pass start_pass(int member, float* parameters, u32 rows, i64 step, const Team& team) const;
  /// Takes each piece of a shard forward, and then calls `finish(pass, rows)`.
  template <class Finish>
  void walk_pieces(Walker& walker, Pass pass, const StepRows& rows, i64 shard, Finish finish) const;
  double walk_shard(Walker& walker, Pass pass, const StepRows& rows, i64 shard) const;
  double take_losses(Walker& walker, const Pass& pass, i64 rows, const StepRows& all) const;
  void apply_gradients(const Update& update, i64 first, i64 shards, const Team& team) const;
  /// For updates that need the whole gradient at once.
  void apply_whole(const Update& update, const Settings& settings, i64 shards, const Team& team);
  void apply_scaled(const Update& update, const std::vector<Range>& ranges, float scale, const Team& team) const;
  /// For the values that no rule updates.
  void average_the_rest(const Update& update) const;

  const Job& job_;
  const GraphPlan& plan_;
  Partition partition_;
  UpdateRule rule_;
  int first_learning_node_;
  std::vector<Range> learned_;  ///< With Muon, only its vectors.
  std::vector<Range> head_;     ///< Muon's.
  std::vector<Range> frozen_;
  MuonMatrices matrices_;
  Buffer transposed_;
  Buffer gradients_;
  std::vector<double> shard_losses_;
  std::vector<float> squares_;  ///< Of each run of the gradient, if it is applied whole.
  std::vector<Walker> walkers_;
};

}  // namespace snapfit::cpu
