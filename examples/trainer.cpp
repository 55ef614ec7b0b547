// Learns from fresh rows at every step: first with the built-in loss, then with a loss of its own.
#include <cmath>
#include <cstdio>
#include <random>
#include <snapfit/snapfit.hpp>
#include <vector>

int main() {
  constexpr std::size_t kRows = 64;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same rows each time
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> x(2 * kRows);
  std::vector<float> y(kRows);
  const auto simulate = [&] {
    for (float& value : x) value = uniform(random);
    for (std::size_t row = 0; row < kRows; ++row) y[row] = std::sin(2 * x[2 * row]) * x[2 * row + 1];
  };

  const auto network = snapfit::Network::parse("dense(32) tanh dense(32) tanh dense(1)");
  snapfit::Trainer trainer(network, snapfit::Shape{2}, {.lr = 0.01F, .schedule = snapfit::Schedule::cosine},
                           {.steps = 2000});
  for (int step = 0; step < 1000; ++step) {
    simulate();
    trainer.step({x, y});
  }

  // The mean of log(cosh(error)), whose slope is tanh(error).
  std::vector<float> outputs(kRows);
  for (int step = 0; step < 1000; ++step) {
    simulate();
    trainer.forward({x}, outputs);
    for (std::size_t row = 0; row < kRows; ++row) outputs[row] = std::tanh(outputs[row] - y[row]) / kRows;
    trainer.backward(outputs);
  }

  simulate();
  const snapfit::Dataset fresh(snapfit::Array::view(x, {2}), y);
  std::printf("rmse %.3f\n", trainer.model().evaluate(fresh).at("rmse"));
}
