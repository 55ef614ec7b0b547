// The option table, and what becomes of options that are idle or harmful.
#include "snapfit/options.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "data.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "train/identity.hpp"

namespace snapfit::test {
namespace {

constexpr std::string_view kModel = "dense(8) tanh dropout(0.5) dense(3)";

TrainOptions with(const NamedValues& values) {
  TrainOptions options = on_cpu({.epochs = 2});
  for (const auto& [name, text] : values) set_option(options, name, text);
  return options;
}

std::string warnings_of(TrainOptions options, const Dataset& data = blobs(30), std::string_view model = kModel) {
  std::string all;
  options.warn = [&](const Message& warning) { all += warning.spelled(as_flag) + "\n"; };
  fit(model, data, options);
  return all;
}

bool stop_at_once(const Progress& /*progress*/) { return false; }

TEST(Options, AreReadFromTextAndWrittenBack) {
  const TrainOptions options = with({{"weight_decay", " 1e-2"},
                                     {"batch", "full"},
                                     {"betas", "0.5, 0.75"},
                                     {"time-limit", "2m"},
                                     {"gpu-memory", "1.5KiB"},
                                     {"nesterov", "True"},
                                     {"loss", "quantile(0.1, 0.9)"},
                                     {"no-overlap", "true"},
                                     {"stream", "true"}});
  EXPECT_EQ(options.weight_decay, 0.01F);
  EXPECT_EQ(options.batch, kFullBatch);
  EXPECT_EQ(options.beta2, 0.75F);
  EXPECT_EQ(options.time_limit, 120);
  EXPECT_EQ(options.runtime.gpu_memory, 1536);
  EXPECT_EQ(options.runtime.streaming, Streaming::blocking);
  EXPECT_TRUE(options.nesterov);
  EXPECT_EQ(get_option(options, "loss"), "quantile(0.1,0.9)");
  EXPECT_EQ(get_option(options, "betas"), "0.5,0.75");
  EXPECT_EQ(get_option(options, "lr"), std::nullopt);
}

TEST(Options, EachHasOneNameAValidDefaultAndAnErrorThatNamesIt) {
  std::set<std::string_view> names;
  for (const OptionInfo& option : list_options()) {
    SCOPED_TRACE(option.name);
    TrainOptions options;
    EXPECT_TRUE(names.insert(option.name).second);
    EXPECT_EQ(get_option(options, option.name), std::nullopt);
    if (!option.default_value.empty()) set_option(options, option.name, option.default_value);
    EXPECT_TRUE(fails_with([&] { set_option(options, option.name, ""); }, {as_flag(option.name)}));
  }
  TrainOptions options;
  EXPECT_TRUE(fails_with([&] { set_option(options, "speed", "1"); }, {"no option 'speed'"}));
  EXPECT_TRUE(fails_with([&] { set_option(options.runtime, "lr", "1"); }, {"--lr", "training"}));
}

TEST(Options, AProgramHearsOfTheFieldThatItSet) {
  try {
    check_options({.checkpoint_seconds = -1});
    FAIL();
  } catch (const InputError& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("`checkpoint_seconds` must be")) << error.what();
  }
}

TEST(Options, TheSettingsOfARunMakeItAgain) {
  const Dataset data = blobs(60);
  const TrainResult first = fit(kModel, data,
                                with({{"momentum", "0.5"},
                                      {"nesterov", "true"},
                                      {"ema", "0.5"},
                                      {"clip-norm", "0.1"},
                                      {"schedule", "linear"},
                                      {"batch", "8"},
                                      {"validation", "0.2"},
                                      {"split-seed", "3"},
                                      {"class-weight", "balanced"},
                                      {"loss", "mse"},
                                      {"ensemble", "2"}}));
  EXPECT_EQ(weights_of(fit(kModel, data, with(first.settings)).model), weights_of(first.model));
}

TEST(Options, ACheckpointKnowsEveryOptionThatShapesItsRun) {
  const std::map<std::string_view, std::string> other = {{"optimizer", "adamw"},
                                                         {"lr", "0.5"},
                                                         {"momentum", "0.25"},
                                                         {"nesterov", "true"},
                                                         {"betas", "0.5,0.5"},
                                                         {"beta1", "0.5"},
                                                         {"beta2", "0.5"},
                                                         {"weight-decay", "0.5"},
                                                         {"clip-norm", "1"},
                                                         {"ema", "0.5"},
                                                         {"schedule", "linear"},
                                                         {"warmup", "1"},
                                                         {"batch", "4"},
                                                         {"epochs", "3"},
                                                         {"init", "torch"},
                                                         {"seed", "1"},
                                                         {"label-smoothing", "0.1"},
                                                         {"augment", "flip"},
                                                         {"dropout", "0.1"},
                                                         {"patience", "1"},
                                                         {"task", "classification"},
                                                         {"loss", "mse"},
                                                         {"class-weight", "balanced"},
                                                         {"ensemble", "2"},
                                                         {"validation", "0.2"},
                                                         {"split-seed", "1"},
                                                         {"metric", "accuracy"},
                                                         {"split-by", "x"},
                                                         {"target-transform", "log"},
                                                         {"offset", "x"},
                                                         {"l1", "0.1"},
                                                         {"drop-last", "true"},
                                                         {"member-folds", "2"},
                                                         {"scaling", "robust"},
                                                         {"bins", "2"},
                                                         {"bin-gain", "0.5"},
                                                         {"embed-numbers", "2"},
                                                         {"category-statistics", "1"},
                                                         {"head-lr-factor", "2"},
                                                         {"bias-lr-factor", "2"},
                                                         {"tta", "flip"},
                                                         {"freeze", "0"}};
  const Dataset images = pictures(20, {1, 2, 2});
  Dataset table;
  table.columns = {{.name = "x", .numbers = {1, 2, 3, 4}}};
  table.targets = {{.name = "y", .numbers = {1, 3, 2, 5}}};
  const ScratchFolder folder;
  for (const OptionInfo& option : list_options()) {
    if (!option.identifies_run) continue;
    TrainOptions options = with({{"schedule", "cosine"}, {"checkpoint", folder.path("state")}});
    if (option.name == "nesterov") options.momentum = 0.5F;
    if (option.name.ends_with("lr-factor")) options.optimizer = Optimizer::muon;
    if (option.name == "offset") options.loss = Loss::poisson;
    const bool needs_table = option.placeholder == "COLUMN" || option.name == "target-transform";
    const auto run = [&] {
      return needs_table ? fit("dense(1)", table, options)
                         : fit("prelu flatten dropout(0.5) dense(2)", images, options);
    };
    run();
    options.resume = true;
    set_option(options, option.name, other.at(option.name));
    const std::string flag = as_flag(option.name.starts_with("beta") ? "betas" : option.name);
    EXPECT_TRUE(fails_with(run, {"cannot resume", flag + " ("}));
  }
}

TEST(Options, AnIdentityKeepsTheOrderAndTheTextsThatStoredSweepsHave) {
  const Dataset data = blobs(3);
  TrainOptions options = with({{"loss", "quantile(0.1,0.9)"}, {"task", "regression"}, {"class-weight", "balanced"}});
  options.validation_data = &data;
  const NamedValues identity = identify_data(data, options);
  const std::string rows = identity.front().second;
  EXPECT_EQ(identity, (NamedValues{{"data", rows},
                                   {"split-seed", "0"},
                                   {"validation", rows},
                                   {"class-weight", "balanced"},
                                   {"task", "regression"},
                                   {"loss", "quantile 0.1 0.9"}}));
}

TEST(Options, ThoseThatDoNothingOrHarmAreMentioned) {
  const std::vector<std::pair<NamedValues, std::string_view>> cases = {
      {{{"momentum", "0.5"}, {"betas", "0.5,0.5"}}, "--betas has no effect"},
      {{{"lr", "0"}}, "--lr is 0"},
      {{{"optimizer", "adamw"}, {"lr", "0.1"}, {"weight-decay", "10"}}, "wipes out"},
      {{{"warmup", "3"}}, "--warmup is longer than the run's 2 steps"},
      {{{"ema", "0.99"}}, "--ema is too near 1"},
      {{{"patience", "2"}}, "--patience cannot end"},
      {{{"split-seed", "1"}}, "--split-seed has no effect"},
      {{{"checkpoint-every", "1"}}, "--checkpoint-every has no effect"},
      {{{"bin-gain", "0.5"}}, "--bin-gain has no effect: no number has --bins"},
      {{{"embed-numbers", "2"}}, "--embed-numbers has no effect"},
      {{{"category-statistics", "1"}}, "--category-statistics has no effect"},
      {{{"gpu-memory", "1G"}}, "--gpu-memory has no effect"},
      {{{"stream", "true"}}, "--stream has no effect"}};
  for (const auto& [values, warning] : cases)
    EXPECT_NE(warnings_of(with(values)).find(warning), std::string::npos) << warning;
  EXPECT_EQ(warnings_of(with({{"warmup", "2"}, {"ema", "0.01"}, {"patience", "1"}, {"split-seed", "1"}})), "");
  EXPECT_NE(warnings_of(with({{"augment", "shift=2"}}), pictures(8, {1, 2, 9}), "flatten dense(2)").find("out of view"),
            std::string::npos);

  const Model start = fit(kModel, blobs(30)).model;
  EXPECT_NE(warnings_of({.loss = Loss::mse, .warm_start = &start}).find("--loss has no effect"), std::string::npos);
  EXPECT_NE(warnings_of({.warm_start = &start, .bins = 4}).find("--bins has no effect"), std::string::npos);
  EXPECT_EQ(warnings_of({.loss = Loss::cross_entropy, .warm_start = &start}), "");
}

TEST(Options, ASweepMentionsThoseOfASingleRunOnce) {
  SweepOptions options{
      .train = with({{"ensemble", "3"}}), .models = {"dense(3)"}, .vary = {Variation::parse("warmup=50,60")}};
  std::vector<std::string> notices;
  options.train.notify = [&](const Message& notice) { notices.push_back(notice.options().at(0)); };
  sweep(blobs(30), options);
  EXPECT_EQ(notices, (std::vector<std::string>{"ensemble", "warmup"}));
}

TEST(Options, AShiftMovesASeriesOnlyAlongItself) {
  // Each series is flat, at its target. One that was moved off its line would be all zeros.
  constexpr int kRows = 200;
  constexpr int kLength = 64;
  const std::vector<double> levels = noise(kRows, 1);
  std::vector<double> values;
  for (const double level : levels) values.insert(values.end(), kLength, level);
  for (const Shape& shape : {Shape{1, 1, kLength}, Shape{1, kLength, 1}}) {
    const Dataset series(Array::own(std::vector(values), shape), levels);
    const TrainOptions options = with({{"augment", "shift=2"}, {"lr", "0.1"}, {"epochs", "20"}, {"batch", "20"}});
    EXPECT_LT(fit("globalavgpool flatten dense(1)", series, options).epochs.back().loss, 0.01);
  }
}

TEST(WarmStart, ContinuesShufflesMasksAndShiftsEvenFromAFile) {
  const Dataset data = pictures(30, {1, 4, 4});
  constexpr std::string_view kImageModel = "flatten dense(8) tanh dropout(0.5) dense(2)";
  TrainOptions options = with({{"optimizer", "sgd"}, {"batch", "8"}, {"augment", "flip,shift=1"}, {"epochs", "4"}});
  const TrainResult whole = fit(kImageModel, data, options);
  options.epochs = 2;
  const Model half = Model::from_bytes(fit(kImageModel, data, options).model.to_bytes());
  options.warm_start = &half;
  const TrainResult rest = fit(kImageModel, data, options);
  EXPECT_EQ(weights_of(rest.model), weights_of(whole.model));
  EXPECT_EQ(rest.steps, 8);
  ASSERT_EQ(rest.epochs.size(), 2);
  EXPECT_NEAR(rest.epochs.back().loss, whole.epochs.back().loss, 1e-6);
}

TEST(WarmStart, BeginsItsScheduleAndItsOptimizerAnew) {
  const Dataset data = blobs(30);
  TrainOptions options =
      with({{"batch", "full"}, {"schedule", "cosine"}, {"warmup", "2"}, {"epochs", "6"}, {"ema", "0.5"}});
  const Model fresh = fit("dense(3)", data, options).model;
  const Model unmoved = fit("dense(3)", data, {.lr = 0}).model;
  options.warm_start = &unmoved;
  EXPECT_EQ(weights_of(fit("dense(3)", data, options).model), weights_of(fresh));
}

TEST(TrainingRecord, HoldsWhatTrainsTheModelAgain) {
  const Dataset data = curve(60);
  const Model model =
      Model::from_bytes(train(data, with({{"beta2", "0.5"}, {"ensemble", "1"}, {"threads", "1"}})).model.to_bytes());
  const std::map<std::string, std::string>& given = model.training()->options;
  EXPECT_EQ(given, (std::map<std::string, std::string>{
                       {"beta2", "0.5"}, {"ensemble", "1"}, {"epochs", "2"}, {"preset", "auto"}}));
  EXPECT_EQ(model.training()->settings.at("optimizer"), "adamw");
  EXPECT_EQ(train(data, with({given.begin(), given.end()})).model.to_bytes(), model.to_bytes());
  EXPECT_FALSE(Model::load(fixture("model-v1.safetensors")).training());
}

TEST(Out, IsNotReplacedByAModelThatNeverTrained) {
  const ScratchFolder folder;
  TrainOptions options = with({{"out", folder.path("model")}});
  options.on_progress = stop_at_once;
  EXPECT_TRUE(fit("dense(3)", blobs(30), options).saved) << "there was nothing to lose";
  const std::string old = read_file(options.out);
  EXPECT_FALSE(fit(kModel, blobs(30), options).saved);
  options.on_progress = {};
  options.lr = 0;
  EXPECT_TRUE(fails_with([&] { return fit(kModel, blobs(30), options); }, {"--lr is 0", "never trained"}));
  EXPECT_EQ(read_file(options.out), old);

  options.lr.reset();
  options.epochs = 1;
  EXPECT_TRUE(fit(kModel, blobs(30), options).saved) << "a whole run may be one step";
  EXPECT_NE(read_file(options.out), old);
}

TEST(Out, AnEnsembleThatNoFileHoldsIsRefusedBeforeTraining) {
  const ScratchFolder folder;
  std::string model;
  for (int i = 0; i < 8; ++i) model += "dense(2) batchnorm relu ";
  TrainOptions options = with({{"out", folder.path("model")}, {"ensemble", "10000"}});
  options.on_progress = [](const Progress&) -> bool { throw Error("it trained"); };
  EXPECT_TRUE(fails_with([&] { return fit(model + "dense(3)", blobs(9), options); }, {"holds at most", "--ensemble"}));
}

TEST(Checkpoint, ReplacesOnlyACheckpoint) {
  const ScratchFolder folder;
  const auto save_to = [](const std::string& path) { return fit(kModel, blobs(30), with({{"checkpoint", path}})); };
  for (const std::string& content : {std::string("x,y\n1,2\n"), fit(kModel, blobs(30)).model.to_bytes()}) {
    const std::string path = folder.write("other", content);
    EXPECT_TRUE(fails_with([&] { return save_to(path); }, {"--checkpoint", "is not a checkpoint"}));
    EXPECT_EQ(read_file(path), content);
  }
  const std::string path = folder.write("state", "");
  save_to(path);
  const std::string whole = read_file(path);
  save_to(folder.write("state", whole.substr(0, whole.size() - 8)));
  EXPECT_EQ(read_file(path), whole);
  EXPECT_TRUE(
      fails_with([&] { check_options(with({{"out", path}, {"checkpoint", folder.path("./state")}})); }, {"same file"}));
}

}  // namespace
}  // namespace snapfit::test
