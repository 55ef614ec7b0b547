#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "data.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "train/sweep/grid.hpp"
#include "train/sweep/plan.hpp"

namespace snapfit::test {
namespace {

constexpr const char* kModel = "dense(8) relu dropout(0.1) dense(3)";

SweepOptions varying(const std::vector<std::string>& texts, const std::string& model = kModel) {
  SweepOptions options{.train = on_cpu({.epochs = 4}), .models = {model}};
  for (const std::string& text : texts) options.vary.push_back(Variation::parse(text));
  return options;
}

std::vector<std::string> listed(const SweepOptions& options) {
  std::vector<std::string> rows;
  for (const Candidate& candidate : list_candidates(options)) {
    std::string& row = rows.emplace_back();
    for (const Setting& setting : candidate.settings) row += (row.empty() ? "" : " ") + setting.text;
  }
  return rows;
}

TEST(Vary, ReadsListsAndRanges) {
  EXPECT_EQ(Variation::parse(" seed = 1..3, 7").values, (std::vector<std::string>{"1", "2", "3", "7"}));
  EXPECT_EQ(Variation::parse("batch=32,full").values.back(), "full");
  EXPECT_EQ(Variation::parse("augment=none,(flip, shift=2)").values.back(), "flip, shift=2");
  EXPECT_EQ(Variation::parse("dropout=uniform(0,1)").high, 1);
  const Variation range = Variation::parse("weight_decay=log(1e-4, 0.1)");
  EXPECT_TRUE(range.kind == Variation::Kind::log && range.low == 1e-4 && range.high == 0.1);
}

TEST(Vary, NamesEachMistake) {
  const std::vector<std::pair<const char*, const char*>> cases = {{"lr", "NAME=VALUES"},
                                                                  {"speed=1", "choose from"},
                                                                  {"lr=", "must be a number"},
                                                                  {"lr=0.1,,1", "must be a number"},
                                                                  {"lr=nan", "must be a number"},
                                                                  {"lr=log(0,1)", "above 0"},
                                                                  {"lr=log(1)", "two numbers"},
                                                                  {"lr=uniform(2,1)", "first"},
                                                                  {"lr=normal(0,1)", "uniform(a,b)"},
                                                                  {"seed=4..1", "backwards"},
                                                                  {"seed=-1", "whole number"},
                                                                  {"seed=0..18446744073709551615", "at most"},
                                                                  {"batch=0", "from 1 up"},
                                                                  {"optimizer=lion", "adamw"},
                                                                  {"optimizer=log(1,2)", "list"},
                                                                  {"momentum=0.5,2", "--momentum"},
                                                                  {"threads=1,2", "cannot vary"},
                                                                  {"loss=tweedie(1.2),tweedie(1.8)", "cannot vary"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_TRUE(fails_with<InputError>([&] { return Variation::parse(text); }, {"--vary", cause})) << text;
  }
}

TEST(Grid, RunsModelsFirstAndTheLastVariationFastest) {
  SweepOptions options = varying({"lr=0.1,1", "seed=1..2"}, "a");
  options.models.emplace_back("b");
  EXPECT_EQ(listed(options),
            (std::vector<std::string>{"a 0.1 1", "a 0.1 2", "a 1 1", "a 1 2", "b 0.1 1", "b 0.1 2", "b 1 1", "b 1 2"}));
  options.trials = 5;
  const std::vector<std::string> drawn = listed(options);
  EXPECT_EQ(std::set(drawn.begin(), drawn.end()).size(), 5);
  options.trials = 50;
  EXPECT_EQ(listed(options).size(), 8);
}

TEST(Grid, DrawsRangesEvenlyAndCoversLists) {
  SweepOptions options = varying({"lr=log(0.0001,1)", "seed=1..4"});
  options.trials = 400;
  int small = 0;
  int first_seed = 0;
  for (const Candidate& candidate : list_candidates(options)) {
    const double lr = *candidate.settings[0].number;
    EXPECT_TRUE(lr >= 0.0001 && lr <= 1);
    small += lr < 0.01 ? 1 : 0;
    first_seed += candidate.settings[1].text == "1" ? 1 : 0;
  }
  EXPECT_NEAR(small, 200, 30);
  EXPECT_EQ(first_seed, 100);
}

TEST(Sweep, RefusesWhatMakesNoSweep) {
  const auto refuses = [](SweepOptions options, auto change, std::string_view cause) {
    change(options);
    EXPECT_TRUE(fails_with<InputError>([&] { return sweep(blobs(30), options); }, {cause}));
  };
  const auto as_is = [](SweepOptions&) {};
  refuses(varying({"lr=log(0.1,1)"}), as_is, "--trials");
  refuses(varying({"lr=1", "rate=2"}), as_is, "twice");
  refuses(varying({"seed=1..9999", "batch=1..9999"}), as_is, "limit");
  refuses(varying({"validation=0.2,0"}), as_is, "cannot be 0");
  refuses(varying({"split-seed=1..2000"}), as_is, "2000 ways");
  refuses(varying({"dropout=0,0.5"}, "dense(3)"), as_is, "dropout layer");
  refuses(varying({}), [](SweepOptions& options) { options.folds = 1; }, "--folds");
  refuses(varying({}), [](SweepOptions& options) { options.folds = 31; }, "31 rows");
  refuses(varying({}), [](SweepOptions& options) { options.rank = {0, 2}; }, "--out");
}

TEST(Sweep, EachMemberIsTheRunItWouldBeAlone) {
  const Dataset data = blobs(120, 1, 2);
  const ScratchFolder folder;
  SweepOptions options = varying({"optimizer=sgd,adamw", "momentum=0,0.9", "batch=16,full", "dropout=0,0.4"});
  options.models.emplace_back("mlp");
  options.train.validation_fraction = 0.25;
  options.out = folder.path();
  options.save_members = true;
  const SweepResult result = sweep(data, options);
  const std::vector<Candidate> candidates = list_candidates(options);
  ASSERT_EQ(result.members.size(), 32);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    TrainOptions alone = options_alone(options, candidates[i].settings);
    if (candidates[i].model == 1) {
      alone.preset = "mlp";
      alone.dropout.reset();
    }
    const TrainResult single = alone.preset.empty() ? fit(kModel, data, alone) : train(data, alone);
    const Model member = Model::load(folder.path("members/" + std::to_string(i) + ".safetensors"));
    EXPECT_NEAR(result.members[i].validation.at("log_loss"), single.validation->at("log_loss"), 1e-5) << i;
    EXPECT_EQ(result.members[i].best_epoch, single.best_epoch) << i;
    EXPECT_EQ(member.network(), single.model.network()) << i;
    EXPECT_NEAR(member.evaluate(data).at("log_loss"), single.model.evaluate(data).at("log_loss"), 1e-5) << i;
  }
  const auto loss = [&](std::size_t i) { return result.members[i].validation.at("log_loss"); };
  EXPECT_TRUE(std::ranges::is_sorted(result.ranking, {}, loss));
  EXPECT_EQ(read_file(folder.path("best.safetensors")),
            read_file(folder.path("members/" + std::to_string(result.ranking.front()) + ".safetensors")));
}

TEST(Sweep, EveryOptionThatVariesReachesItsMembers) {
  const std::map<std::string_view, std::string> lists = {{"optimizer", "adamw,muon"},
                                                         {"lr", "0.01,0.1"},
                                                         {"momentum", "0,0.5"},
                                                         {"nesterov", "false,true"},
                                                         {"betas", "(0.5,0.9),(0.9,0.9)"},
                                                         {"beta1", "0.5,0.9"},
                                                         {"beta2", "0.5,0.9"},
                                                         {"weight-decay", "0,0.5"},
                                                         {"clip-norm", "0,0.1"},
                                                         {"ema", "0,0.5"},
                                                         {"schedule", "cosine,linear"},
                                                         {"warmup", "0.5,3"},
                                                         {"batch", "8,full"},
                                                         {"epochs", "1,3"},
                                                         {"init", "he,torch"},
                                                         {"seed", "1,2"},
                                                         {"label-smoothing", "0,0.2"},
                                                         {"augment", "none,(flip,shift=1)"},
                                                         {"dropout", "0,0.5"},
                                                         {"patience", "1,50"},
                                                         {"validation", "0.2,0.4"},
                                                         {"split-seed", "1,2"},
                                                         {"l1", "0,0.5"},
                                                         {"head-lr-factor", "0.1,1"},
                                                         {"bias-lr-factor", "0.1,1"}};
  const std::map<std::string_view, std::string> for_tables = {{"scaling", "robust,standard"},
                                                              {"bins", "0,4"},
                                                              {"bin-gain", "0.5,1"},
                                                              {"embed-numbers", "0,2"},
                                                              {"category-statistics", "0,1"}};
  const Dataset images = pictures(40, {1, 3, 3});
  const Dataset table = wavy_table(200, 40, 1);
  for (const OptionInfo& option : list_options()) {
    if (option.in_sweep != InSweep::varies) continue;
    SCOPED_TRACE(option.name);
    const bool encodes = for_tables.contains(option.name);
    const Dataset& data = encodes ? table : images;
    const std::string model = encodes ? "dense(8) tanh dense(1)" : "flatten dense(8) tanh dropout(0.1) dense(2)";
    const std::string metric = encodes ? "rmse" : "log_loss";
    SweepOptions options =
        varying({std::string(option.name) + "=" + (encodes ? for_tables : lists).at(option.name)}, model);
    options.train = on_cpu({.lr = 0.05F, .batch = 8, .epochs = 3, .validation_fraction = 0.25});
    if (option.name == "nesterov") options.train.momentum = 0.5F;
    if (option.name.ends_with("lr-factor")) options.train.optimizer = Optimizer::muon;
    if (option.name == "bin-gain" || option.name == "embed-numbers") options.train.bins = 4;
    if (option.name == "patience")
      options.train = on_cpu({.lr = 0.3F, .batch = 4, .epochs = 30, .validation_fraction = 0.25});
    const SweepResult result = sweep(data, options);
    ASSERT_EQ(result.members.size(), 2);
    for (const SweepMember& member : result.members) {
      const TrainResult alone = fit(model, data, options_alone(options, member.settings));
      const double loss = alone.validation->at(metric);
      EXPECT_NEAR(member.validation.at(metric), loss, 1e-5 * loss);
      EXPECT_EQ(member.best_epoch, alone.best_epoch);
    }
    EXPECT_NE(result.members[0].validation, result.members[1].validation);
  }
}

TEST(Sweep, ADivergedMemberIsMarkedAndHarmsNoOther) {
  for (const auto& [model, data] :
       {std::pair("dense(8) relu dense(3)", blobs(200, 1, 1)), {"dense(8) relu dense(1)", curve(200)}}) {
    const SweepResult mixed = sweep(data, varying({"optimizer=sgd", "lr=1e6,0.05"}, model));
    EXPECT_EQ(mixed.members[0].status, Status::diverged) << model;
    EXPECT_TRUE(mixed.members[0].validation.empty());
    EXPECT_EQ(mixed.ranking, std::vector<std::size_t>{1});
    EXPECT_EQ(mixed.best->to_bytes(), sweep(data, varying({"optimizer=sgd", "lr=0.05"}, model)).best->to_bytes());
    EXPECT_TRUE(
        fails_with<DivergedError>([&] { return sweep(data, varying({"optimizer=sgd", "lr=1e6"}, model)); }, {"every"}));
  }
}

TEST(Sweep, FoldsScoreAsSeparateRunsOnTheirOwnRowsWould) {
  const Dataset data = curve(101);
  SweepOptions options = varying({"lr=0.001,0.05"}, "dense(8) tanh dense(1)");
  options.folds = 3;
  options.train.batch = 16;
  const auto part = [&](const RowSubset& rows) {
    std::vector<double> features;
    std::vector<double> targets;
    for (const u32 row : *rows) {
      const double* values = static_cast<const double*>(data.array.data.get()) + row * 3;
      features.insert(features.end(), values, values + 3);
      targets.push_back(data.targets[0].numbers[row]);
    }
    return Dataset(Array::own(std::move(features), {3}), targets);
  };
  std::vector<Metrics> separate;
  for (const Split& split : Splitter(data, {}, 0).folds(3)) {
    const Dataset held = part(split.validation_rows);
    const TrainOptions alone{.lr = 0.05F, .batch = 16, .epochs = 4, .validation_data = &held};
    separate.push_back(*fit(options.models[0], part(split.rows), alone).validation);
  }
  const SweepResult result = sweep(data, options);
  const MetricsSpread expected = spread_of(separate);
  for (const char* name : {"rmse", "mae", "r2"}) {
    EXPECT_NEAR(result.members[1].validation.at(name), expected.mean.at(name), 1e-4) << name;
    EXPECT_NEAR(result.members[1].spread.at(name), expected.deviation.at(name), 1e-4) << name;
  }
  const TrainOptions refit{.lr = 0.05F, .batch = 16, .epochs = result.members[1].best_epoch};
  EXPECT_EQ(weights_of(*result.best), weights_of(fit(options.models[0], data, refit).model));

  const SweepPlan plan = plan_sweep(data, options);
  EXPECT_TRUE(can_share_job(plan.families[0].folds()[0], plan.families[0].folds()[2]));
}

TEST(Sweep, AVeryRareClassKeepsItsColumnInEveryFold) {
  Dataset data = blobs(60);
  data.targets[0].levels.emplace_back("3");
  std::vector<std::int32_t> codes = data.targets[0].codes.to_vector();
  codes[7] = 3;
  data.targets[0].codes = codes;
  SweepOptions options = varying({"seed=1..2"}, "dense(4)");
  options.folds = 5;
  const SweepResult result = sweep(data, options);
  EXPECT_EQ(result.ranking.size(), 2);
  EXPECT_EQ(result.best->predict(data).names.size(), 4);
}

TEST(Sweep, AGreedyEnsembleBeatsTheBestMemberWithoutSeeingTheTestRows) {
  const Dataset data = curve(80);
  const Dataset validation = curve(100, 2);
  SweepOptions options = varying({"seed=1..8", "lr=0.05"}, "dense(8) relu dense(1)");
  options.train.validation_data = &validation;
  options.ensemble = 4;
  const SweepResult result = sweep(data, options);
  EXPECT_LT(result.ensemble_validation->at("rmse"), result.members[result.ranking.front()].validation.at("rmse"));
  EXPECT_NEAR(result.ensemble->evaluate(validation).at("rmse"), result.ensemble_validation->at("rmse"), 1e-5);
  EXPECT_EQ(result.ensemble->members(), result.ensemble_members.size());

  const Dataset misleading = curve(50, 3, -1);
  options.train.test = &misleading;
  const SweepResult tested = sweep(data, options);
  EXPECT_EQ(tested.ensemble->to_bytes(), result.ensemble->to_bytes());
  EXPECT_EQ(tested.test->at("rmse"), result.best->evaluate(misleading).at("rmse"));

  options.train.validation_data = nullptr;
  options.folds = 3;
  const SweepResult folded = sweep(data, options);
  EXPECT_LT(folded.ensemble_validation->at("rmse"), folded.members[folded.ranking.front()].validation.at("rmse"));
  EXPECT_EQ(folded.ensemble->members(), folded.ensemble_members.size());
}

TEST(Sweep, StoppedAndRunAgainItSkipsWhatIsFinished) {
  const Dataset data = blobs(300);
  const ScratchFolder folder;
  sweep(data, shared_sweep(folder.path("whole")));
  SweepOptions options = shared_sweep(folder.path("broken"));
  options.on_progress = [](const SweepProgress& progress) {
    outwait_the_reporter();
    EXPECT_TRUE(std::ranges::is_sorted(progress.leaders, {}, &Standing::score));
    return progress.finished == 0;
  };
  const SweepResult stopped = sweep(data, options);
  EXPECT_FALSE(stopped.complete);
  EXPECT_TRUE(stopped.best);
  EXPECT_NE(read_file(folder.path("broken/results.csv")).find("pending"), std::string::npos);

  options.on_progress = {};
  const SweepResult resumed = sweep(data, options);
  EXPECT_TRUE(resumed.complete);
  EXPECT_EQ(resumed.skipped, stopped.ranking.size());
  EXPECT_GT(resumed.skipped, 0);
  EXPECT_EQ(sweep(data, options).skipped, 12);
  for (const std::string name : {"results.csv", "best.safetensors", "ensemble.safetensors"}) {
    EXPECT_EQ(read_file(folder.path("broken/" + name)), read_file(folder.path("whole/" + name))) << name;
  }
  EXPECT_TRUE(read_file(folder.path("whole/results.csv"))
                  .starts_with("member,batch,lr,seed,status,rank,best_epoch,accuracy,log_loss\n0,8,0.003,1,ok,"));
}

TEST(Sweep, StoppedInItsFirstWaveItKeepsTheLeader) {
  SweepOptions options = varying({"seed=1..2"});
  options.train.epochs = 1'000'000;
  options.on_progress = [](const SweepProgress& progress) { return progress.leaders.empty(); };
  const SweepResult result = sweep(blobs(100), options);
  EXPECT_TRUE(result.best && result.ranking.empty() && !result.complete);
}

TEST(Sweep, RefusesAFolderThatIsNotItsOwn) {
  const ScratchFolder folder;
  SweepOptions options = varying({"seed=1..2"});
  options.out = folder.path("runs");
  sweep(blobs(30), options);
  const std::string results = read_file(folder.path("runs/results.csv"));
  EXPECT_TRUE(fails_with([&] { return sweep(blobs(30, 2), options); }, {"other data"}));
  options.train.epochs = 5;
  EXPECT_TRUE(fails_with([&] { return sweep(blobs(30), options); }, {"epochs (4 there, 5 here)"}));
  EXPECT_EQ(read_file(folder.path("runs/results.csv")), results);

  folder.write("theirs/results.csv", "precious");
  options.out = folder.path("theirs");
  EXPECT_TRUE(fails_with([&] { return sweep(blobs(30), options); }, {"results.csv"}));
}

TEST(Sweep, TakesThousandsOfMembers) {
  SweepOptions options = varying({"seed=1..5000"}, "dense(1)");
  options.train.epochs = 1;
  const Dataset data = curve(20);
  const SweepResult result = sweep(data, options);
  ASSERT_EQ(result.ranking.size(), 5000);
  const TrainOptions alone{.epochs = 1, .seed = result.ranking.front() + 1, .validation_fraction = 0.1};
  EXPECT_EQ(weights_of(*result.best), weights_of(fit("dense(1)", data, alone).model));
}

}  // namespace
}  // namespace snapfit::test
