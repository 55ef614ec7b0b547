#include "model/initial_weights.hpp"

#include <algorithm>

#include "core/random.hpp"

namespace snapfit {
namespace {

/// One tensor's own stream of draws.
struct Draws {
  u64 seed;
  u64 tensor;

  void normal(std::span<float> values, float deviation) const {
    RandomBits bits{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i % 2 == 0) bits = random_bits(seed, Purpose::weights, tensor, static_cast<u32>(i / 2));
      values[i] = deviation * to_normal(bits.word[i % 2 * 2], bits.word[i % 2 * 2 + 1]);
    }
  }

  void uniform(std::span<float> values, float bound) const {
    RandomBits bits{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i % 4 == 0) bits = random_bits(seed, Purpose::weights, tensor, static_cast<u32>(i / 4));
      values[i] = bound * (2 * to_uniform(bits.word[i % 4]) - 1);
    }
  }
};

/// Embeddings start small, so that a rare category's vector adds little noise.
constexpr float kEmbeddingDeviation = 0.1F;

/// The w of the sin(w) that follows a layer of `weights`, or that feeds it if it is the last. Otherwise 0.
float sine_frequency(const Graph& graph, const ParameterTensor& weights) {
  if (weights.role != ParameterRole::weight) return 0;
  const bool reads_out = weights.node > 0 && weights.node + 1 == std::ssize(graph.nodes) &&
                         graph.nodes[weights.node].activation != Activation::sin;
  const ActivationFunction& function = graph.nodes[weights.node - (reads_out ? 1 : 0)].activation;
  return function == Activation::sin ? function.argument : 0;
}

/// Sitzmann and others, 2020. The first layer spans w radians, and later ones keep the variance as He's do for ReLU.
float siren_bound(const ParameterTensor& tensor, const ParameterTensor& weights, float frequency) {
  const auto inputs = static_cast<float>(weights.fan_in());
  if (tensor.role == ParameterRole::bias) return 1 / sqrt_of(inputs);
  return weights.offset == 0 ? 1 / inputs : sqrt_of(6 / inputs) / frequency;
}

/// Changes weights that were drawn as for `Init::torch`.
void start_as_identity(const Graph& graph, const ParameterTensor& tensor, std::span<float> values) {
  const auto inputs = static_cast<std::size_t>(tensor.fan_in());
  const Node& node = graph.nodes[tensor.node];
  if (node.operation == Operation::dense) {
    if (&tensor != graph.head()) return;
    for (float& value : values) value *= sqrt_of(3 / static_cast<float>(inputs));
    return;
  }
  const int taps = node.window.height * node.window.width;
  const int middle = node.window.height / 2 * node.window.width + node.window.width / 2;
  for (int channel = 0; channel < lesser(node.input.channels, node.output.channels); ++channel) {
    const std::span<float> filter = values.subspan(channel * inputs, inputs);
    std::ranges::fill(filter, 0.F);
    filter[channel * taps + middle] = 1;
  }
}

}  // namespace

void draw_initial_weights(const Graph& graph, Init init, u64 seed, std::span<float> parameters) {
  for (std::size_t i = 0; i < graph.tensors.size(); ++i) {
    const ParameterTensor& tensor = graph.tensors[i];
    const std::span<float> values = parameters.subspan(tensor.offset, tensor.size);
    const Draws draws{seed, i};
    // A bias follows its weights.
    const ParameterTensor& weights = graph.tensors[tensor.role == ParameterRole::bias ? i - 1 : i];

    if (tensor.is_absent) {
      std::ranges::fill(values, 0.F);
    } else if (!tensor.fitted.empty()) {
      std::ranges::copy(tensor.fitted, values.begin());
    } else if (tensor.role == ParameterRole::embedding) {
      draws.normal(values, kEmbeddingDeviation);
    } else if (tensor.role == ParameterRole::frequency) {
      draws.normal(values, tensor.initial);
    } else if (tensor.role == ParameterRole::grid) {
      draws.uniform(values, tensor.initial);
    } else if (const float frequency = sine_frequency(graph, weights); frequency > 0 && init == Init::he) {
      draws.uniform(values, siren_bound(tensor, weights, frequency));
    } else if (weights.role == ParameterRole::weight && (init == Init::torch || init == Init::identity)) {
      draws.uniform(values, 1 / sqrt_of(static_cast<float>(weights.fan_in())));
      if (init == Init::identity && tensor.role == ParameterRole::weight) start_as_identity(graph, tensor, values);
    } else if (tensor.role != ParameterRole::weight) {
      std::ranges::fill(values, tensor.initial);
    } else if (init == Init::he) {
      draws.normal(values, sqrt_of(2 / static_cast<float>(tensor.fan_in())));
    } else {
      draws.uniform(values, sqrt_of(6 / (static_cast<float>(tensor.fan_in()) + static_cast<float>(tensor.fan_out()))));
    }
  }
}

}  // namespace snapfit
