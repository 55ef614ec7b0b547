#include "engine/cpu/engine.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>

#include "core/denormals.hpp"
#include "core/format.hpp"
#include "engine/cpu/inference.hpp"
#include "engine/cpu/linearizer.hpp"
#include "engine/cpu/stepper.hpp"
#include "model/initial_weights.hpp"

namespace snapfit::cpu {
namespace {

EngineInfo describe(const Kernels& kernels, const Team& team) {
  return {"cpu", Device::cpu, Precision::fp32,
          formatted("{}, {} thread{}", kernels.name, team.threads(), team.threads() == 1 ? "" : "s")};
}

class CpuEngine final : public Engine {
 public:
  CpuEngine(const Job& job, const Kernels& kernels, int threads)
      : job_(job),
        updated_slots_(job.updated_slots()),
        result_slot_(job.result_slot()),
        team_(threads),
        plan_(job.graph, kernels),
        inference_(plan_),
        step_cycles_(3 * plan_.row_cycles() * job.batching.size + 4 * plan_.trainable() / kernels.lanes) {
    const Stopwatch watch;
    allocate();
    draw_weights();
    allocation_seconds_ = watch.seconds();
  }

  [[nodiscard]] EngineInfo info() const override { return describe(plan_.kernels(), team_); }

  EpochLosses advance(std::span<const int> members, StepRange steps) override {
    EpochLosses losses(members.size(), steps, job_.batching);
    for_members(std::ssize(members), steps.count, [&](i64 position, Stepper& stepper, const Team& team) {
      const int member = members[position];
      const MemberSlots slots = slots_of(member);
      for (i64 step = steps.first; step < steps.end();) {
        const i64 epoch = step / job_.batching.steps_per_epoch;
        const i64 end = lesser(steps.end(), (epoch + 1) * job_.batching.steps_per_epoch);
        double sum = 0;
        for (; step < end; ++step) sum += stepper.step(member, slots, job_.rows_at(member, step), step, team);
        losses.at(position, epoch) = sum;
      }
    });
    return losses;
  }

  double feed(const Feed& rows) override {
    for_members(std::ssize(job_.members), rows.steps.count, [&](i64 position, Stepper& stepper, const Team& team) {
      const auto member = static_cast<int>(position);
      const MemberSlots slots = slots_of(member);
      double sum = 0;
      for (i64 step = rows.steps.first; step < rows.steps.end(); ++step)
        sum += stepper.step(member, slots, rows.rows_at(member, step), step, team);
      fed_losses_[member] = sum;
    });
    return std::accumulate(fed_losses_.begin(), fed_losses_.end(), 0.);
  }

  void rehearse(const Feed& rows, float* outputs) override {
    const FlushDenormals flush;
    const i64 step = rows.steps.first;
    steppers_.front().rehearse(at(0, Slot::parameters), rows.rows_at(0, step), step, team_, outputs);
  }

  std::vector<Score> validate(std::span<const int> members) override {
    const FlushDenormals flush;
    const Stopwatch watch;
    std::vector<ValidationPart> parts;
    i64 rows = 0;
    for (std::size_t position = 0; position < members.size(); ++position) {
      const i64 total = job_.validation_rows_of(members[position]);
      const i64 part_rows = round_up(ceil_div(total, kValidationParts), inference_.piece_rows());
      for (i64 first = 0; first < total; first += part_rows) {
        parts.push_back({position, first, lesser(total, first + part_rows), {}});
      }
      rows += total;
    }
    inference_.for_pieces(team_, std::ssize(parts), rows, [&](i64 index, Operations& operations, const Team& team) {
      ValidationPart& part = parts[index];
      part.sums = score(members[part.position], part.first, part.end, operations, team);
    });
    std::vector<Score> scores(members.size());
    for (const ValidationPart& part : parts) scores[part.position].add(part.sums);
    validation_seconds_ += watch.seconds();
    return scores;
  }

  void keep_best(std::span<const int> members) override {
    for (const int member : members) {
      std::copy_n(at(member, result_slot_), plan_.parameters(), at(member, Slot::best));
    }
  }

  std::vector<float> get(int member, Slot slot) override {
    std::vector<float> values(job_.graph.parameters);
    plan_.unpack(at(member, slot), values);
    return values;
  }

  void set(int member, Slot slot, std::span<const float> values) override { plan_.pack(values, at(member, slot)); }

  /// Threads overlap, so their times are scaled to add up to the time that training took.
  std::vector<ProfileEntry> profile() override {
    if (!job_.runtime.profile) return {};
    Profiler total(true, {});
    for (const Stepper& stepper : steppers_) stepper.add_profile(total);
    double thread_seconds = 0;
    for (const ProfileEntry& entry : total.entries()) thread_seconds += entry.seconds;
    std::vector<ProfileEntry> entries = {{Phase::allocation, {}, allocation_seconds_}};
    for (const ProfileEntry& entry : total.entries()) {
      entries.push_back({entry.phase, entry.layer, entry.seconds * training_seconds_ / thread_seconds});
    }
    if (validation_seconds_ > 0) entries.push_back({Phase::forward, "validation", validation_seconds_});
    return entries;
  }

 private:
  /// In cycles. Estimates stop here, which keeps their products in range.
  static constexpr i64 kLongTime = i64{1} << 32;
  static constexpr i64 kValidationParts = 32;

  struct ValidationPart {
    std::size_t position;
    i64 first;
    i64 end;
    Score sums;
  };

  void allocate() {
    for (const Slot slot : job_.slots()) {
      slots_[static_cast<std::size_t>(slot)] = Buffer(std::ssize(job_.members) * plan_.parameters());
    }
    const Partition partition = partition_batch(plan_, job_.batching.size);
    plan_.reserve(partition.piece_rows);
    // Members side by side each need their own tensors, which for a large batch may be gigabytes.
    constexpr i64 kSideBySideValues = 1 << 29;
    const i64 affordable = kSideBySideValues / (2 * partition.piece_rows * plan_.row_values());
    const i64 count = std::min({i64{team_.threads()}, std::ssize(job_.members), affordable});
    steppers_.emplace_back(job_, plan_, partition, team_.threads());
    while (std::ssize(steppers_) < count) steppers_.emplace_back(job_, plan_, partition, 1);
  }

  void draw_weights() {
    constexpr i64 kDrawCycles = 100;
    const i64 members = std::ssize(job_.members);
    std::vector<std::vector<float>> drawn(lesser<i64>(team_.threads(), members));
    for (std::vector<float>& values : drawn) values.resize(job_.graph.parameters);
    const FlushDenormals flush;
    team_.run(members, members * job_.graph.parameters * kDrawCycles, [&](i64 member, int worker) {
      draw_initial_weights(job_.graph, job_.init, job_.members[member].settings.seed, drawn[worker]);
      set(static_cast<int>(member), Slot::parameters, drawn[worker]);
    });
  }

  [[nodiscard]] float* at(int member, Slot slot) const {
    float* all = slots_[static_cast<std::size_t>(slot)].data();
    return all == nullptr ? nullptr : all + member * plan_.parameters();
  }

  [[nodiscard]] MemberSlots slots_of(int member) const {
    MemberSlots slots{};
    std::ranges::transform(updated_slots_, slots.begin(), [&](Slot slot) { return at(member, slot); });
    return slots;
  }

  /// Calls `train(position, stepper, team)` for each of so many members, which take `steps` steps.
  template <class Train>
  void for_members(i64 members, i64 steps, Train train) {
    const FlushDenormals flush;
    const Stopwatch watch;
    const i64 spread = members_to_spread(members);
    const i64 cycles = spread * lesser(step_cycles_, kLongTime) * lesser(steps, kLongTime / step_cycles_ + 1);
    Team(static_cast<int>(steppers_.size())).run(spread, cycles, [&](i64 position, int worker) {
      train(position, steppers_[worker], Team());
    });
    for (i64 position = spread; position < members; ++position) train(position, steppers_.front(), team_);
    training_seconds_ += watch.seconds();
  }

  /// A member to a thread needs no synchronising at all. Only a last few, which would leave most
  /// threads idle, are better taken in turn by the whole team.
  [[nodiscard]] i64 members_to_spread(i64 members) const {
    constexpr i64 kOperationsInStep = 16;
    const i64 left_over = members % std::ssize(steppers_);
    const i64 team_speedup = team_.width(step_cycles_ / kOperationsInStep) / 2;
    if (steppers_.size() == 1) return 0;
    return left_over <= greater<i64>(1, team_speedup) ? members - left_over : members;
  }

  Score score(int member, i64 first, i64 end, Operations& operations, const Team& team) const {
    const Objective& objective = job_.objective;
    const Samples& samples = job_.validation;
    const RowSubset& subset = job_.members[member].validation_rows;
    const std::span<const i64> places = plan_.output_places();
    Score sums;
    for (; first < end; first += inference_.piece_rows()) {
      const i64 rows = lesser(inference_.piece_rows(), end - first);
      operations.load({team, at(member, result_slot_)}, samples, rows,
                      [&](i64 i) { return subset ? i64{(*subset)[first + i]} : first + i; });
      inference_.forward(operations);
      for (i64 row = 0; row < rows; ++row) {
        const std::size_t sample = operations.sample_row(row);
        const auto output = [&, outputs = operations.outputs(row)](int i) { return outputs[places[i]]; };
        sums.add(score_row(objective, output, samples.target(sample, objective.targets), samples.weight(sample),
                           job_.target_scales.data()));
      }
    }
    return sums;
  }

  const Job& job_;
  std::vector<Slot> updated_slots_;
  Slot result_slot_;
  Team team_;
  GraphPlan plan_;
  Inference inference_;
  i64 step_cycles_;
  std::array<Buffer, kSlotCount> slots_;
  std::vector<Stepper> steppers_;
  std::vector<double> fed_losses_ = std::vector<double>(job_.members.size());
  double allocation_seconds_ = 0;
  double training_seconds_ = 0;
  double validation_seconds_ = 0;
};

class CpuPredictor final : public DifferentiablePredictor {
 public:
  CpuPredictor(const PredictJob& job, const Kernels& kernels, int threads)
      : team_(threads),
        plan_(job.graph, kernels),
        inference_(plan_),
        members_(std::ssize(job.members)),
        parameters_(members_ * plan_.parameters()) {
    for (i64 member = 0; member < members_; ++member) plan_.pack(job.members[member], parameters_of(member));
  }

  ~CpuPredictor() override { delete linearizer_.load(); }

  [[nodiscard]] EngineInfo info() const override { return describe(plan_.kernels(), team_); }

  void forward(const Samples& samples, std::span<float> outputs) const override {
    const FlushDenormals flush;
    const auto total = static_cast<i64>(samples.rows);
    const i64 pieces = count_pieces(total);
    const auto predict = [&](i64 task, Operations& operations, const Team& team) {
      const i64 member = task / pieces;
      const i64 first = task % pieces * total / pieces;
      const i64 rows = (task % pieces + 1) * total / pieces - first;
      operations.load({team, parameters_of(member)}, samples, rows, [&](i64 i) { return first + i; });
      inference_.forward(operations);
      float* written = outputs.data() + (member * total + first) * plan_.graph().outputs();
      for (i64 row = 0; row < rows; ++row) {
        for (const i64 place : plan_.output_places()) *written++ = operations.outputs(row)[place];
      }
    };
    // Waking threads for an occasional small request would take longer than answering it.
    const bool is_small = members_ * total * plan_.row_cycles() < kSmallRequestCycles;
    inference_.for_pieces(is_small ? Team() : team_, members_ * pieces, members_ * total, predict);
  }

  /// Most predictors are never asked, so it is made late, and without a lock that a fork could find taken.
  [[nodiscard]] const Linearizer& linearizer() const override {
    if (const Linearizer* made = linearizer_.load()) return *made;
    std::unique_ptr<const Linearizer> fresh = make_linearizer(plan_, parameters_.data(), members_);
    const Linearizer* earlier = nullptr;
    return linearizer_.compare_exchange_strong(earlier, fresh.get()) ? *fresh.release() : *earlier;
  }

 private:
  static constexpr i64 kSmallRequestCycles = 50'000;

  /// Where there are several, each thread gets as many.
  [[nodiscard]] i64 count_pieces(i64 rows) const {
    const i64 fewest = ceil_div(rows, inference_.piece_rows());
    return fewest <= 1 || members_ > 1 ? fewest : lesser(rows, round_up<i64>(fewest, team_.threads()));
  }

  [[nodiscard]] float* parameters_of(i64 member) const { return parameters_.data() + member * plan_.parameters(); }

  Team team_;
  GraphPlan plan_;
  Inference inference_;
  i64 members_;
  Buffer parameters_;
  mutable std::atomic<const Linearizer*> linearizer_ = nullptr;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const Job& job, const Kernels& kernels, int threads) {
  return std::make_unique<CpuEngine>(job, kernels, threads);
}

std::unique_ptr<Predictor> make_predictor(const PredictJob& job, const Kernels& kernels, int threads) {
  return std::make_unique<CpuPredictor>(job, kernels, threads);
}

}  // namespace snapfit::cpu
