#include "engine/element/engine.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <numeric>

#include "engine/element/muon.hpp"
#include "engine/element/operations.hpp"
#include "model/initial_weights.hpp"

namespace snapfit::element {
namespace {

class ElementEngine final : public Engine {
 public:
  ElementEngine(const Job& job, std::unique_ptr<Runner> runner)
      : job_(job),
        runner_(std::move(runner)),
        profiler_(job.runtime.profile, runner_->profile_hooks()),
        rule_(job.rule()),
        updated_slots_(job.updated_slots()),
        result_slot_(job.result_slot()),
        capacity_(job.batching.size) {
    profiler_.measure(Phase::allocation, {}, [&] { allocate(); });
    std::vector<float> initial(job.graph.parameters);
    for (std::size_t member = 0; member < job.members.size(); ++member) {
      draw_initial_weights(job.graph, job.init, job.members[member].settings.seed, initial);
      set(static_cast<int>(member), Slot::parameters, initial);
    }
  }

  [[nodiscard]] EngineInfo info() const override { return runner_->info(); }

  EpochLosses advance(std::span<const int> members, StepRange steps) override {
    EpochLosses losses(members.size(), steps, job_.batching);
    for (std::size_t position = 0; position < members.size(); ++position) {
      for (i64 step = steps.first; step < steps.end(); ++step) {
        losses.at(position, step / job_.batching.steps_per_epoch) +=
            train_step(members[position], job_.rows_at(members[position], step), step);
      }
    }
    return losses;
  }

  double feed(const Feed& rows) override {
    double loss = 0;
    for (int member = 0; member < std::ssize(job_.members); ++member) {
      for (i64 step = rows.steps.first; step < rows.steps.end(); ++step)
        loss += train_step(member, rows.rows_at(member, step), step);
    }
    return loss;
  }

  void rehearse(const Feed& rows, float* outputs) override {
    const std::vector<float> before = get(0, Slot::parameters);  // for the running statistics
    load_batch(0, rows.rows_at(0, rows.steps.first), rows.steps.first);
    walk_forward(job_.graph, *operations_, Mode::training, profiler_);
    runner_->download(outputs, operations_->outputs(), rows_.size() * job_.objective.outputs * sizeof(float));
    set(0, Slot::parameters, before);
  }

  std::vector<Score> validate(std::span<const int> members) override {
    std::vector<Score> scores;
    for (const int member : members) scores.push_back(score(member));
    return scores;
  }

  void keep_best(std::span<const int> members) override {
    for (const int member : members) runner_->copy(at(member, Slot::best), at(member, result_slot_), slot_bytes());
  }

  std::vector<float> get(int member, Slot slot) override { return download(at(member, slot), job_.graph.parameters); }

  void set(int member, Slot slot, std::span<const float> values) override { upload(at(member, slot), values); }

  std::vector<ProfileEntry> profile() override { return profiler_.entries(); }

 private:
  void allocate() {
    operations_ = std::make_unique<Operations>(job_.graph, *runner_, capacity_, Mode::training);
    for (const Slot slot : job_.slots()) {
      slots_[static_cast<std::size_t>(slot)] = runner_->make<float>(job_.members.size() * job_.graph.parameters);
    }
    if (job_.has_frozen_tensors()) mark_frozen();
    squares_ = {job_.graph.trainable, operations_->parameter_gradients(), nullptr, frozen_};
    if (job_.clips()) squares_.sums = runner_->make<float>(squares_.count());
    if (job_.uses_muon()) muon_.emplace(job_, *runner_);
    targets_ = runner_->make<float>(capacity_ * job_.objective.targets);
    weights_ = runner_->make<float>(capacity_);
    losses_ = runner_->make<float>(capacity_);
  }

  void mark_frozen() {
    std::vector<u8> marks(job_.graph.parameters);
    for (const ParameterTensor& tensor : job_.graph.tensors)
      std::fill_n(marks.begin() + tensor.offset, tensor.size, job_.is_frozen(tensor) ? 1 : 0);
    frozen_ = runner_->make<u8>(marks.size());
    runner_->upload(frozen_, marks.data(), marks.size());
  }

  [[nodiscard]] std::size_t slot_bytes() const { return job_.graph.parameters * sizeof(float); }

  [[nodiscard]] float* at(int member, Slot slot) const {
    float* all = slots_[static_cast<std::size_t>(slot)];
    return all == nullptr ? nullptr : all + i64{member} * job_.graph.parameters;
  }

  void upload(float* destination, std::span<const float> values) {
    profiler_.measure(Phase::host_to_device, {},
                      [&] { runner_->upload(destination, values.data(), values.size_bytes()); });
  }

  std::vector<float> download(const float* source, std::size_t count) {
    std::vector<float> values(count);
    profiler_.measure(Phase::device_to_host, {},
                      [&] { runner_->download(values.data(), source, count * sizeof(float)); });
    return values;
  }

  void load_batch(int member, const StepRows& rows, i64 step) {
    const auto& [samples, batch, order] = rows;
    rows_.resize(batch.rows);
    std::vector<float> targets;
    std::vector<float> weights;
    for (u32 i = 0; i < batch.rows; ++i) {
      rows_[i] = order(batch.first + i);
      const float* target = samples.target(rows_[i], job_.objective.targets);
      targets.insert(targets.end(), target, target + job_.objective.targets);
      weights.push_back(samples.weight(rows_[i]));
    }
    upload(targets_, targets);
    upload(weights_, weights);
    const Pass pass{at(member, Slot::parameters), job_.members[member].settings, step, job_.augment, batch.epoch};
    profiler_.measure(Phase::host_to_device, {}, [&] { operations_->load(pass, rows.samples, rows_); });
  }

  double train_step(int member, const StepRows& rows, i64 step) {
    const Settings& settings = job_.members[member].settings;
    load_batch(member, rows, step);
    walk_forward(job_.graph, *operations_, Mode::training, profiler_);
    profiler_.measure(Phase::forward, "loss", [&] {
      runner_->run(RowLoss{job_.objective, settings.label_smoothing, static_cast<int>(rows_.size()),
                           operations_->outputs(), targets_, weights_, operations_->output_gradients(), losses_});
    });
    walk_backward(job_.graph, *operations_, profiler_);
    profiler_.measure(Phase::update, {}, [&] { update(member, step); });
    const std::vector<float> losses = download(losses_, rows_.size());
    return std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  float squared_gradient_norm() {
    runner_->run(squares_);
    std::vector<float> sums(squares_.count());
    runner_->download(sums.data(), squares_.sums, sums.size() * sizeof(float));
    return static_cast<float>(std::accumulate(sums.begin(), sums.end(), 0.0));
  }

  void update(int member, i64 step) {
    const Settings& settings = job_.members[member].settings;
    const int trainable = job_.graph.trainable;
    const float scale = settings.clip_norm > 0 ? clip_scale(settings, squared_gradient_norm()) : 1.F;
    UpdateWeight body{rule_,  update_rates(settings, step), trainable, operations_->parameter_gradients(), scale, {},
                      frozen_};
    for (std::size_t i = 0; i < updated_slots_.size(); ++i) body.slots[i] = at(member, updated_slots_[i]);
    muon_ ? muon_->update(settings, body) : runner_->run(body);
    if (rule_.averages == 0 || trainable == job_.graph.parameters) return;
    runner_->run(AverageStatistics{body.rates, job_.graph.parameters - trainable,
                                   at(member, Slot::parameters) + trainable, at(member, Slot::average) + trainable});
  }

  Score score(int member) {
    const Objective& objective = job_.objective;
    const Samples& samples = job_.validation;
    const RowSubset& subset = job_.members[member].validation_rows;
    const std::size_t total = job_.validation_rows_of(member);
    Score sums;
    for (std::size_t first = 0; first < total; first += capacity_) {
      rows_.resize(lesser(capacity_, total - first));
      for (std::size_t i = 0; i < rows_.size(); ++i)
        rows_[i] = subset ? (*subset)[first + i] : static_cast<u32>(first + i);
      operations_->load({.parameters = at(member, result_slot_)}, samples, rows_);
      walk_forward(job_.graph, *operations_, Mode::inference, profiler_);
      const std::vector<float> outputs = download(operations_->outputs(), rows_.size() * objective.outputs);
      for (std::size_t i = 0; i < rows_.size(); ++i) {
        const auto output = [&](int j) { return outputs[i * objective.outputs + j]; };
        sums.add(score_row(objective, output, samples.target(rows_[i], objective.targets), samples.weight(rows_[i]),
                           job_.target_scales.data()));
      }
    }
    return sums;
  }

  const Job& job_;
  std::unique_ptr<Runner> runner_;
  Profiler profiler_;
  UpdateRule rule_;
  std::vector<Slot> updated_slots_;
  Slot result_slot_;
  std::size_t capacity_;
  std::unique_ptr<Operations> operations_;
  std::array<float*, kSlotCount> slots_{};
  u8* frozen_ = nullptr;
  SquaredGradients squares_{};
  std::optional<Muon> muon_;
  float* targets_ = nullptr;
  float* weights_ = nullptr;
  float* losses_ = nullptr;
  std::vector<u32> rows_;
};

class ElementPredictor final : public Predictor {
 public:
  ElementPredictor(const PredictJob& job, std::unique_ptr<Runner> runner)
      : graph_(job.graph), runner_(std::move(runner)), operations_(graph_, *runner_, kCapacity, Mode::inference) {
    for (const std::span<const float> parameters : job.members) {
      members_.push_back(runner_->make<float>(parameters.size()));
      runner_->upload(members_.back(), parameters.data(), parameters.size_bytes());
    }
  }

  [[nodiscard]] EngineInfo info() const override { return runner_->info(); }

  void forward(const Samples& samples, std::span<float> outputs) const override {
    const std::scoped_lock lock(mutex_);
    Profiler unused(false, {});
    std::vector<u32> rows;
    for (float* parameters : members_) {
      for (std::size_t first = 0; first < samples.rows; first += kCapacity) {
        rows.resize(lesser(kCapacity, samples.rows - first));
        std::iota(rows.begin(), rows.end(), static_cast<u32>(first));
        operations_.load({.parameters = parameters}, samples, rows);
        walk_forward(graph_, operations_, Mode::inference, unused);
        const std::size_t count = rows.size() * graph_.outputs();
        runner_->download(outputs.data(), operations_.outputs(), count * sizeof(float));
        outputs = outputs.subspan(count);
      }
    }
  }

 private:
  static constexpr std::size_t kCapacity = 128;

  Graph graph_;
  std::unique_ptr<Runner> runner_;
  std::vector<float*> members_;
  mutable std::mutex mutex_;
  mutable Operations operations_;
};

}  // namespace

std::unique_ptr<Engine> make_engine(const Job& job, std::unique_ptr<Runner> runner) {
  return std::make_unique<ElementEngine>(job, std::move(runner));
}

std::unique_ptr<Predictor> make_predictor(const PredictJob& job, std::unique_ptr<Runner> runner) {
  return std::make_unique<ElementPredictor>(job, std::move(runner));
}

}  // namespace snapfit::element
