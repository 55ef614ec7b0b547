#include "engine/tiled/engine.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/format.hpp"
#include "engine/gpu/job_data.hpp"
#include "engine/tiled/step_cost.hpp"
#include "engine/tiled/stepper.hpp"

namespace snapfit::tiled {
namespace {

/// The host waits for the losses of as many epochs as have this many sums, and of no fewer than these.
constexpr std::size_t kLossSums = 1 << 12;
constexpr std::size_t kLeastEpochsAtOnce = 16;

/// Validation has no batches of its own, so it takes more rows at once, as far as their tensors are small beside the
/// data.
u32 choose_validation_rows(const Job& job, const Plan& plan, const Occupancy& occupancy) {
  constexpr std::size_t kMostValues = 8 << 20;
  constexpr std::size_t kMostRows = 4096;
  const std::size_t values =
      job.is_fed ? kMostValues
                 : lesser(kMostValues, job.data.rows * job.data.row_bytes() / 4 / bytes_of(plan.storage()));
  const std::size_t cheap =
      job.runtime.gpu_memory != 0 ? 0 : lesser(values / plan.row_values() / occupancy.members, kMostRows);
  const std::size_t rows = greater<std::size_t>(cheap, job.batching.size);
  return static_cast<u32>(job.is_fed ? rows : lesser(rows, job.validation.rows));
}

class TiledEngine final : public Engine {
 public:
  TiledEngine(const Job& job, const Variant& variant)
      : job_(job),
        members_(static_cast<u32>(job.members.size())),
        variant_(variant),
        plan_(job.graph, precision_for(job.runtime)),
        context_(gpu::open(job.runtime)),
        stream_(context_->make_stream()),
        profiler_(job.runtime.profile, context_->profile_hooks()),
        arena_(context_.get(), members_) {
    profiler_.measure(Phase::allocation, {}, [&] { allocate(); });
    data_ = std::make_unique<gpu::JobData>(job, *context_, *stream_, profiler_);
  }

  [[nodiscard]] EngineInfo info() const override {
    std::string detail = context_->name();
    if (cohort_size_ > 1) detail += formatted(", {} members at a time", cohort_size_);
    if (data_->streams()) detail += ", streamed rows";
    return {std::string(variant_.name), Device::cuda, plan_.precision(), detail};
  }

  EpochLosses advance(std::span<const int> members, StepRange steps) override { return run(members, steps, nullptr); }

  double feed(const Feed& rows) override { return run(job_.all_members(), rows.steps, &rows).total(); }

  void rehearse(const Feed& rows, float* outputs) override {
    float* room = data_->room_for_outputs(rows, outputs);
    const auto forward = [&](const gpu::TrainingChunk& chunk) {
      const i64 step = chunk.steps.first;
      stepper_->rehearse(cohort_from(0, Slot::parameters), {step, step, chunk.rows}, rows.batch, room);
    };
    state_->undoing(*context_, [&] { data_->for_each_training_chunk(job_.all_members(), rows.steps, forward, &rows); });
    data_->deliver_outputs(rows, outputs);
  }

  void predict(const Samples& rows, Slot slot, float* outputs) override {
    if (slot != Slot::parameters) refresh_all(slot);
    const u64 each = rows.rows * job_.objective.outputs;
    for (u32 first = 0; first < members_; first += cohort_size_) {
      stepper_->predict(cohort_from(first, slot), static_cast<const float*>(rows.features.get()),
                        static_cast<u32>(rows.rows), outputs + first * each, each);
    }
    if (slot != Slot::parameters) refresh_all(Slot::parameters);
    stream_->synchronize();
  }

  std::vector<Score> validate(std::span<const int> members) override {
    const Slot slot = job_.result_slot();
    std::vector<Score> blocks(members_ * scores_.stride);
    stream_->zero(scores_.data, blocks.size() * sizeof(Score));
    if (slot != Slot::parameters) refresh_all(slot);
    data_->for_each_validation_chunk(members, [&](const gpu::ValidationChunk& chunk) {
      profiler_.measure(Phase::forward, "validation", [&] {
        for (const auto& [key, selection] : selections(chunk.members, [](int) { return 0U; })) {
          stepper_->score(cohort_from(key.first, slot), selection, chunk.rows, chunk.count);
        }
      });
    });
    if (slot != Slot::parameters) refresh_all(Slot::parameters);
    download(std::span(blocks), scores_.data);
    std::vector<Score> scores(members.size());
    for (std::size_t i = 0; i < members.size(); ++i) {
      for (const Score& block : std::span(blocks).subspan(members[i] * scores_.stride, scores_.stride))
        scores[i].add(block);
    }
    return scores;
  }

  void keep_best(std::span<const int> members) override { state_->keep_best(members); }

  std::vector<float> get(int member, Slot slot) override { return state_->get(member, slot); }

  void set(int member, Slot slot, std::span<const float> values) override {
    state_->set(member, slot, values);
    if (slot == Slot::parameters) stepper_->refresh(weights_in(slot).from(member), 1);
  }

  std::vector<ProfileEntry> profile() override { return profiler_.entries(); }

 private:
  void allocate() {
    const Occupancy occupancy = choose_occupancy(job_, plan_, variant_, context_->limits());
    const Capacity capacity{job_.batching.size, choose_validation_rows(job_, plan_, occupancy)};
    const std::size_t copies = plan_.storage() == Storage::f32 ? 0 : plan_.size();
    const std::size_t state_bytes =
        members_ * (job_.slots().size() * plan_.size() * sizeof(float) + copies * sizeof(u16));
    const std::size_t member_bytes = Stepper::bytes_needed(job_, plan_, capacity, occupancy, variant_);
    require_memory(*context_, state_bytes + member_bytes);
    state_ = std::make_unique<gpu::MemberState>(job_, *context_, *stream_, profiler_, &plan_);
    copies_ = arena_.make_each(copies, plan_.storage());
    const std::size_t loss_sums = count_sums(job_.objective, capacity.training, occupancy);
    epochs_at_once_ = static_cast<i64>(greater(kLeastEpochsAtOnce, kLossSums / (members_ * loss_sums)));
    losses_ = {arena_.make<double>(members_ * loss_sums * epochs_at_once_), loss_sums};
    scores_ = arena_.make_each<Score>(count_sums(job_.objective, capacity.inference, occupancy));
    // The rows come before more members, but may be streamed if they would take over half of what is left.
    const std::size_t free = context_->free_memory() / 8 * 7;
    const std::size_t row_bytes = job_.data.row_bytes() + (job_.objective.targets + 1) * sizeof(float);
    const std::size_t room = free - lesser((job_.data.rows + job_.validation.rows) * row_bytes, free / 2);
    cohort_size_ = static_cast<u32>(std::clamp<std::size_t>(room / member_bytes, 1, occupancy.members));
    stepper_ = std::make_unique<Stepper>(job_, plan_, capacity, occupancy, cohort_size_, variant_, *context_, *stream_,
                                         profiler_);
    refresh_all(Slot::parameters);
  }

  [[nodiscard]] PerMember<float> all_of(Slot slot) const {
    return {state_->at(0, slot), static_cast<u64>(state_->stride())};
  }

  /// There is one set of 16-bit copies, which must have been refreshed from the same slot.
  [[nodiscard]] Weights weights_in(Slot slot) const {
    return {all_of(slot), copies_ ? copies_ : as_tensor(all_of(slot))};
  }

  void refresh_all(Slot slot) {
    for (u32 first = 0; first < members_; first += kLargestCohort) {
      stepper_->refresh(weights_in(slot).from(first), lesser(kLargestCohort, members_ - first));
    }
  }

  [[nodiscard]] Cohort cohort_from(u32 first, Slot slot) const {
    WeightUpdate update{.rule = job_.rule(), .operands = copies_.of(first)};
    std::ranges::transform(job_.updated_slots(), update.slots,
                           [&](Slot updated) { return all_of(updated).from(first); });
    return {first,
            lesser(cohort_size_, members_ - first),
            weights_in(slot).from(first),
            update,
            data_->members() + first,
            losses_.from(first),
            scores_.from(first)};
  }

  /// Sorts a chunk's members by the first member of their cohort, and by `rows_of(member)`.
  template <class Rows>
  [[nodiscard]] std::map<std::pair<u32, u32>, Selection> selections(std::span<const int> members, Rows rows_of) const {
    std::vector<u32> positions(members.size());
    std::iota(positions.begin(), positions.end(), 0U);
    std::ranges::sort(positions, {}, [&](u32 position) { return members[position]; });
    std::map<std::pair<u32, u32>, Selection> sorted;
    for (const u32 position : positions) {
      const auto member = static_cast<u32>(members[position]);
      Selection& selection = sorted[{member - member % cohort_size_, rows_of(members[position])}];
      selection.members.push_back(static_cast<u16>(member % cohort_size_));
      selection.positions.push_back(position);
    }
    return sorted;
  }

  template <class T>
  void download(std::span<T> values, const T* source) {
    profiler_.measure(Phase::device_to_host, {},
                      [&] { stream_->download(values.data(), source, values.size_bytes()); });
  }

  EpochLosses run(std::span<const int> members, StepRange steps, const Feed* feed) {
    EpochLosses losses(members.size(), steps, job_.batching);
    const i64 window = epochs_at_once_ * job_.batching.steps_per_epoch;
    for (i64 first = steps.first; first < steps.end();) {
      const i64 end = lesser(steps.end(), first - first % job_.batching.steps_per_epoch + window);
      advance_window(members, {first, end - first}, feed, losses);
      first = end;
    }
    return losses;
  }

  /// The steps touch at most `epochs_at_once_` epochs.
  void advance_window(std::span<const int> members, StepRange steps, const Feed* feed, EpochLosses& losses) {
    const EpochLosses window(0, steps, job_.batching);
    std::vector<double> sums(window.epochs() * members_ * losses_.stride);
    stream_->zero(losses_.data, sums.size() * sizeof(double));
    const Batching batching = feed != nullptr ? feed->batching() : job_.batching;
    data_->for_each_training_chunk(
        members, steps, [&](const gpu::TrainingChunk& chunk) { train(chunk, batching, window.first_epoch()); }, feed);
    download(std::span(sums), losses_.data);
    for (std::size_t position = 0; position < members.size(); ++position) {
      for (i64 epoch = 0; epoch < window.epochs(); ++epoch) {
        const double* blocks = &sums[(epoch * members_ + members[position]) * losses_.stride];
        losses.at(position, window.first_epoch() + epoch) = std::accumulate(blocks, blocks + losses_.stride, 0.0);
      }
    }
  }

  /// Only an epoch's last batch can be short, and only there can members differ in their rows.
  void train(const gpu::TrainingChunk& chunk, const Batching& batching, i64 first_epoch) {
    const i64 last = batching.steps_per_epoch - 1;
    const auto at = [&](i64 step) {
      return selections(chunk.members, [&](int member) { return batch_at(batching, job_.rows_of(member), step).rows; });
    };
    const auto usual = at(0);
    const auto closing = at(last);
    const bool alike = usual == closing;
    for (i64 step = chunk.steps.first; step < chunk.steps.end();) {
      const i64 before_last = last - step % batching.steps_per_epoch;
      const i64 left = chunk.steps.end() - step;
      const i64 count = alike ? left : std::clamp<i64>(before_last, 1, left);
      for (const auto& [key, selection] : before_last > 0 ? usual : closing) {
        stepper_->train(cohort_from(key.first, Slot::parameters), selection, {step, first_epoch, chunk.rows}, count,
                        key.second);
      }
      step += count;
    }
  }

  const Job& job_;
  u32 members_;
  Variant variant_;
  Plan plan_;
  std::unique_ptr<gpu::Context> context_;
  std::unique_ptr<gpu::Stream> stream_;
  Profiler profiler_;
  Arena arena_;
  std::unique_ptr<gpu::MemberState> state_;
  Tensor copies_;
  u32 cohort_size_ = 1;
  i64 epochs_at_once_ = 1;
  PerMember<double> losses_;
  PerMember<Score> scores_;
  std::unique_ptr<Stepper> stepper_;
  std::unique_ptr<gpu::JobData> data_;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const Job& job, const Variant& variant) {
  return std::make_unique<TiledEngine>(job, variant);
}

}  // namespace snapfit::tiled
