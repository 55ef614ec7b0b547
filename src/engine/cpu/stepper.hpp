// One training step of one member, with all the memory that it needs.
#pragma once

#include <array>
#include <memory>
#include <vector>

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

  void find_frozen();
  [[nodiscard]] Pass start_pass(int member, float* parameters, u32 rows, i64 step, const Team& team) const;
  /// Takes each piece of a shard forward, and then calls `finish(pass, rows)`.
  template <class Finish>
  void walk_pieces(Walker& walker, Pass pass, const StepRows& rows, i64 shard, Finish finish) const;
  double walk_shard(Walker& walker, Pass pass, const StepRows& rows, i64 shard) const;
  double take_losses(Walker& walker, const Pass& pass, i64 rows, const StepRows& all) const;
  void apply_gradients(const Update& update, i64 first, i64 shards, const Team& team) const;
  void apply_clipped(const Update& update, const Settings& settings, i64 shards, const Team& team);
  /// For the values that no rule updates.
  void average_the_rest(const Update& update) const;

  const Job& job_;
  const GraphPlan& plan_;
  Partition partition_;
  UpdateRule rule_;
  int first_learning_node_;
  std::vector<Range> learned_;
  std::vector<Range> frozen_;
  Buffer transposed_;
  Buffer gradients_;
  std::vector<double> shard_losses_;
  std::vector<float> squares_;  ///< Of each run of the gradient, if it is clipped.
  std::vector<Walker> walkers_;
};

}  // namespace snapfit::cpu
