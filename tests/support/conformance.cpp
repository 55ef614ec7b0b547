#include "support/conformance.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "engine/reference/backend.hpp"
#include "model/initial_weights.hpp"
#include "support/gradient_probes.hpp"

namespace snapfit::test {
namespace {

struct Tolerance {
  double update;
  double output;
  double length;  ///< Of one gradient.
};

/// Rounded operands also flip a few ReLUs and pooling winners, so updates differ by more than outputs.
/// A missing term or a wrong slope moves a tensor's update by far more; `gradient_faults` finds smaller faults.
Tolerance tolerance_for(Precision precision) {
  if (precision == Precision::fp32) return {2e-3, 1e-4, 1e-3};
  return precision == Precision::bf16 ? Tolerance{0.12, 0.02, 8e-3} : Tolerance{0.05, 0.004, 3e-3};
}

std::vector<float> minus(std::vector<float> values, std::span<const float> start) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= start[i];
  return values;
}

void expect_same_state(const Job& job, int member, Engine& engine, Engine& reference, double tolerance) {
  std::vector<float> initial(job.graph.parameters);
  draw_initial_weights(job.graph, job.init, job.members[member].settings.seed, initial);
  for (const Slot slot : job.updated_slots()) {
    const bool holds_weights = slot == Slot::parameters || slot == Slot::average;
    const std::vector<float> start = holds_weights ? initial : std::vector<float>(initial.size());
    const std::vector<float> actual = minus(engine.get(member, slot), start);
    const std::vector<float> expected = minus(reference.get(member, slot), start);
    for (const ParameterTensor& tensor : job.graph.tensors) {
      if (is_cancelled(job.graph, tensor)) continue;
      EXPECT_LT(relative_error(std::span(actual).subspan(tensor.offset, tensor.size),
                               std::span(expected).subspan(tensor.offset, tensor.size)),
                tolerance)
          << tensor.name << " of member " << member << " in slot " << static_cast<int>(slot);
    }
  }
}

void expect_close(double actual, double expected, double tolerance, const char* what) {
  EXPECT_LE(std::abs(actual - expected), tolerance * std::abs(expected))
      << what << ": " << actual << " against " << expected;
}

void expect_same_scores(const Job& job, Engine& engine, Engine& reference, double tolerance) {
  const std::vector<int> members = all_members(job);
  for (const int member : members) reference.set(member, job.result_slot(), engine.get(member, job.result_slot()));
  const std::vector<Score> actual = engine.validate(members);
  const std::vector<Score> expected = reference.validate(members);
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    expect_close(actual[i].weight, expected[i].weight, 1e-5, "weight");
    expect_close(actual[i].loss, expected[i].loss, tolerance, "validation loss");
    expect_close(actual[i].log_loss, expected[i].log_loss, tolerance, "log loss");
    expect_close(actual[i].absolute_error, expected[i].absolute_error, tolerance, "absolute error");
    expect_close(actual[i].squared_error, expected[i].squared_error, tolerance, "squared error");
    EXPECT_NEAR(actual[i].correct, expected[i].correct, 0.01 + 150 * tolerance);
  }
}

void expect_same_predictions(const Backend& backend, const Job& job, Engine& engine, double tolerance) {
  std::vector<std::vector<float>> weights;
  for (const int member : all_members(job)) weights.push_back(engine.get(member, Slot::parameters));
  PredictJob predict{job.graph, {weights.begin(), weights.end()}, job.validation.rows, job.runtime};
  predict.runtime.precision = engine.info().precision;
  ASSERT_EQ(backend.why_not(predict), Refusal());
  std::vector<float> actual(weights.size() * job.validation.rows * job.graph.outputs(), NAN);
  std::vector<float> expected = actual;
  backend.make_predictor(predict)->forward(expanded(job.validation), actual);
  reference_backend().make_predictor(predict)->forward(expanded(job.validation), expected);
  EXPECT_LT(relative_error(actual, expected), tolerance) << "predictions";
}

/// The last member's state is written back before each step, which renews every copy of its weights. So a copy
/// that went stale in the unbroken run shows, however little the weights moved.
void expect_same_bytes_when_resumed(const Backend& backend, const Job& job, Engine& unbroken, i64 steps) {
  const std::vector<int> members = all_members(job);
  const auto before = backend.make_engine(job);
  const auto after = backend.make_engine(job);
  const auto move_state = [&](int member, Engine& from) {
    for (const Slot slot : job.updated_slots()) after->set(member, slot, from.get(member, slot));
  };
  before->advance(members, {0, 1});
  for (const int member : members) move_state(member, *before);
  for (i64 step = 1; step < steps; ++step) {
    after->advance(std::span(members).last(1), {step, 1});
    move_state(members.back(), *after);
  }
  if (members.size() > 1) after->advance(std::span(members).first(members.size() - 1), {1, steps - 1});
  for (const int member : members) {
    for (const Slot slot : {Slot::parameters, job.result_slot()}) {
      EXPECT_TRUE(after->get(member, slot) == unbroken.get(member, slot)) << "member " << member;
    }
  }
}

void expect_best_is_kept(const Job& job, Engine& engine) {
  const std::vector<int> last = {all_members(job).back()};
  const std::vector<float> kept = engine.get(last[0], job.result_slot());
  engine.keep_best(last);
  engine.advance(last, {0, 1});
  EXPECT_TRUE(engine.get(last[0], Slot::best) == kept);
  EXPECT_FALSE(engine.get(last[0], job.result_slot()) == kept);
}

}  // namespace

void expect_conformance(const Backend& backend, const JobSpec& spec, const Runtime& runtime, double slack) {
  Job job = make_job(spec);
  job.runtime = runtime;
  ASSERT_EQ(backend.why_not(job), Refusal());
  const auto engine = backend.make_engine(job);
  const auto reference = reference_backend().make_engine(job);
  const EngineInfo info = engine->info();
  SCOPED_TRACE(spec.name + " on " + info.detail);
  EXPECT_EQ(info.engine, backend.name());
  if (runtime.precision != Precision::automatic) {
    EXPECT_EQ(info.precision, runtime.precision);
  }
  const Tolerance usual = tolerance_for(info.precision);
  const Tolerance tolerance{slack * usual.update, slack * usual.output, usual.length};

  const std::vector<int> members = all_members(job);
  const EpochLosses actual = engine->advance(members, {0, spec.steps});
  const EpochLosses expected = reference->advance(members, {0, spec.steps});
  for (const int member : members) {
    for (i64 epoch = 0; epoch < expected.epochs(); ++epoch) {
      expect_close(actual.at(member, epoch), expected.at(member, epoch), 3 * tolerance.output, "epoch loss");
    }
    expect_same_state(job, member, *engine, *reference, tolerance.update);
  }
  EXPECT_EQ(gradient_faults(backend, job, {tolerance.update, tolerance.length}), std::vector<std::string>());
  expect_same_scores(job, *engine, *reference, tolerance.output);
  expect_same_predictions(backend, job, *engine, tolerance.output);
  expect_same_bytes_when_resumed(backend, job, *engine, spec.steps);
  expect_best_is_kept(job, *engine);
}

}  // namespace snapfit::test
