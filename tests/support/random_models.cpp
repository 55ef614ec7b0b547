#include "support/random_models.hpp"

#include "snapfit/names.hpp"

namespace snapfit::test {
namespace {

class Composer {
 public:
  explicit Composer(unsigned seed) : seed_(seed) {}

  int between(int low, int high) {
    return low + static_cast<int>(to_below(random_bits(seed_, Purpose::data, 0, count_++).word[0], high - low + 1));
  }

  /// A layer that suits rows of `shape`, which becomes its output's.
  Layer layer(Shape& shape) {
    const int choice = between(0, 5);
    if (choice <= 2) return keeping_layer(shape, 0);
    if (shape.size() == 1) {
      shape = {between(3, 9)};
      return layers::dense(shape[0]);
    }
    const int pad = choice == 5 ? 0 : between(0, 1);
    const int kernel = between(1, lesser(3, lesser(shape[1], shape[2]) + 2 * pad));
    const int stride = between(1, 2);
    for (const int axis : {1, 2}) shape[axis] = (shape[axis] + 2 * pad - kernel) / stride + 1;
    if (choice == 5) return between(0, 1) == 0 ? layers::maxpool(kernel, stride) : layers::avgpool(kernel, stride);
    shape[0] = between(3, 5);
    return layers::conv(shape[0], kernel, stride, pad);
  }

 private:
  Layer keeping_layer(const Shape& shape, int depth) {
    switch (between(0, depth < 2 ? 6 : 4)) {
      case 0: return layers::batchnorm();
      case 1: return layers::layernorm();
      case 2: return layers::dropout(0.1F * static_cast<float>(between(1, 4)));
      case 3:
      case 4: return layers::activation(static_cast<Activation>(between(1, std::ssize(all_names<Activation>()) - 1)));
      default:
        return layers::residual({keeping_layer(shape, depth + 1),
                                 shape.size() == 1 ? layers::dense(shape[0]) : layers::conv(shape[0], 3, 1, 1),
                                 keeping_layer(shape, depth + 1)});
    }
  }

  unsigned seed_;
  u32 count_ = 0;
};

}  // namespace

JobSpec random_model(unsigned seed) {
  Composer composer(seed);
  JobSpec spec{.name = "random_" + std::to_string(seed), .input = {composer.between(3, 5)}};
  if (seed % 2 == 1) spec.input.insert(spec.input.end(), {composer.between(3, 7), composer.between(3, 7)});
  Shape shape = spec.input;
  std::vector<Layer> stack;
  for (int left = composer.between(2, 6); left > 0; --left) stack.push_back(composer.layer(shape));
  stack.push_back(layers::dense(composer.between(2, 4)));
  spec.model = Network(stack).text();
  spec.batch = static_cast<u32>(composer.between(5, 12));
  // A squared error would be large enough for its rounding to swamp finite differences.
  spec.loss = composer.between(0, 1) == 0 ? Loss::cross_entropy : Loss::huber;
  spec.weighted = composer.between(0, 1) == 0;
  return spec;
}

}  // namespace snapfit::test
