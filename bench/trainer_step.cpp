// trainer_step cpu|cuda [THREADS]: microseconds for a step of `train`, and for one of a `Trainer` by each way to give
// rows.
#include <algorithm>
#include <cstdio>
#include <random>
#include <string>

#include "core/stopwatch.hpp"
#include "engine/gpu/job_data.hpp"
#include "snapfit/snapfit.hpp"

namespace {

using namespace snapfit;

struct Case {
  const char* name;
  const char* model;
  int inputs;
  int batch;
  int cpu_steps;
};

constexpr Case kCases[] = {
    {"narrow", "dense(64) relu dense(64) relu dense(64) relu dense(1)", 16, 1024, 100},
    {"mlp", "dense(128) relu dense(1)", 784, 64, 400},
    {"small", "dense(32) relu dense(32) relu dense(1)", 8, 32, 6400},
};
constexpr int kBatches = 100;
constexpr int kGpuSteps = 5000;
constexpr int kRepeats = 7;

/// The least of several times, since other work on the machine only adds to them.
template <class Work>
void show(const char* way, int steps, Work seconds) {
  double least = seconds();
  for (int i = 0; i < kRepeats; ++i) least = std::min(least, seconds());
  std::printf("  %-30s %9.2f\n", way, 1e6 * least / steps);
}

void measure(const Case& work, const Runtime& runtime) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same rows each time
  std::normal_distribution<float> normal;
  const std::size_t each = std::size_t{1} * work.batch * work.inputs;
  std::vector<float> x(kBatches * each);
  std::vector<float> y(std::size_t{kBatches} * work.batch);
  for (std::vector<float>* values : {&x, &y}) std::ranges::generate(*values, [&] { return normal(random); });
  const Dataset data(Array::view(x, {work.inputs}), y);
  const bool on_gpu = runtime.device == Device::cuda;
  const int steps = on_gpu ? kGpuSteps : work.cpu_steps;
  const Network network = Network::parse(work.model);
  const TrainOptions options{
      .optimizer = Optimizer::adamw, .batch = work.batch, .epochs = steps / kBatches, .runtime = runtime};
  Trainer trainer(network, data, options);
  std::printf("%s on %s, %s\n", work.name, trainer.engine().engine.c_str(), trainer.engine().detail.c_str());

  const auto time = [&](const char* way, int count, const float* features, const float* targets, auto step) {
    show(way, count, [&] {
      const Stopwatch watch;
      for (int i = 0; i < count; ++i) {
        const std::size_t batch = i % kBatches;
        step(std::span(features + batch * each, each), std::span(targets + batch * work.batch, work.batch));
      }
      trainer.wait();
      return watch.seconds();
    });
  };
  show("train", steps, [&] { return train(network, data, options).train_seconds; });
  const int blocking = on_gpu ? steps / 10 : steps;
  time("step(ArrayBatch)", blocking, x.data(), y.data(),
       [&](auto rows, auto targets) { trainer.step(ArrayBatch{rows, targets}); });
  time("step(Dataset)", blocking, x.data(), y.data(),
       [&](auto rows, auto targets) { trainer.step(Dataset(Array::view(rows, {work.inputs}), targets)); });
  if (!on_gpu) return;
  const auto context = gpu::open(runtime);
  const auto stream = context->make_stream();
  const gpu::Buffer features = gpu::upload<float>(*context, *stream, x);
  const gpu::Buffer targets = gpu::upload<float>(*context, *stream, y);
  stream->synchronize();
  time("step, rows on the GPU", blocking, features.as<float>(), targets.as<float>(),
       [&](auto rows, auto wanted) { trainer.step(ArrayBatch{rows, wanted, {}, true}); });
  for (const auto& [way, count] :
       {std::pair("queue, 5,000 steps to a wait", steps), {"queue, 100 steps to a wait", 100}}) {
    time(way, count, features.as<float>(), targets.as<float>(),
         [&](auto rows, auto wanted) { trainer.queue(ArrayBatch{rows, wanted, {}, true}); });
  }
}

}  // namespace

int main(int count, char** words) {
  try {
    Runtime runtime;
    set_option(runtime, "device", count > 1 ? words[1] : "cpu");
    if (count > 2) set_option(runtime, "threads", words[2]);
    for (const Case& work : kCases) measure(work, runtime);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
