#include "engine/fused/training_loop.hpp"

#include <algorithm>

#include "core/format.hpp"

namespace snapfit::fused {
namespace {

/// Keeps a launch's step numbers and barrier counts far from the end of their 32 bits.
constexpr i64 kMostSteps = 1 << 16;

bool has_unshuffled_full_batches(const Job& job) {
  for (int member = 0; member < static_cast<int>(job.members.size()); ++member) {
    if (job.batching.size < job.rows_of(member)) return false;
  }
  return true;
}

}  // namespace

TrainingLoop::TrainingLoop(const Gpu& gpu, const Job& job, const Problem& problem,
                           std::span<const Candidate> candidates)
    : gpu_(gpu), job_(job), problem_(problem) {
  choose_plan(candidates);
  allocate();
}

void TrainingLoop::choose_plan(std::span<const Candidate> candidates) {
  for (const Candidate& candidate : candidates) {
    plan_ = candidate.plan;
    kernel_ = &gpu_.kernel(plan_, "train");
    most_teams_ = lesser(kernel_->resident_blocks(launch_for(1)) / plan_.team, problem_.members);
    if (most_teams_ > 0) return;
  }
  fail<DeviceError>("{} cannot hold the blocks of any fused layout of this model; try --engine tiled",
                    gpu_.context().name());
}

void TrainingLoop::allocate() {
  gpu::Context& context = gpu_.context();
  const auto budget = static_cast<i64>(gpu_.scratch_budget());
  const i64 slice_bytes = i64{plan_.slices()} * Agenda::slice_bytes(plan_.slice_rows, plan_.objective.targets);
  const i64 team_bytes = workspace_of(plan_).bytes + slice_bytes + i64{problem_.batch} * plan_.row_bytes();
  most_teams_ =
      static_cast<int>(std::clamp<i64>(static_cast<i64>(context.free_memory() / 4) / team_bytes, 1, most_teams_));
  const i64 teams = most_teams_;
  chosen_ = context.allocate(job_.members.size() * sizeof(int));
  counters_ = context.allocate(teams * sizeof(BarrierCounter));
  workspace_ = context.allocate(teams * workspace_of(plan_).bytes);
  // Rows that only round the staged batch up are never written.
  gpu_.stream().zero(workspace_.as(), workspace_.bytes());
  operands_ = std::make_unique<Operands>(gpu_, job_, problem_, teams * problem_.batch);

  same_slices_ = operands_->packs_training_whole() && has_unshuffled_full_batches(job_);
  const i64 step_bytes = Agenda::step_bytes(plan_.masks);
  const i64 loss_bytes = loss_parts() * static_cast<i64>(sizeof(float));
  const i64 each_step = step_bytes + (same_slices_ ? 0 : slice_bytes) + loss_bytes / job_.batching.steps_per_epoch;
  most_steps_ = std::clamp(budget / (teams * each_step), i64{1}, kMostSteps);
  if (!operands_->packs_training_whole()) {
    most_steps_ = lesser(most_steps_, static_cast<i64>(operands_->scratch_rows()) / (teams * problem_.batch));
  }
  step_records_ = context.allocate(teams * most_steps_ * step_bytes);
  slice_records_ = context.allocate(teams * (same_slices_ ? 1 : most_steps_) * slice_bytes);
  losses_ = context.allocate(teams * (most_steps_ / job_.batching.steps_per_epoch + 2) * loss_bytes);
}

gpu::Launch TrainingLoop::launch_for(int teams) const {
  return {.blocks = {static_cast<unsigned>(teams * plan_.team)},
          .threads = plan_.threads(),
          .shared_bytes = plan_.shared_bytes,
          .cluster = plan_.cluster,
          .cooperative = plan_.team > plan_.cluster};
}

EpochLosses TrainingLoop::advance(const StateArrays& state, gpu::JobData& data, std::span<const int> members,
                                  StepRange steps) {
  EpochLosses losses(members.size(), steps, job_.batching);
  gpu::Stream& stream = gpu_.stream();
  const std::size_t total_bytes = members.size() * losses.epochs() * sizeof(double);
  if (totals_.bytes() < total_bytes) totals_ = gpu_.context().allocate(2 * total_bytes);
  stream.zero(totals_.as(), total_bytes);
  stream.upload(chosen_.as(), members.data(), members.size_bytes());

  data.for_each_training_chunk(members, steps, [&](const gpu::TrainingChunk& chunk) {
    const int count = static_cast<int>(chunk.members.size());
    for (int first = 0; first < count; first += most_teams_) {
      const i64 position = static_cast<i64>(chunk.first_position) + first;
      for (i64 step = chunk.steps.first; step < chunk.steps.end(); step += most_steps_) {
        const Teams teams{data.members(), chosen_.as<int>() + position, lesser(most_teams_, count - first), first, step,
                          job_.batching};
        const i64 epoch = step / job_.batching.steps_per_epoch - losses.first_epoch();
        launch(state, chunk.rows, teams, static_cast<int>(lesser(most_steps_, chunk.steps.end() - step)),
               totals_.as<double>() + position * losses.epochs() + epoch, losses.epochs());
      }
    }
  });
  stream.download(&losses.at(0, losses.first_epoch()), totals_.as(), total_bytes);
  return losses;
}

void TrainingLoop::launch(const StateArrays& state, const gpu::DeviceRows& rows, const Teams& teams, int steps,
                          double* totals, i64 epochs) {
  const Agenda agenda{.steps = step_records_.as<char>(),
                      .slices = slice_records_.as<char>(),
                      .step_count = steps,
                      .same_slices = static_cast<int>(same_slices_),
                      .masks = plan_.masks,
                      .slice_rows = plan_.slice_rows,
                      .own_rows = plan_.own_rows(),
                      .slices_a_step = plan_.slices(),
                      .targets = plan_.objective.targets};
  AgendaArguments to_write{agenda, teams, rows};
  std::ranges::copy(problem_.stack.dropout, to_write.dropout);
  gpu_.prepare("write_agenda", greater(agenda.rows(teams.count), i64{teams.count} * steps), to_write);
  const char* features = operands_->packs_training_whole() ? operands_->whole_training(rows)
                                                           : operands_->pack_batches(rows, agenda, teams);

  const gpu::Launch shape = launch_for(teams.count);
  if (shape.cooperative) {
    // Blocks in two phases meet at counters. Replicas watch the words of their gradients instead.
    const gpu::Buffer& signals = plan_.layout == Layout::two_phase ? counters_ : workspace_;
    gpu_.stream().zero(signals.as(), signals.bytes());
  }
  const int slots = static_cast<int>(EpochLosses(0, {teams.first_step, steps}, job_.batching).epochs());
  gpu_.stream().launch(*kernel_, shape,
                       TrainArguments{state, teams.chosen, features, agenda, counters_.as<BarrierCounter>(),
                                      workspace_.as<char>(), losses_.as<float>(), slots});
  gpu_.prepare("sum_losses", i64{32} * teams.count * slots,
               SumLossesArguments{losses_.as<float>(), totals, slots, loss_parts(), epochs}, 32);
}

}  // namespace snapfit::fused
