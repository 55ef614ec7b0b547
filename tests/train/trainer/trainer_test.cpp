#include "snapfit/trainer.hpp"

#include <gtest/gtest.h>

#include "arrays.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace snapfit::test {
namespace {

Network regression() { return Network::parse("dense(9) batchnorm tanh dropout(0.2) dense(1)"); }
Network classification() { return Network::parse("dense(9) tanh dropout(0.2) dense(3)"); }

void expect_the_runs_weights(const Network& network, const Arrays& rows, const TrainOptions& options) {
  const Dataset data = rows.dataset();
  const TrainResult run = train(network, data, options);
  Trainer by_epochs(network, data, options);
  Trainer by_sets(network, data, options);
  Trainer by_arrays(network, data, options);
  for (int epoch = 0; epoch < *options.epochs; ++epoch) {
    EXPECT_NEAR(by_epochs.epoch(data), run.epochs[epoch].loss, 1e-9);
    for (const std::vector<std::size_t>& batch : by_sets.batches(rows.rows(), epoch))
      EXPECT_EQ(by_sets.step(rows.some(batch).dataset()), by_arrays.step(rows.some(batch).batch()));
  }
  EXPECT_EQ(by_epochs.steps(), run.steps);
  for (Trainer* trainer : {&by_epochs, &by_sets, &by_arrays}) {
    EXPECT_EQ(weights_of(trainer->model()), weights_of(run.model));
    EXPECT_EQ(trainer->model().predict(data).values, run.model.predict(data).values);
  }
}

TEST(Trainer, ARunsBatchesGiveItsWeights) {
  for (const char* engine : {"cpu", "reference"}) {
    TrainOptions options = on_cpu(demanding());
    options.runtime.engine = engine;
    expect_the_runs_weights(regression(), Arrays::make(75), options);
    expect_the_runs_weights(regression(), Arrays::make(65).weighted(), options);
    options.target_transform = "log";
    expect_the_runs_weights(regression(), Arrays::make(75), options);
    options.target_transform = "";
    options.task = Task::classification;
    options.balance_classes = true;
    expect_the_runs_weights(classification(), Arrays::make(75, true).weighted(), options);
    expect_the_runs_weights(classification(), Arrays::make(75, true), options);
  }
}

TEST(Trainer, SoDoAWarmStartsAndARecipes) {
  const Arrays rows = Arrays::make(75);
  const Model start = fit("dense(9) tanh dropout(0.2) dense(1)", curve(50), {.epochs = 1}).model;
  TrainOptions options = on_cpu(demanding());
  options.warm_start = &start;
  expect_the_runs_weights({}, rows, [&] {
    TrainOptions quick = on_cpu(demanding());
    quick.preset = "quick";
    quick.validation_fraction = 0;
    return quick;
  }());
  expect_the_runs_weights(start.network(), rows, options);
}

TEST(Trainer, SoDoThoseOfSignalsFieldsAndEmbeddedNumbers) {
  TrainOptions options = on_cpu(demanding());
  expect_the_runs_weights(Network::parse("conv1d(3,2) tanh dense(1)"), Arrays::signals(40), options);
  Arrays rows = Arrays::make(75);
  for (const char* model : {"fourier(5) dense(1)", "hashgrid(2,2) dense(1)"})
    expect_the_runs_weights(Network::parse(model), rows, options);
  rows.features[4] = NAN;
  options.bins = 4;
  options.embed_numbers = 2;
  options.drop_last = true;
  options.schedule = Schedule::constant;
  expect_the_runs_weights(regression(), rows, options);
  // Floats cannot tell this column's bins apart, so it is stored as its inputs.
  for (std::size_t row = 0; row < rows.rows(); ++row) rows.features[3 * row] *= row % 3 == 0 ? 1e-9F : 1;
  for (std::size_t row = 0; row < rows.rows(); ++row) rows.features[3 * row] = std::abs(rows.features[3 * row]);
  options.bins = 12;
  for (const int size : {0, 2}) {
    options.embed_numbers = size;
    expect_the_runs_weights(regression(), rows, options);
  }
}

TEST(Trainer, RefusesWhatNeedsAllTheRowsAtOnce) {
  const Dataset data = curve(300);
  EXPECT_TRUE(fails_with([&] { return Trainer({}, data, {.preset = "best"}); }, {"--preset best", "use balanced"}));
  EXPECT_TRUE(fails_with([&] { return Trainer({}, data, {.member_folds = 4}); }, {"--member-folds", "own loop"}));
  EXPECT_TRUE(fails_with([&] { return Trainer({}, data, {.category_statistics = 1}); }, {"--category-statistics"}));
}

TEST(Trainer, EachMemberOfAnEnsembleHasItsOwnOrder) {
  const Dataset data = pictures(40, {1, 6, 6});
  const Network network = Network::parse("conv(2,3) relu flatten dense(2)");
  const TrainOptions options = on_cpu({.batch = 16, .epochs = 2, .augment = Augment{true, 1}, .ensemble = 3});
  Trainer trainer(network, data, options);
  trainer.epoch(data);
  const std::vector<std::int64_t> labels(data.targets[0].codes.begin(), data.targets[0].codes.end());
  trainer.epoch(ArrayBatch{{static_cast<const std::uint8_t*>(data.array.data.get()), 40 * 36}, labels});
  EXPECT_EQ(weights_of(trainer.model()), weights_of(train(network, data, options).model));
}

TEST(Trainer, GoesOnFromItsFile) {
  const Arrays rows = Arrays::make(75, true).weighted();
  TrainOptions options = on_cpu(demanding());
  options.task = Task::classification;
  options.balance_classes = true;
  options.freeze = {0};
  options.ensemble = 2;
  Trainer unbroken(classification(), rows.dataset(), options);
  Trainer broken = Trainer::from_bytes(unbroken.to_bytes(), options.runtime);
  const ScratchFolder folder;
  for (int epoch = 0; epoch < 3; ++epoch) {
    for (Trainer* trainer : {&unbroken, &broken}) {
      trainer->epoch(rows.batch());
      trainer->set_lr(0.003F * static_cast<float>(epoch + 1));
    }
    broken.save(folder.path("trainer"));
    broken = Trainer::load(folder.path("trainer"), options.runtime);
  }
  EXPECT_EQ(broken.steps(), 15);
  EXPECT_EQ(broken.to_bytes(), unbroken.to_bytes());

  std::string bytes = broken.to_bytes();
  bytes[bytes.size() - 5] ^= 1;
  EXPECT_TRUE(fails_with([&] { return Trainer::from_bytes(bytes); }, {"as a trainer", "damaged"}));
  EXPECT_TRUE(fails_with([&] { return Trainer::from_bytes(broken.model().to_bytes()); }, {"it is a snapfit model"}));
}

TEST(Trainer, ABadStepLeavesItAsItWas) {
  const Arrays rows = Arrays::make(20);
  Trainer trainer(regression(), rows.dataset(), on_cpu());
  trainer.step(rows.batch());
  const std::string before = trainer.to_bytes();
  const auto expect_refused = [&](const Arrays& bad, std::string_view for_arrays, std::string_view for_sets) {
    EXPECT_TRUE(fails_with<InputError>([&] { return trainer.step(bad.batch()); }, {for_arrays}));
    EXPECT_TRUE(fails_with<InputError>([&] { return trainer.epoch(bad.batch()); }, {for_arrays}));
    EXPECT_TRUE(fails_with<InputError>([&] { return trainer.step(bad.dataset()); }, {for_sets}));
    EXPECT_TRUE(fails_with<InputError>([&] { return trainer.epoch(bad.dataset()); }, {for_sets}));
    EXPECT_EQ(trainer.to_bytes(), before);
  };
  for (const float value : {NAN, INFINITY, -INFINITY}) {
    // More rows than any step so far, and a fault in a vector's lane as well as after the last.
    for (const std::size_t row : {7, 200}) {
      const std::string place = "row " + std::to_string(row + 1);
      const Arrays sound = Arrays::make(201).weighted();
      Arrays bad = sound;
      bad.features[3 * row + 2] = value;
      expect_refused(bad, place + " has a feature", place + " has");
      bad = sound;
      bad.targets[row] = value;
      expect_refused(bad, place + " has a target", "infinite in " + place);
      bad = sound;
      bad.weights[row] = value;
      expect_refused(bad, place + " has a weight", place);
    }
  }
  expect_refused({4, std::vector<float>(80), std::vector<float>(20)}, "80 features do not make whole rows of 3",
                 "takes 3 features");
  expect_refused({3, rows.features, std::vector<float>(40)}, "need 20 target values, not 40",
                 "has 1 target, but these rows have 2");
  EXPECT_TRUE(fails_with([&] { return trainer.step(rows.some({0}).batch()); }, {"batchnorm", "two rows"}));
  EXPECT_TRUE(fails_with([&] { return trainer.step(ArrayBatch{}); }, {"not 0"}));
  ArrayBatch elsewhere = rows.batch();
  elsewhere.on_gpu = true;
  EXPECT_TRUE(fails_with([&] { return trainer.step(elsewhere); }, {"on the GPU", "cpu engine"}));
  EXPECT_TRUE(fails_with([&] { trainer.set_lr(NAN); }, {"--lr"}));
  EXPECT_EQ(trainer.to_bytes(), before);
}

TEST(Trainer, GapsAreTakenWhereTheFirstRowsHadSome) {
  Arrays rows = Arrays::make(75);
  for (const std::size_t row : {3, 40, 41}) rows.features[3 * row + 1] = NAN;
  expect_the_runs_weights(regression(), rows, on_cpu(demanding()));
}

TEST(Trainer, KnowsClassesThatTheFirstRowsLack) {
  const Arrays rows = Arrays::make(300, true);
  Trainer trainer(classification(), rows.some({0}).dataset(), on_cpu({.lr = 0.02F}), {.classes = {"6", "2", "4"}});
  EXPECT_EQ(trainer.model().class_names(), (std::vector<std::string>{"2", "4", "6"}));
  for (int epoch = 0; epoch < 100; ++epoch) trainer.epoch(rows.batch());
  EXPECT_GT(trainer.model().evaluate(rows.dataset()).at("accuracy"), 0.8);
  Arrays stray = rows;
  stray.targets[4] = 5;
  EXPECT_TRUE(fails_with([&] { return trainer.step(stray.batch()); }, {"row 5 has a label"}));
  EXPECT_TRUE(fails_with([&] { return trainer.step(stray.dataset()); }, {"row 5 has a label"}));
}

TEST(Trainer, StepsOfAnySizeShareOneState) {
  const Arrays rows = Arrays::make(200);
  const TrainOptions options = on_cpu({.batch = 4});
  Trainer growing(regression(), rows.dataset(), options);
  Trainer roomy(regression(), rows.dataset(), on_cpu({.batch = 200}));
  for (const std::size_t count : {4, 30, 2, 31, 200}) {
    const ArrayBatch batch{{rows.features.data(), 3 * count}, {rows.targets.data(), count}};
    EXPECT_NEAR(growing.step(batch), roomy.step(batch), 1e-5);
  }
  const Dataset data = rows.dataset();
  EXPECT_NEAR(growing.model().predict(data).values[0], roomy.model().predict(data).values[0], 1e-2);
}

TEST(Trainer, AScheduleEnds) {
  const Arrays rows = Arrays::make(20);
  Trainer trainer(regression(), {3}, on_cpu({.lr = 0.5F, .schedule = Schedule::linear, .batch = 10}), {.steps = 2});
  EXPECT_EQ(trainer.lr(), 0.5F);
  trainer.step(rows.batch());
  EXPECT_EQ(trainer.lr(), 0.25F);
  EXPECT_TRUE(fails_with([&] { return trainer.epoch(rows.batch()); }, {"ends after 2 steps", "make 3"}));
  trainer.step(rows.batch());
  EXPECT_TRUE(fails_with([&] { return trainer.step(rows.batch()); }, {"ends after 2 steps"}));
  EXPECT_TRUE(fails_with([&] { return Trainer(regression(), {3}, {.schedule = Schedule::cosine}); }, {"--steps"}));
  EXPECT_TRUE(fails_with([&] { return Trainer(regression(), {3}, {.patience = 2}); }, {"--patience", "own loop"}));
}

TEST(Trainer, SaysThatItDiverged) {
  const Arrays rows = Arrays::make(20);
  Trainer trainer(Network::parse("dense(1)"), {3}, on_cpu({.optimizer = Optimizer::sgd, .lr = 1e3F}));
  const auto go_on = [&] {
    for (int step = 0; step < 50; ++step) trainer.step(rows.batch());
  };
  EXPECT_TRUE(fails_with<DivergedError>(go_on, {"diverged", "--lr"}));
  EXPECT_TRUE(fails_with<DivergedError>([&] { return trainer.model(); }, {"NaN or huge"}));
}

TEST(Trainer, AQueuedStepWithNaNIsSkipped) {
  const Arrays rows = Arrays::make(20);
  Arrays bad = rows;
  bad.targets[2] = NAN;
  Trainer queued(regression(), rows.dataset(), on_cpu());
  Trainer direct(regression(), rows.dataset(), on_cpu());
  for (const Arrays& some : {rows, bad, rows}) queued.queue(some.batch());
  EXPECT_TRUE(fails_with([&] { return queued.wait(); }, {"1 of the 3 steps", "in number 2, row 3 has a target"}));
  EXPECT_TRUE(std::isnan(queued.wait()));
  direct.step(rows.batch());
  direct.step(rows.batch());
  queued.queue(rows.dataset());
  EXPECT_EQ(queued.wait(), direct.step(rows.batch()));
  EXPECT_EQ(queued.to_bytes(), direct.to_bytes());
}

TEST(Trainer, TheGradientOfItsOwnLossTakesItsOwnStep) {
  const Arrays rows = Arrays::make(21);
  const TrainOptions options = on_cpu({.optimizer = Optimizer::sgd, .lr = 0.05F});
  Trainer own(regression(), rows.dataset(), options);
  Trainer given(regression(), rows.dataset(), options);
  const double scale = own.model().parts().encoding.targets[0].scale;
  EXPECT_TRUE(fails_with([&] { given.backward(rows.targets); }, {"call forward first"}));
  for (int step = 0; step < 4; ++step) {
    std::vector<float> outputs = given.forward(rows.dataset());
    double loss = 0;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const double error = (outputs[i] - rows.targets[i]) / scale;
      loss += error * error / 21;
      outputs[i] = static_cast<float>(2 * error / scale / 21);
    }
    EXPECT_NEAR(loss, own.step(rows.batch()), 1e-4);
    std::vector<float> bad = outputs;
    bad[1] = NAN;
    EXPECT_TRUE(fails_with([&] { given.backward(bad); }, {"row 2 has a gradient"}));
    EXPECT_TRUE(fails_with([&] { given.backward(rows.features); }, {"63 values", "21 x 1"}));
    given.backward(outputs);
  }
  EXPECT_NEAR(given.step(rows.batch()), own.step(rows.batch()), 1e-4);
  std::vector<float> values(21);
  given.predict(rows.batch(), values);
  EXPECT_NEAR(values[20], own.model().predict(rows.dataset()).values[20], 1e-3);
  Trainer several(regression(), {3}, on_cpu({.ensemble = 2}));
  EXPECT_TRUE(fails_with([&] { return several.forward(rows.dataset()); }, {"one member", "--ensemble"}));
}

TEST(Freeze, HoldsTheChosenLayersOfARunAndOfASweep) {
  const Dataset data = curve(100);
  const std::string model = "dense(8) tanh residual(dense(8) tanh) dense(1)";
  const StateDict first = state_dict(Trainer(Network::parse(model), data, on_cpu()).model());
  TrainOptions options = on_cpu({.optimizer = Optimizer::adamw, .weight_decay = 0.5F, .epochs = 2});
  set_option(options, "freeze", "0..1,-1");
  const Model swept =
      *sweep(data, {.train = options, .models = {model}, .vary = {Variation::parse("lr=0.01,0.02")}}).best;
  for (const Model& trained : {fit(model, data, options).model, swept}) {
    for (const auto& [key, tensor] : state_dict(trained)) EXPECT_EQ(tensor == first.at(key), key[0] != '2') << key;
  }
  EXPECT_EQ(fit(model, data, options).model.training()->options.at("freeze"), "0,1,-1");
  EXPECT_TRUE(fails_with([&] { return fit(model, data, {.freeze = {4}}); }, {"--freeze", "from -4 to 3"}));
  EXPECT_TRUE(fails_with([&] { return fit(model, data, {.freeze = {1}}); }, {"no layer with weights", "0, 2, 3"}));
  EXPECT_TRUE(fails_with([&] { return fit(model, data, {.freeze = {0, 2, 3}}); }, {"leaves nothing"}));
  EXPECT_TRUE(fails_with([&] { return fit("fourier(4) dense(1)", data, {.freeze = {1}}); }, {"leaves nothing"}));
  EXPECT_TRUE(fails_with([&] { set_option(options, "freeze", "3..1"); }, {"--freeze", "0..3"}));
}

TEST(OnEpoch, HearsEachEpochAndStopsAtOne) {
  const Dataset data = blobs(200);
  for (const double share : {0., 0.2}) {
    std::vector<EpochReport> reports;
    TrainOptions options{.epochs = 9, .validation_fraction = share};
    options.on_epoch = [&](const EpochReport& report) { return reports.emplace_back(report).epoch < 4; };
    const TrainResult stopped = fit("dense(8) relu dense(3)", data, options);
    const TrainResult brief = fit("dense(8) relu dense(3)", data, {.epochs = 4, .validation_fraction = share});
    EXPECT_EQ(stopped.ending, Ending::stopped);
    EXPECT_EQ(weights_of(stopped.model), weights_of(brief.model));
    ASSERT_EQ(reports.size(), 4U);
    EXPECT_NEAR(reports[3].loss, brief.epochs[3].loss, 1e-12);
    EXPECT_EQ(reports[3].validation_loss, brief.epochs[3].validation_loss);
    if (share > 0) {
      EXPECT_EQ(reports[*brief.best_epoch - 1].validation.at("accuracy"), brief.validation->at("accuracy"));
    }
  }
  int calls = 0;
  fit("dense(3)", data, {.epochs = 2, .folds = 2, .on_epoch = [&](const EpochReport&) { return ++calls > 0; }});
  EXPECT_EQ(calls, 2);
}

}  // namespace
}  // namespace snapfit::test
