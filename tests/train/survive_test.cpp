#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "data.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/gpu.hpp"

namespace snapfit::test {
namespace {

constexpr std::string_view kModel = "dense(16) batchnorm relu dropout(0.2) dense(3)";

/// Every kind of state: moments, a schedule, statistics, patience and best weights, for two members.
TrainOptions stateful() {
  return {.optimizer = Optimizer::adamw,
          .lr = 0.03F,
          .schedule = Schedule::cosine,
          .warmup = 0.1,
          .batch = 16,
          .epochs = 30,
          .validation_fraction = 0.3,
          .patience = 4,
          .ensemble = 2};
}

std::function<bool(const Progress&)> stop_at_report(int wanted) {
  return [wanted, count = 0](const Progress&) mutable {
    if (++count < wanted) outwait_the_reporter();
    return count < wanted;
  };
}

TEST(Resume, StoppedAgainAndAgainARunEndsWithTheSameBytes) {
  const Dataset data = blobs(150, 1, 1);
  const TrainResult unbroken = fit(kModel, data, stateful());
  ASSERT_EQ(unbroken.ending, Ending::patience);

  const ScratchFolder folder;
  TrainOptions options = stateful();
  options.checkpoint = folder.path("state");
  options.resume = true;
  options.on_progress = stop_at_report(1);
  for (i64 runs = 1;; ++runs) {
    const TrainResult result = fit(kModel, data, options);
    if (result.ending == Ending::stopped) continue;
    EXPECT_EQ(runs, unbroken.steps) << "each run made one step";
    EXPECT_EQ(result.model.to_bytes(), unbroken.model.to_bytes());
    EXPECT_EQ(result.validation, unbroken.validation);
    ASSERT_EQ(result.epochs.size(), unbroken.epochs.size());
    EXPECT_NEAR(result.epochs[1].loss, unbroken.epochs[1].loss, 1e-6);
    break;
  }
  EXPECT_EQ(fit(kModel, data, options).model.to_bytes(), unbroken.model.to_bytes()) << "a finished run stays finished";
}

TEST(Resume, TwoEpochsAndTwoMoreAreFour) {
  const Dataset data = blobs(100);
  const ScratchFolder folder;
  TrainOptions options{.epochs = 2, .checkpoint = folder.path("state"), .resume = true};
  fit(kModel, data, options);
  options.epochs = 4;
  EXPECT_EQ(fit(kModel, data, options).model.to_bytes(), fit(kModel, data, {.epochs = 4}).model.to_bytes());
  options.epochs = 3;
  EXPECT_TRUE(fails_with([&] { return fit(kModel, data, options); }, {"cannot resume", "reached epoch 4"}));
}

TEST(Resume, LeavingItOutIsMentionedIfThereIsACheckpoint) {
  const ScratchFolder folder;
  std::vector<std::string> notices;
  TrainOptions options{.epochs = 1, .checkpoint = folder.path("state")};
  options.notify = [&](std::string_view notice) { notices.emplace_back(notice); };
  fit(kModel, blobs(100), options);
  EXPECT_TRUE(notices.empty());
  fit(kModel, blobs(100), options);
  ASSERT_EQ(notices.size(), 1);
  EXPECT_NE(notices[0].find("replacing " + options.checkpoint), std::string::npos);
}

TEST(Resume, GoesOnWithAnotherEngine) {
  const Dataset data = blobs(100);
  const ScratchFolder folder;
  TrainOptions options{.epochs = 2, .test = &data, .checkpoint = folder.path("state"), .resume = true};
  options.runtime.engine = "reference";
  fit(kModel, data, options);
  options.runtime.engine = "cpu";
  options.epochs = 4;
  EXPECT_NEAR(fit(kModel, data, options).test->at("log_loss"),
              fit(kModel, data, {.epochs = 4, .test = &data}).test->at("log_loss"), 1e-2);
}

TEST(Resume, IsExactOnTheGpuAndGoesOnWithoutOne) {
  SNAPFIT_NEED_GPU();
  const Dataset data = blobs(150, 1, 1);
  for (const std::string_view text : {kModel, std::string_view("dense(16) relu dropout(0.2) dense(3)")}) {
    const Network network = Network::parse(text);
    const ScratchFolder folder;
    TrainOptions options = stateful();
    options.runtime.device = Device::cuda;
    const TrainResult unbroken = train(network, data, options);
    options.checkpoint = folder.path("state");
    options.on_progress = stop_at_report(3);
    ASSERT_EQ(train(network, data, options).ending, Ending::stopped);
    const std::string copy = folder.write("copy", read_file(options.checkpoint));
    options.on_progress = {};
    options.resume = true;
    EXPECT_EQ(train(network, data, options).model.to_bytes(), unbroken.model.to_bytes()) << text;
    options.checkpoint = copy;
    EXPECT_NEAR(fit(text, data, options).validation->at("log_loss"), unbroken.validation->at("log_loss"), 0.03) << text;
  }
}

TEST(Resume, RefusesOtherDataAndSettingsByNameAndKeepsTheFile) {
  const ScratchFolder folder;
  TrainOptions options = stateful();
  options.checkpoint = folder.path("state");
  fit(kModel, blobs(100), options);
  const std::string saved = read_file(options.checkpoint);
  options.resume = true;
  EXPECT_TRUE(fails_with([&] { return fit(kModel, blobs(100, 2), options); }, {"other data"}));
  EXPECT_TRUE(fails_with([&] { return fit("dense(3)", blobs(100), options); }, {"other model"}));
  options.lr = 0.5F;
  options.epochs = 31;
  EXPECT_TRUE(fails_with([&] { return fit(kModel, blobs(100), options); }, {"lr (0.03 there, 0.5 here)", "epochs"}));
  EXPECT_EQ(read_file(options.checkpoint), saved);
  EXPECT_TRUE(fails_with([&] { return Model::load(options.checkpoint); }, {"it is a snapfit checkpoint"}));

  options.checkpoint = folder.write("damaged", saved.substr(0, saved.size() - 1) + char(saved.back() ^ 1));
  EXPECT_TRUE(fails_with([&] { return fit(kModel, blobs(100), options); }, {"damaged", "checksum"}));
}

TEST(Stop, KeepsAndSavesTheBestModelSoFar) {
  const Dataset data = blobs(60, 1, 0);
  const Dataset validation = blobs(100, 2, 0);
  const ScratchFolder folder;
  TrainOptions options{
      .lr = 0.02F, .batch = 10, .epochs = 1'000'000, .validation_data = &validation, .out = folder.path("model")};
  options.on_progress = [](const Progress& progress) { return progress.finished_epochs.size() < 40; };
  const TrainResult result = fit("dense(64) relu dense(3)", data, options);
  EXPECT_EQ(result.ending, Ending::stopped);
  ASSERT_LT(result.best_epoch, 40);
  EXPECT_NEAR(Model::load(options.out).evaluate(validation).at("log_loss"),
              *result.epochs[*result.best_epoch - 1].validation_loss, 1e-5);
}

TEST(Stop, ATimeLimitEndsAnEndlessRun) {
  const TrainResult result = fit(kModel, blobs(1000), {.epochs = 10'000'000, .time_limit = 0.05});
  EXPECT_EQ(result.ending, Ending::time_limit);
  EXPECT_GT(result.steps, 0);
}

TEST(Out, IsCheckedBeforeTrainingAndSurvivesAFailure) {
  const ScratchFolder folder;
  TrainOptions options{.optimizer = Optimizer::sgd, .lr = 1e9F, .out = folder.path("missing/model")};
  EXPECT_TRUE(fails_with<FileError>([&] { return fit("dense(1)", curve(200), options); }, {"missing/model"}));
  options.out = folder.write("model", "precious");
  EXPECT_TRUE(fails_with<DivergedError>([&] { return fit("dense(1)", curve(200), options); }, {}));
  const TrainOptions one_step{
      .optimizer = Optimizer::sgd, .lr = 1e30F, .batch = kFullBatch, .epochs = 1, .out = options.out};
  EXPECT_TRUE(fails_with<DivergedError>([&] { return fit("dense(4) relu dense(1)", curve(200), one_step); }, {"huge"}));
  EXPECT_EQ(read_file(options.out), "precious");
  EXPECT_TRUE(fails_with<FileError>([] { return fit("dense(1)", curve(9), {.out = "/dev/full"}); }, {"No space"}));
}

TEST(Out, IsSavedWhenTheCheckpointCannotBe) {
  const Dataset data = blobs(100);
  const ScratchFolder folder;
  TrainOptions options{.epochs = 2, .out = folder.path("model"), .checkpoint = "/dev/full"};
  options.checkpoint_seconds = 1000;
  const auto run = [&] { return fit(kModel, data, options); };
  EXPECT_TRUE(fails_with<FileError>(run, {"/dev/full", "No space", "4 steps", options.out}));
  EXPECT_EQ(read_file(options.out), fit(kModel, data, {.epochs = 2}).model.to_bytes());
  options.out = folder.path("link");
  std::filesystem::create_symlink("/dev/full", options.out);
  EXPECT_TRUE(fails_with<FileError>(run, {"cannot write /dev/full", "cannot write " + options.out}));
}

/// Kills `work` this long after it first reports progress.
template <class Work>
void kill_during(TrainOptions options, u32 microseconds, Work work) {
  int started[2];
  ASSERT_EQ(::pipe(started), 0);
  const pid_t child = ::fork();
  if (child == 0) {
    options.on_progress = [&](const Progress&) { return ::write(started[1], "", 1) != 0; };
    try {
      work(options);
      ::pause();
    } catch (const Error&) {
      ::_exit(1);
    }
  }
  ::close(started[1]);
  char byte = 0;
  if (::read(started[0], &byte, 1) == 1) ::usleep(microseconds);
  ::kill(child, SIGKILL);
  int status = 0;
  ::waitpid(child, &status, 0);
  ::close(started[0]);
  ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "it failed by itself";
}

TEST(Kill, AHundredTimesLeavesOnlyWholeFiles) {
  const Dataset data = blobs(100);
  const ScratchFolder folder;
  TrainOptions options = stateful();
  options.epochs = 4;
  const std::string finished = fit(kModel, data, options).model.to_bytes();
  const std::string old = fit("dense(3)", data).model.to_bytes();
  options.checkpoint = folder.path("state");
  options.checkpoint_seconds = 0;
  options.resume = true;

  // The moments span a run as it goes on this machine and this disk.
  const auto start = std::chrono::steady_clock::now();
  fit(kModel, data, options);
  const auto span = std::min<i64>((std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1), 50'000);
  int interrupted = 0;
  for (u32 round = 0; round < 100; ++round) {
    std::filesystem::remove(options.checkpoint);
    TrainOptions saving = options;
    saving.out = folder.write("model", old);
    const u32 moment = to_below(random_bits(9, Purpose::data, 0, round).word[0], static_cast<u32>(span * 3 / 2));
    kill_during(saving, moment, [&](const TrainOptions& doomed) { fit(kModel, data, doomed); });
    const std::string left = read_file(saving.out);
    ASSERT_TRUE(left == old || left == finished) << "round " << round;
    interrupted += left == old ? 1 : 0;
    saving.checkpoint_seconds = 100;
    saving.out.clear();
    ASSERT_EQ(fit(kModel, data, saving).model.to_bytes(), finished) << "round " << round;
  }
  EXPECT_GT(interrupted, 0);
}

TEST(Leaks, TenThousandFitsLeaveNothingBehind) {
  const Dataset data = blobs(12);
  const Network network = Network::parse("dense(4) relu dense(3)");
  const TrainOptions options = on_cpu({.epochs = 1, .validation_fraction = 0.25, .test = &data});
  const auto entries = [](const char* path) { return std::distance(std::filesystem::directory_iterator(path), {}); };
  const auto after_fits = [&](int count) {
    for (int i = 0; i < count; ++i) train(network, data, options);
    const std::size_t heap = ::mallinfo2().uordblks + ::mallinfo2().hblkhd;
    return std::tuple(heap, entries("/proc/self/fd"), entries("/proc/self/task"));
  };
  const auto [heap, files, threads] = after_fits(100);
  const auto [later_heap, later_files, later_threads] = after_fits(10'000);
  EXPECT_LE(later_heap, heap + 100'000);
  EXPECT_LE(later_files, files);
  EXPECT_LE(later_threads, threads);
}

}  // namespace
}  // namespace snapfit::test
