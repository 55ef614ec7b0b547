#include "snapfit/bench.hpp"

#include <algorithm>
#include <array>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "engine/device_predictor.hpp"
#include "engine/select.hpp"
#include "model/initial_weights.hpp"
#include "snapfit/options.hpp"
#include "train/group_trainer.hpp"
#include "train/problem.hpp"

namespace snapfit {
namespace {

constexpr double kWarmUpSeconds = 0.05;
constexpr double kStretchSeconds = 0.02;
constexpr double kMostDataBytes = 64e9;

/// `value(bits)` for each index. Philox would take longer than the timing itself.
template <class T, class Value>
std::shared_ptr<const T> random_values(std::size_t count, u32 stream, Value value) {
  constexpr std::size_t kBlock = 1 << 20;
  const std::shared_ptr<T[]> values = std::make_shared_for_overwrite<T[]>(count);
  parallel_for(ceil_div(count, kBlock), 0, [&](std::size_t block) {
    const RandomBits keys = random_bits(0, Purpose::data, block, stream);
    T* out = values.get() + block * kBlock;
    for (u32 i = 0, end = static_cast<u32>(std::min(kBlock, count - block * kBlock)); i < end; ++i) {
      out[i] = static_cast<T>(value(scramble(i, keys.word[0], keys.word[1])));
    }
  });
  return {values, values.get()};
}

Design design_of(const Workload& workload) {
  if (workload.rows < 1 || workload.rows > limits::kArrayRows) {
    fail("a workload needs from 1 to {} rows, not {}", limits::kArrayRows, workload.rows);
  }
  if (workload.models < 1 || std::cmp_greater(workload.models, limits::kSweepModels)) {
    fail("a workload needs from 1 to {} models, not {}", limits::kSweepModels, workload.models);
  }
  Design design{.network = workload.network, .graph = build_graph(workload.network, workload.input, workload.loss)};
  Encoding& encoding = design.encoding;
  encoding.loss = workload.loss;
  encoding.loss_argument = argument_for(workload.loss);
  encoding.outputs = design.graph.outputs();
  encoding.targets.resize(encoding.outputs);
  if (workload.loss == Loss::cross_entropy) encoding.task = Task::classification;
  if (workload.loss == Loss::binary_cross_entropy) encoding.task = Task::multilabel;
  if (workload.loss == Loss::quantile) encoding.quantiles = {0.5F};
  if (workload.loss == Loss::gaussian) {
    if (encoding.outputs % 2 != 0) fail("the gaussian loss needs two outputs a target");
    encoding.targets.resize(encoding.outputs / 2);
  }
  return design;
}

Samples random_samples(const Workload& workload, const Design& design, std::size_t rows) {
  const Objective objective = objective_of(design.encoding);
  const std::size_t width = design.graph.input.size();
  Samples samples{.rows = rows, .width = width, .type = workload.pixels ? ElementType::u8 : ElementType::f32};
  if (static_cast<double>(rows) * static_cast<double>(samples.row_bytes()) > kMostDataBytes) {
    fail("a workload's rows may take at most {:g} GB", kMostDataBytes / 1e9);
  }
  if (workload.pixels) {
    samples.features = random_values<u8>(rows * width, 0, [](u32 bits) { return bits >> 24; });
  } else {
    const float least = takes_points(design.network) ? 0 : -0.5F;
    samples.features = random_values<float>(rows * width, 0, [=](u32 bits) { return least + to_uniform(bits); });
  }
  const u32 classes = objective.task == Task::classification ? objective.outputs : 2;
  samples.targets = random_values<float>(rows * objective.targets, 1, [&](u32 bits) {
    return objective.task == Task::regression ? to_uniform(bits) : static_cast<float>(to_below(bits, classes));
  });
  return samples;
}

/// Repeats `work`, which returns how many units it did, for at least `seconds`. Gives the time of one.
template <class Work>
double stretch(double seconds, Work& work) {
  const Stopwatch watch;
  i64 units = 0;
  do {
    units += work();
  } while (watch.seconds() < seconds);
  return watch.seconds() / static_cast<double>(units);
}

template <class Work>
Timing time_work(Work work) {
  // The first call may compile or load kernels. One that takes seconds has warmed all there is.
  if (stretch(0, work) < 1) stretch(kWarmUpSeconds, work);
  std::array<double, 5> times{};
  for (double& time : times) time = 1e6 * stretch(kStretchSeconds, work);
  std::ranges::sort(times);
  return {.microseconds = times[2], .fastest = times.front(), .slowest = times.back()};
}

TrainOptions options_of(const Workload& workload) {
  TrainOptions options{.optimizer = workload.optimizer, .lr = workload.lr, .batch = workload.batch};
  options.epochs = limits::kEpochs;
  check_options(options);
  return options;
}

}  // namespace

Timing time_steps(const Workload& workload, const Runtime& runtime, const Notify& explain) {
  const Hyper hyper = resolve(options_of(workload), {.drop_short_batch = true});
  Problem problem{.design = design_of(workload)};
  problem.data = {random_samples(workload, problem.design, workload.rows)};
  std::vector<Trainee> trainees(workload.models, {hyper});
  for (std::size_t i = 0; i < trainees.size(); ++i) trainees[i].hyper.settings.seed = i;

  GroupTrainer trainer(make_job(problem, trainees, runtime), 0, explain);
  const GroupState& state = trainer.state();
  Timing timing = time_work([&] {
    const i64 before = state.step;
    trainer.advance();
    // A member that drops out would make the rest look fast.
    if (std::ranges::count(state.members, Fate::diverged, &MemberHistory::fate) > 0) {
      fail<DivergedError>("the workload diverged on random data; try a lower lr than {}", workload.lr);
    }
    return state.step - before;
  });
  timing.engine = trainer.engine().info();
  timing.profile = trainer.engine().profile();
  for (ProfileEntry& entry : timing.profile) entry.seconds /= static_cast<double>(state.step);
  return timing;
}

Timing time_predictions(const Workload& workload, const Runtime& runtime, const Notify& explain) {
  const int batch = *options_of(workload).batch;
  const Design design = design_of(workload);
  const std::size_t rows = batch == kFullBatch ? workload.rows : batch;
  const Samples samples = random_samples(workload, design, rows);
  std::vector<Weights> members(workload.models, Weights(design.graph.parameters));
  for (std::size_t i = 0; i < members.size(); ++i) draw_initial_weights(design.graph, Init::he, i, members[i]);

  PredictJob job{design.graph, {members.begin(), members.end()}, rows, runtime};
  if (runtime.precision == Precision::automatic) job.runtime.precision = Precision::fp32;
  std::unique_ptr<Predictor> predictor;
  start_backend(job, [&](const Backend& backend) { predictor = backend.make_predictor(job); }, explain);
  std::vector<float> outputs(members.size() * rows * design.graph.outputs());
  const auto* on_device = dynamic_cast<const DevicePredictor*>(predictor.get());
  const std::function<void()> predict =
      on_device != nullptr ? on_device->stage(samples) : [&] { predictor->forward(samples, outputs); };
  Timing timing = time_work([&] {
    predict();
    return 1;
  });
  timing.engine = predictor->info();
  if (on_device != nullptr) timing.engine.detail += ", rows already on the GPU";
  return timing;
}

}  // namespace snapfit
