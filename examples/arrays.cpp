// Trains on arrays that the program already has: is a point inside the unit circle?
#include <iostream>
#include <random>
#include <snapfit/snapfit.hpp>

int main() {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> coordinate(-1.25F, 1.25F);
  std::vector<float> points;
  std::vector<int> inside;
  for (int row = 0; row < 2000; ++row) {
    const float x = coordinate(random);
    const float y = coordinate(random);
    points.insert(points.end(), {x, y});
    inside.push_back(x * x + y * y < 1 ? 1 : 0);
  }

  using namespace snapfit;
  using namespace snapfit::layers;
  const Dataset data(Array::view(points, {2}), inside);
  const Network network = {dense(32), relu(), dense(2)};
  const Model model = train(network, data, {.optimizer = Optimizer::adam, .lr = 0.01F, .epochs = 20}).model;
  std::cout << "accuracy " << model.evaluate(data).at("accuracy") << '\n';

  const std::vector<float> queries = {0.1F, 0.2F, 1.1F, -1.0F};
  const Predictions answers = model.predict(Dataset(Array::view(queries, {2})));
  for (const int answer : answers.classes) std::cout << (answer == 1 ? "inside" : "outside") << '\n';
}
