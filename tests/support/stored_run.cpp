#include "support/stored_run.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "snapfit/names.hpp"
#include "support/files.hpp"
#include "support/jobs.hpp"

namespace snapfit::test {

StoredRun::StoredRun(const std::string& path) {
  std::istringstream lines(read_file(path));
  for (std::string key; lines >> key >> std::ws;) std::getline(lines, fields_[key]);
}

std::vector<float> StoredRun::numbers(const std::string& key) const {
  std::istringstream values(text(key));
  return {std::istream_iterator<float>(values), {}};
}

std::vector<float> StoredRun::start(const Graph& graph) const {
  std::vector<float> parameters(graph.parameters);
  for (const ParameterTensor& tensor : graph.stored_tensors()) {
    std::vector<float> values = numbers("start." + tensor.name);
    EXPECT_EQ(std::ssize(values), tensor.size) << tensor.name;
    values.resize(tensor.size);
    std::ranges::copy(values, parameters.begin() + tensor.offset);
  }
  return parameters;
}

Job StoredRun::job() const {
  const std::vector<float> input = numbers("input");
  const auto rows = static_cast<u32>(numbers("weights").size());
  const Loss loss = from_name<Loss>(text("loss"));
  Job job = make_job({.model = text("model"),
                      .input = Shape(input.begin(), input.end()),
                      .batch = static_cast<u32>(number("batch")),
                      .rows = rows,
                      .loss = loss,
                      .settings = settings(),
                      .steps = static_cast<int>(numbers("losses").size()),
                      .multilabel = loss == Loss::binary_cross_entropy && numbers("y").size() > rows,
                      .soft_labels = loss == Loss::cross_entropy && numbers("y").size() > rows});
  job.objective.argument = number_or("p", 0);
  job.batching.shuffle = false;
  job.data.features = share(numbers("x"));
  job.data.targets = share(numbers("y"));
  job.data.weights = share(numbers("weights"));
  return job;
}

Settings StoredRun::settings() const {
  return {.warmup_steps = static_cast<i64>(number("warmup")),
          .optimizer = from_name<Optimizer>(text("optimizer")),
          .schedule = from_name<Schedule>(text("schedule")),
          .lr = number("lr"),
          .momentum = number("momentum"),
          .beta1 = number("beta1"),
          .beta2 = number("beta2"),
          .weight_decay = number("weight_decay"),
          .label_smoothing = number("label_smoothing"),
          .nesterov = number_or("nesterov", 0) != 0,
          .ema = number_or("ema", 0),
          .clip_norm = number_or("clip_norm", 0),
          .head_lr_factor = number_or("head_lr_factor", 1),
          .bias_lr_factor = number_or("bias_lr_factor", 1)};
}

void expect_same_as_pytorch(const Backend& backend, const StoredRun& run) {
  Job job = run.job();
  job.runtime.precision = Precision::fp32;
  const auto engine = backend.make_engine(job);
  engine->set(0, Slot::parameters, run.start(job.graph));

  const std::vector<float> losses = run.numbers("losses");
  for (i64 step = 0; step < std::ssize(losses); ++step) {
    const Batch batch = batch_at(job.batching, job.rows_of(0), step);
    const double sum = engine->advance(all_members(job), {step, 1}).at(0, batch.epoch);
    EXPECT_NEAR(sum / batch.rows, losses[step], 2e-5) << "step " << step;
  }

  const std::vector<float> parameters = engine->get(0, job.result_slot());
  for (const ParameterTensor& tensor : job.graph.stored_tensors()) {
    const auto values = std::span(parameters).subspan(tensor.offset, tensor.size);
    EXPECT_LT(relative_error(values, run.numbers("end." + tensor.name)), 2e-5) << tensor.name;
  }

  std::vector<float> outputs(job.data.rows * job.graph.outputs());
  const PredictJob trained{.graph = job.graph, .members = {parameters}, .runtime = {.precision = Precision::fp32}};
  backend.make_predictor(trained)->forward(job.data, outputs);
  EXPECT_LT(relative_error(outputs, run.numbers("outputs")), 2e-5);
}

}  // namespace snapfit::test
