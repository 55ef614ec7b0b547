// The reference's gradients against finite differences of its own loss.
#include <gtest/gtest.h>

#include <cmath>

#include "engine/reference/backend.hpp"
#include "support/conformance.hpp"
#include "support/random_models.hpp"

namespace snapfit::test {
namespace {

std::vector<JobSpec> all_cases() {
  std::vector<JobSpec> cases;
  for (const auto& group : {mlp_cases(), cnn_cases(), deep_cases(), other_layer_cases(), fixed_cases(), muon_cases()})
    cases.insert(cases.end(), group.begin(), group.end());
  for (unsigned seed = 0; seed < 40; ++seed) cases.push_back(random_model(seed));
  return cases;
}

class Gradient : public testing::TestWithParam<JobSpec> {};

TEST_P(Gradient, MatchesFiniteDifferencesInEveryTensor) {
  JobSpec spec = GetParam();
  SCOPED_TRACE(spec.model);
  spec.settings = {.seed = 9, .lr = 1, .label_smoothing = spec.settings.label_smoothing};
  spec.batch = lesser(spec.batch, 40U);
  spec.rows = 0;
  // Its slope is by definition not that of its value. A stored run of PyTorch checks it.
  if (spec.loss == Loss::relative_mse) spec.loss = Loss::mse;
  const Job job = make_job(spec);
  const auto engine = reference_backend().make_engine(job);
  const std::vector<int> member = {0};
  const auto loss_at = [&](const std::vector<float>& parameters) {
    engine->set(0, Slot::parameters, parameters);
    return engine->advance(member, {0, 1}).at(0, 0) / spec.batch;
  };
  // Zero biases would put every shifted-in pixel exactly on a ReLU's corner.
  std::vector<float> start = engine->get(0, Slot::parameters);
  for (int i = 0; i < job.graph.trainable; ++i) start[i] += 0.02F * std::sin(static_cast<float>(i + 1));
  loss_at(start);
  const std::vector<float> stepped = engine->get(0, Slot::parameters);

  for (const ParameterTensor& tensor : job.graph.tensors) {
    if (!job.graph.learns(tensor)) continue;
    const int end = tensor.offset + tensor.size;
    double length = 0;
    for (int i = tensor.offset; i < end; ++i) length += std::pow(start[i] - stepped[i], 2);
    length = std::sqrt(length);
    // Half along the claimed gradient and half at random: a gradient with a part missing is right
    // along itself.
    constexpr double kStep = 2e-3;
    std::vector<float> ahead = start;
    std::vector<float> behind = start;
    double claimed = 0;
    for (int i = tensor.offset; i < end; ++i) {
      const RandomBits bits = random_bits(1, Purpose::data, 0, static_cast<u32>(i));
      const double gradient = start[i] - stepped[i];
      const double direction =
          gradient / (length + 1e-12) + to_normal(bits.word[0], bits.word[1]) / std::sqrt(tensor.size);
      ahead[i] += static_cast<float>(kStep * direction);
      behind[i] -= static_cast<float>(kStep * direction);
      claimed += gradient * direction;
    }
    EXPECT_NEAR((loss_at(ahead) - loss_at(behind)) / (2 * kStep), claimed, 0.02 * length + 3e-4) << tensor.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Reference, Gradient, testing::ValuesIn(all_cases()),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace snapfit::test
