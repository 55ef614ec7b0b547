// Rows on the GPU against the same rows in main memory.
#include "snapfit/trainer.hpp"

#include "arrays.hpp"
#include "engine/gpu/job_data.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"

namespace snapfit::test {
namespace {

/// The caller's side: one stream, and buffers that each batch overwrites without waiting.
class Caller {
 public:
  template <class T>
  TensorView send(std::size_t buffer, const std::vector<T>& values) {
    stream_->upload(buffers_[buffer].as(), values.data(), values.size() * sizeof(T));
    return {buffers_[buffer].as<T>(), values.size()};
  }

  ArrayBatch send(const Arrays& rows) {
    ArrayBatch batch{send(0, rows.features), send(1, rows.targets), send(2, rows.weights), true};
    stream_->with_native([&](void* native) { batch.stream = native; });
    return batch;
  }

  [[nodiscard]] std::span<float> room(std::size_t count) const { return {buffers_[3].as<float>(), count}; }

  std::vector<float> fetch(std::size_t count) {
    std::vector<float> values(count);
    stream_->download(values.data(), buffers_[3].as(), count * sizeof(float));
    return values;
  }

 private:
  static constexpr std::size_t kBytes = 1 << 16;
  std::unique_ptr<gpu::Context> context_ = gpu::open({});
  std::unique_ptr<gpu::Stream> stream_ = context_->make_stream();
  std::array<gpu::Buffer, 4> buffers_ = {context_->allocate(kBytes), context_->allocate(kBytes),
                                         context_->allocate(kBytes), context_->allocate(kBytes)};
};

class OnGpu : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    SNAPFIT_NEED_GPU();
    SNAPFIT_SKIP_IF_REFUSED(gpu::why_no_compiler());
  }

  static TrainOptions options() {
    TrainOptions chosen = demanding();
    chosen.runtime.engine = GetParam();
    return chosen;
  }
  static Network network() { return Network::parse("dense(9) tanh dropout(0.2) dense(1)"); }
};

void expect_predictions(Trainer& trainer, Caller& caller, const Arrays& rows) {
  const std::vector<double> expected = trainer.model().predict(rows.dataset()).values;
  trainer.predict(caller.send(rows), caller.room(expected.size()));
  const std::vector<float> actual = caller.fetch(expected.size());
  const auto [least, most] = std::ranges::minmax(expected);
  for (std::size_t i = 0; i < actual.size(); ++i) ASSERT_NEAR(actual[i], expected[i], 0.02 * (most - least)) << i;
}

TEST_P(OnGpu, ARunsBatchesGiveItsWeightsFromEitherMemory) {
  Arrays rows = Arrays::make(75).weighted();
  rows.features[4] = NAN;
  const Dataset data = rows.dataset();
  Caller caller;
  Trainer from_host(network(), data, options());
  Trainer by_epochs(network(), data, options());
  Trainer by_steps(network(), data, options());
  for (int epoch = 0; epoch < 3; ++epoch) {
    EXPECT_NEAR(from_host.epoch(data), by_epochs.epoch(caller.send(rows)), 1e-6);
    for (const std::vector<std::size_t>& batch : by_steps.batches(75, epoch)) {
      if (epoch == 1) {
        by_steps.step(caller.send(rows.some(batch)));
      } else {
        by_steps.queue(caller.send(rows.some(batch)));
      }
    }
  }
  EXPECT_TRUE(fails_with([&] { by_steps.queue(caller.send(rows.some({0, 1}))); }, {"ends after 15 steps"}));
  const Model run = train(network(), data, options()).model;
  for (Trainer* trainer : {&from_host, &by_epochs, &by_steps}) EXPECT_EQ(weights_of(trainer->model()), weights_of(run));
  EXPECT_EQ(by_steps.engine().engine, GetParam());
  EXPECT_EQ(by_steps.gpu(), 0);
  expect_predictions(by_steps, caller, rows);
  by_steps.wait();
}

TEST_P(OnGpu, SoDoThoseOfBinnedNumbersSignalsAndTheSurrogateRecipe) {
  Caller caller;
  const auto expect_the_runs_weights = [&](const Network& own, const Arrays& rows, const TrainOptions& chosen) {
    Trainer trainer(own, rows.dataset(), chosen);
    trainer.epoch(rows.dataset());
    trainer = Trainer::from_bytes(trainer.to_bytes(), chosen.runtime);
    trainer.epoch(caller.send(rows));
    for (const auto& batch : trainer.batches(rows.rows(), 2)) trainer.queue(caller.send(rows.some(batch)));
    trainer.wait();
    EXPECT_EQ(weights_of(trainer.model()), weights_of(train(own, rows.dataset(), chosen).model)) << own.text();
    expect_predictions(trainer, caller, rows);
  };
  Arrays rows = Arrays::make(48);
  rows.features[4] = NAN;
  TrainOptions binned = options();
  binned.bins = 5;
  binned.embed_numbers = 2;
  expect_the_runs_weights(network(), rows, binned);
  if (gpu_is_emulated() && options().runtime.engine == "fused") return;  // The emulator compiles slowly.
  expect_the_runs_weights(Network::parse("conv1d(3,2) tanh dense(1)"), Arrays::signals(48), options());
  TrainOptions surrogate = options();
  surrogate.preset = "surrogate";
  expect_the_runs_weights({}, Arrays::make(48), surrogate);
}

TEST_P(OnGpu, AQueuedStepWithNaNLeavesNoTrace) {
  const Arrays rows = Arrays::make(16);
  Arrays bad = rows;
  bad.features[3 * 5] = NAN;
  Caller caller;
  const TrainerOptions more{.steps = 1000};
  Trainer queued(network(), rows.dataset(), options(), more);
  Trainer direct(network(), rows.dataset(), options(), more);
  // Enough to fill both blocks, and the first again.
  for (int step = 0; step < 270; ++step) {
    const Arrays some = step % 100 == 50 ? rows.some({1, 2, 3}) : Arrays::make(16, false, step);
    queued.queue(caller.send(step % 127 == 1 ? bad : some));
    if (step % 127 != 1) direct.queue(some.batch());
  }
  EXPECT_TRUE(fails_with([&] { return queued.wait(); }, {"3 of the 270 steps", "in number 2, row 6 has a feature"}));
  EXPECT_TRUE(fails_with([&] { return queued.step(caller.send(bad)); }, {"row 6 has a feature"}));
  EXPECT_TRUE(fails_with([&] { return queued.epoch(caller.send(bad)); }, {"row 6 has a feature"}));
  direct.wait();
  for (Trainer* trainer : {&queued, &direct}) trainer->set_lr(0);
  const Model before = queued.model();
  queued.queue(caller.send(rows));
  EXPECT_EQ(queued.wait(), direct.step(rows.batch()));
  EXPECT_EQ(queued.to_bytes(), direct.to_bytes());
  for (int step = 0; step < 30; ++step) queued.queue(caller.send(rows));
  // With no rate, the average comes to rest on the weights. With the old one, they would move a thousand times as far.
  EXPECT_LT(relative_error(weights_of(queued.model())[0], weights_of(before)[0]), 0.01);
  const Model rested = queued.model();
  queued.step(caller.send(rows));
  EXPECT_LT(relative_error(weights_of(queued.model())[0], weights_of(rested)[0]), 1e-6);
  queued.wait();
}

TEST_P(OnGpu, TakesAGradientFromEitherMemory) {
  const Arrays rows = Arrays::make(16);
  Caller caller;
  Trainer on_device(network(), rows.dataset(), options(), {.steps = 9});
  Trainer on_host(network(), rows.dataset(), options(), {.steps = 9});
  for (int step = 0; step < 3; ++step) {
    std::vector<float> outputs = on_host.forward(rows.dataset());
    on_device.forward(caller.send(rows), caller.room(16));
    EXPECT_EQ(caller.fetch(16), outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = (outputs[i] - rows.targets[i]) / 100;
    on_host.backward(outputs);
    expect_predictions(on_device, caller, Arrays::make(40, false, 2));
    EXPECT_TRUE(fails_with([&] { on_device.backward(caller.send(1, std::vector<float>(16, NAN))); },
                           {"a gradient that is NaN"}));
    on_device.backward(caller.send(1, outputs));
  }
  EXPECT_EQ(on_device.to_bytes(), on_host.to_bytes());
}

INSTANTIATE_TEST_SUITE_P(, OnGpu, testing::Values("tiled", "fused"), [](const auto& info) { return info.param; });

TEST(OnGpuAsInMainMemory, ARecipesEncodingAndEachKindOfPrediction) {
  SNAPFIT_NEED_GPU();
  Caller caller;
  const auto expect_alike = [&](const char* model, const Arrays& rows, TrainOptions options) {
    options.runtime.engine = "tiled";
    options.batch = 40;
    options.ensemble = 2;
    const Network network = *model != 0 ? Network::parse(model) : Network();
    Trainer on_device(network, rows.dataset(), options);
    Trainer on_host(network, rows.dataset(), options);
    ArrayBatch batch = caller.send(rows);
    batch.features = caller.send(0, std::vector<double>(rows.features.begin(), rows.features.end()));
    if (options.task)
      batch.targets = caller.send(1, std::vector<std::int64_t>(rows.targets.begin(), rows.targets.end()));
    EXPECT_NEAR(on_device.epoch(batch), on_host.epoch(rows.dataset()), 1e-6) << model;
    EXPECT_EQ(weights_of(on_device.model()), weights_of(on_host.model())) << model;
    expect_predictions(on_device, caller, rows);
  };
  const Arrays classes = Arrays::make(80, true);
  Arrays two = classes;
  for (float& label : two.targets) label = label > 3 ? 1 : 0;
  expect_alike("", Arrays::make(80), {.preset = "quick"});
  expect_alike("dense(3)", classes, {.task = Task::classification, .balance_classes = true});
  expect_alike("dense(3)", classes, {.task = Task::classification, .loss = Loss::binary_cross_entropy});
  expect_alike("dense(1)", two, {.task = Task::classification});
  expect_alike("dense(1)", two, {.task = Task::multilabel});
  expect_alike("dense(2)", classes, {.loss = Loss::gaussian});

  Trainer logarithms(Network::parse("dense(1)"), classes.dataset(),
                     {.runtime = {.engine = "tiled"}, .target_transform = "log"});
  EXPECT_EQ(logarithms.gpu(), std::nullopt);
  EXPECT_TRUE(fails_with([&] { return logarithms.step(caller.send(classes)); }, {"transformed target", "CPU"}));
}

}  // namespace
}  // namespace snapfit::test
