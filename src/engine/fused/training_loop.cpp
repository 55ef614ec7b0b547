#include "engine/fused/training_loop.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "engine/fused/waves.hpp"

namespace snapfit::fused {
namespace {

/// Keeps a launch's step numbers and barrier counts within 32 bits, even with hundreds of blocks and of barriers a
/// step.
constexpr i64 kMostSteps = 1 << 14;

/// For the small kernels round a launch, and for reading and writing the weights.
constexpr double kLaunchCycles = 80'000;

/// Scratch memory limits a launch's steps, and grows to let them take this many times the launch's own cost.
constexpr double kWorkInLaunchCosts = 25;

bool has_unshuffled_full_batches(const Job& job) {
  for (int member = 0; member < static_cast<int>(job.members.size()); ++member) {
    if (job.batching.size < job.rows_of(member)) return false;
  }
  return true;
}

}  // namespace

TrainingKernel kernel_for(const Job& job, const Candidate& candidate) {
  TrainingKernel kernel = kernel_of(candidate);
  std::vector<int> bounds;
  for (const ParameterTensor& tensor : job.graph.tensors) {
    if (!job.is_frozen(tensor.node)) continue;
    if (bounds.empty() || bounds.back() != tensor.offset) bounds.insert(bounds.end(), 2, tensor.offset);
    bounds.back() += tensor.size;
  }
  if (!bounds.empty())
    kernel.source.options.push_back(define_words("SNAPFIT_FROZEN", std::as_bytes(std::span(bounds))));
  return kernel;
}

TrainingLoop::TrainingLoop(const Gpu& gpu, const Job& job, const Problem& problem,
                           std::span<const Candidate> candidates)
    : gpu_(gpu), job_(job), problem_(problem), embeddings_(gpu, problem.program) {
  choose_plan(candidates);
  allocate();
}

void TrainingLoop::choose_plan(std::span<const Candidate> candidates) {
  for (const Candidate& candidate : candidates) {
    plan_ = kernel_for(job_, candidate);
    kernel_ = &gpu_.kernel(plan_.source, "train");
    most_teams_ = lesser(kernel_->resident_blocks(launch_for(1)) / plan_.team, problem_.members);
    if (most_teams_ == 0) continue;
    launch_overhead_ = kLaunchCycles / (candidate.cycles * most_teams_ / problem_.members);
    return;
  }
  fail<DeviceError>("{} cannot hold the blocks of any fused plan of this model; try {} tiled", gpu_.context().name(),
                    "engine"_option);
}

void TrainingLoop::allocate() {
  gpu::Context& context = gpu_.context();
  const Agenda& shape = plan_.agenda;
  const i64 slice_bytes = i64{shape.slices_a_step} * Agenda::slice_bytes(shape.slice_rows, shape.targets);
  const i64 team_bytes =
      plan_.signal_bytes + plan_.workspace_bytes + slice_bytes + i64{problem_.batch} * problem_.program.row_bytes();
  most_teams_ =
      static_cast<int>(std::clamp<i64>(static_cast<i64>(context.free_memory() / 4) / team_bytes, 1, most_teams_));
  const i64 teams = most_teams_;
  chosen_ = context.allocate(job_.members.size() * sizeof(int));
  signals_ = context.allocate(teams * (sizeof(BarrierCounter) + plan_.signal_bytes));
  workspace_ = context.allocate(teams * plan_.workspace_bytes);
  // Rows that only round the staged batch up are never written.
  gpu_.stream().zero(workspace_.as(), workspace_.bytes());
  const i64 wanted_steps = lesser(static_cast<i64>(kWorkInLaunchCosts * launch_overhead_) + 1, kMostSteps);
  operands_ = std::make_unique<Operands>(gpu_, job_, problem_, teams * problem_.batch, wanted_steps);

  same_slices_ = operands_->packs_training_whole() && has_unshuffled_full_batches(job_);
  const i64 step_bytes = Agenda::step_bytes(shape.masks);
  const i64 loss_bytes = plan_.loss_parts * static_cast<i64>(sizeof(float));
  const i64 each_step = step_bytes + (same_slices_ ? 0 : slice_bytes) + loss_bytes / job_.batching.steps_per_epoch;
  const auto budget = static_cast<i64>(gpu_.scratch_budget(teams * each_step * wanted_steps));
  most_steps_ = std::clamp(budget / (teams * each_step), i64{1}, kMostSteps);
  if (!operands_->packs_training_whole()) {
    most_steps_ = lesser(most_steps_, static_cast<i64>(operands_->scratch_rows()) / (teams * problem_.batch));
  }
  step_records_ = context.allocate(teams * most_steps_ * step_bytes);
  slice_records_ = context.allocate(teams * (same_slices_ ? 1 : most_steps_) * slice_bytes);
  losses_ = context.allocate(teams * loss_slots(most_steps_) * loss_bytes);
}

int TrainingLoop::loss_slots(i64 steps) const {
  return static_cast<int>(ceil_div<i64>(steps - 1, job_.batching.steps_per_epoch)) + 1;
}

gpu::Launch TrainingLoop::launch_for(int teams) const {
  return {.blocks = {static_cast<unsigned>(teams * plan_.team)},
          .threads = plan_.threads,
          .shared_bytes = plan_.shared_bytes,
          .cluster = plan_.cluster,
          .cooperative = plan_.cooperative};
}

EpochLosses TrainingLoop::advance(const StateArrays& state, gpu::JobData& data, std::span<const int> members,
                                  StepRange steps, const Feed* feed, float* outputs) {
  EpochLosses losses(members.size(), steps, job_.batching);
  gpu::Stream& stream = gpu_.stream();
  const std::size_t total_bytes = members.size() * losses.epochs() * sizeof(double);
  if (totals_.bytes() < total_bytes) totals_ = gpu_.context().allocate(2 * total_bytes);
  stream.zero(totals_.as(), total_bytes);
  stream.upload(chosen_.as(), members.data(), members.size_bytes());

  const auto train = [&](const gpu::TrainingChunk& chunk) {
    const int count = static_cast<int>(chunk.members.size());
    for (const Wave& wave : plan_waves(count, chunk.steps, {most_teams_, most_steps_, launch_overhead_})) {
      const Teams teams{.members = data.members(),
                        .chosen = chosen_.as<int>() + chunk.first_position,
                        .positions = count,
                        .first_position = wave.first_position,
                        .count = wave.count,
                        .steps = static_cast<int>(wave.steps.count),
                        .first_step = wave.steps.first,
                        .batching = feed != nullptr ? feed->batching() : job_.batching};
      launch(state, chunk.rows, teams, outputs);
      gpu_.prepare("sum_losses", i64{32} * teams.count * loss_slots(teams.steps),
                   SumLossesArguments{teams, losses_.as<float>(), loss_slots(teams.steps), plan_.loss_parts,
                                      totals_.as<double>() + chunk.first_position * losses.epochs(),
                                      losses.first_epoch(), losses.epochs()},
                   32);
    }
  };
  data.for_each_training_chunk(members, steps, train, feed);
  stream.download(&losses.at(0, losses.first_epoch()), totals_.as(), total_bytes);
  return losses;
}

void TrainingLoop::launch(const StateArrays& state, const gpu::DeviceRows& rows, const Teams& teams, float* outputs) {
  Agenda agenda = plan_.agenda;
  agenda.steps = step_records_.as<char>();
  agenda.slices = slice_records_.as<char>();
  agenda.step_count = teams.steps;
  agenda.same_slices = static_cast<int>(same_slices_);
  AgendaArguments to_write{agenda, teams, rows};
  std::ranges::copy(problem_.program.dropout, to_write.dropout);
  gpu_.prepare("write_agenda", greater(agenda.rows(teams.count, kAgendaStepsAThread), i64{teams.count} * teams.steps),
               to_write);
  const char* features =
      operands_->packs_training_whole() ? operands_->whole_training() : operands_->pack_batches(rows, agenda, teams);

  if (plan_.cooperative) gpu_.stream().zero(signals_.as(), signals_.bytes());
  auto* counters = signals_.as<BarrierCounter>();
  gpu_.stream().launch(*kernel_, launch_for(teams.count),
                       TrainArguments{.state = state,
                                      .teams = teams,
                                      .features = features,
                                      .targets = rows.targets,
                                      .agenda = agenda,
                                      .counters = counters,
                                      .signals = reinterpret_cast<char*>(counters + most_teams_),
                                      .workspace = workspace_.as<char>(),
                                      .losses = losses_.as<float>(),
                                      .loss_slots = loss_slots(teams.steps),
                                      .embeddings = embeddings_.view(),
                                      .outputs = outputs});
}

}  // namespace snapfit::fused
