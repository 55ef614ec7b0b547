#include "support/gradient_probes.hpp"

#include <cmath>
#include <numeric>

#include "core/format.hpp"
#include "engine/reference/backend.hpp"
#include "model/initial_weights.hpp"
#include "support/jobs.hpp"

namespace snapfit::test {
namespace {

constexpr u64 kMostDraws = 24;

/// The same shapes and optimizer, and so the same kernels, with nothing but the gradient in a first update.
Job with_bare_updates(Job job) {
  for (Member& member : job.members) {
    Settings& settings = member.settings;
    settings.warmup_steps = 0;
    settings.schedule = Schedule::constant;
    settings.weight_decay = 0;
    settings.l1 = 0;
    // A step this long is not lost in the rounding of the weight that it joins.
    settings.lr = static_cast<float>(job.batching.size);
  }
  return job;
}

Job with_only_last_rows(Job job, int member, std::span<const i64> steps) {
  std::vector<float> weights(job.data.rows);
  for (const i64 step : steps) {
    const Batch batch = batch_at(job.batching, job.rows_of(member), step);
    weights[job.row_order(member, batch.epoch)(batch.first + batch.rows - 1)] = 1;
  }
  job.data.weights = share(std::move(weights));
  return job;
}

double length_of(std::span<const float> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

/// One member of a job on an engine and on the reference.
class Probe {
 public:
  Probe(const Backend& backend, Job job, int member, const GradientTolerance& tolerance)
      : job_(std::move(job)),
        member_(member),
        tolerance_(tolerance),
        engine_(backend.make_engine(job_)),
        reference_(reference_backend().make_engine(job_)) {}

  void compare(i64 step, std::string_view what, std::vector<std::string>& faults) {
    std::vector<Suspect> suspects;
    for (const ParameterTensor& tensor : job_.graph.tensors) {
      if (tensor.offset < job_.graph.trainable && !is_cancelled(job_.graph, tensor)) suspects.push_back({&tensor});
    }
    std::vector<float> start(job_.graph.parameters);
    for (u64 draw = 0; draw < kMostDraws && !suspects.empty(); ++draw) {
      draw_initial_weights(job_.graph, job_.init, 1000 + draw, start);
      const std::vector<float> actual = gradient(*engine_, start, step);
      const std::vector<float> expected = gradient(*reference_, start, step);
      for (Suspect& suspect : suspects) measure(suspect, actual, expected);
      std::erase_if(suspects, [&](const Suspect& suspect) {
        return suspect.measured && suspect.error < tolerance_.error && std::abs(suspect.stretch) < tolerance_.length;
      });
    }
    for (const Suspect& suspect : suspects) {
      if (!suspect.measured) continue;
      faults.push_back(formatted("{} for {} of step {}: error {:.4f}, length {:+.4f}", suspect.tensor->name, what, step,
                                 suspect.error, suspect.stretch));
    }
  }

 private:
  /// A tensor that has not agreed yet, and how far off it last was.
  struct Suspect {
    const ParameterTensor* tensor;
    bool measured = false;
    double error = 0;
    double stretch = 0;
  };

  static void measure(Suspect& suspect, std::span<const float> actual, std::span<const float> expected) {
    actual = actual.subspan(suspect.tensor->offset, suspect.tensor->size);
    expected = expected.subspan(suspect.tensor->offset, suspect.tensor->size);
    // Where every ReLU is off, a lost row changes nothing.
    if (length_of(actual) == 0 && length_of(expected) == 0) return;
    suspect.measured = true;
    suspect.error = relative_error(actual, expected);
    suspect.stretch = length_of(actual) / length_of(expected) - 1;
  }

  /// The gradient at `start`, times a factor of the optimizer's. Adam's update hides its size, but no first moment
  /// does.
  std::vector<float> gradient(Engine& engine, std::span<const float> start, i64 step) const {
    const std::vector<float> zeros(start.size());
    engine.set(member_, Slot::parameters, start);
    if (job_.moments() > 0) engine.set(member_, Slot::first_moment, zeros);
    if (job_.moments() > 1) engine.set(member_, Slot::second_moment, zeros);
    engine.advance({&member_, 1}, {step, 1});
    if (job_.moments() > 0) return engine.get(member_, Slot::first_moment);
    std::vector<float> change = engine.get(member_, Slot::parameters);
    for (std::size_t i = 0; i < change.size(); ++i) change[i] -= start[i];
    return change;
  }

  Job job_;
  int member_;
  GradientTolerance tolerance_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Engine> reference_;
};

}  // namespace

bool is_cancelled(const Graph& graph, const ParameterTensor& tensor) {
  const std::size_t next = tensor.node + 1;
  return tensor.role == ParameterRole::bias && graph.nodes[tensor.node].activation == Activation::identity &&
         next < graph.nodes.size() && graph.nodes[next].operation == Operation::batchnorm;
}

std::vector<std::string> gradient_faults(const Backend& backend, const Job& job, const GradientTolerance& tolerance) {
  const int member = all_members(job).back();
  const Job bare = with_bare_updates(job);
  std::vector<std::string> faults;
  Probe(backend, bare, member, tolerance).compare(0, "all rows", faults);
  if (job.batching.size == 1) return faults;
  std::vector<i64> steps = {0};
  if (job.batching.steps_per_epoch > 1) steps.push_back(job.batching.steps_per_epoch - 1);
  Probe last_rows(backend, with_only_last_rows(bare, member, steps), member, tolerance);
  for (const i64 step : steps) last_rows.compare(step, "the last row", faults);
  return faults;
}

}  // namespace snapfit::test
