#include "train/first_layer.hpp"

#include <algorithm>
#include <span>
#include <string>

#include "core/format.hpp"
#include "core/normalization.hpp"
#include "core/parallel.hpp"

namespace snapfit {
namespace {

std::size_t first_mixing_layer(const Network& network) {
  const auto keeps_apart = [](const Layer& layer) {
    return layer.kind == LayerKind::embed || layer.kind == LayerKind::batchnorm || layer.kind == LayerKind::dropout ||
           layer.kind == LayerKind::flatten;
  };
  return std::ranges::find_if_not(network.layers(), keeps_apart) - network.layers().begin();
}

std::span<const float> tensor_named(const Graph& graph, const Weights& weights, const std::string& name) {
  const ParameterTensor& tensor = *std::ranges::find(graph.tensors, name, &ParameterTensor::name);
  return std::span(weights).subspan(tensor.offset, tensor.size);
}

struct Affine {
  std::vector<float> weights;  ///< Inputs x units.
  std::vector<float> biases;
};

/// The dense layer at `place`, with the batchnorm layers before it.
Affine folded(const ModelParts& model, const Weights& member, std::size_t place) {
  const auto tensor = [&](std::size_t layer, std::string_view name) {
    return tensor_named(model.graph, member, formatted("{}.{}", layer, name));
  };
  const std::span stored = tensor(place, "weight");
  const std::span biases = tensor(place, "bias");
  const std::size_t units = biases.size();
  const std::size_t inputs = stored.size() / units;
  Affine affine{std::vector<float>(stored.size()), {biases.begin(), biases.end()}};
  for (std::size_t i = 0; i < stored.size(); ++i) affine.weights[i % inputs * units + i / inputs] = stored[i];
  for (std::size_t layer = place; layer-- > 0;) {
    if (model.network.layers()[layer].kind != LayerKind::batchnorm) continue;
    const std::span gains = tensor(layer, "weight");
    const std::span shifts = tensor(layer, "bias");
    const std::span means = tensor(layer, "running_mean");
    const std::span variances = tensor(layer, "running_var");
    for (std::size_t input = 0; input < inputs; ++input) {
      const float scale = gains[input] * inverse_deviation(variances[input], model.network.layers()[layer].norm.eps);
      for (std::size_t unit = 0; unit < units; ++unit) {
        float& weight = affine.weights[input * units + unit];
        affine.biases[unit] += weight * (shifts[input] - scale * means[input]);
        weight *= scale;
      }
    }
  }
  return affine;
}

/// The layers from `place` on. The dense one passes its inputs through, so that what follows it needs no change.
std::shared_ptr<const ModelParts> rest_of(const ModelParts& model, const Weights& member, std::size_t place) {
  const std::vector<Layer>& layers = model.network.layers();
  const int units = layers[place].units;
  Design design{.network = Network(std::vector(layers.begin() + static_cast<std::ptrdiff_t>(place), layers.end()))};
  design.graph = build_graph(design.network, {units}, model.encoding.loss);
  Weights weights(design.graph.parameters);
  for (const ParameterTensor& tensor : design.graph.tensors) {
    const std::size_t point = tensor.name.find('.');
    const std::size_t layer = std::stoul(tensor.name.substr(0, point));
    if (layer > 0) {
      const std::string name = formatted("{}{}", layer + place, tensor.name.substr(point));
      std::ranges::copy(tensor_named(model.graph, member, name), &weights[tensor.offset]);
    } else if (tensor.role == ParameterRole::weight) {
      for (int unit = 0; unit < units; ++unit) weights[tensor.offset + unit * (units + 1)] = 1;
    }
  }
  return make_parts(std::move(design), {std::move(weights)});
}

}  // namespace

bool FirstLayerSums::suits(const ModelParts& model) {
  const std::vector<Layer>& layers = model.network.layers();
  const std::size_t place = first_mixing_layer(model.network);
  return place < layers.size() && layers[place].kind == LayerKind::dense &&
         model.graph.input.size() > 4 * layers[place].units;
}

FirstLayerSums::FirstLayerSums(const ModelParts& model, const Samples& samples, std::size_t passes,
                               const Runtime& runtime)
    : graph_(model.graph), places_(model.encoding), samples_(samples) {
  const std::size_t place = first_mixing_layer(model.network);
  units_ = model.network.layers()[place].units;
  for (const Weights& own : model.members) {
    Affine affine = folded(model, own, place);
    Member member{&own, std::move(affine.weights), std::vector<float>(samples.rows * units_),
                  rest_of(model, own, place)};
    member.predictor = predictor_for(*member.rest, samples.rows * passes * model.members.size(), runtime);
    parallel_for(samples.rows, runtime.threads, [&](std::size_t row) {
      float* const sums = &member.sums[row * units_];
      std::ranges::copy(affine.biases, sums);
      const auto* values = static_cast<const float*>(samples.row(row));
      for (std::size_t input = 0; input < samples.width; ++input) add(member, input, values[input], 1, sums);
    });
    members_.push_back(std::move(member));
  }
}

void FirstLayerSums::add(const Member& member, std::size_t input, float value, float sign, float* sums) const {
  const auto add_times = [&](std::size_t index, float factor) {
    const float* const weights = &member.weights[index * units_];
    if (factor == 0) return;
    for (std::size_t unit = 0; unit < units_; ++unit) sums[unit] += factor * weights[unit];
  };
  const std::size_t plain = samples_.width - graph_.embedded.size();
  if (input < plain) return add_times(input, sign * value);
  const EmbeddedColumn& column = graph_.embedded[input - plain];
  const float* const vector = &(*member.own)[column.weights + column.category(value) * column.size];
  for (int i = 0; i < column.size; ++i) add_times(column.output + i, sign * vector[i]);
}

Forward FirstLayerSums::shuffled(std::optional<std::size_t> feature, const Permutation& order) const {
  return [this, feature, order](std::size_t first, std::size_t rows, std::span<float> outputs) {
    const std::size_t share_size = outputs.size() / members_.size();
    for (const Member& member : members_) {
      const std::span before = std::span(member.sums).subspan(first * units_, rows * units_);
      std::vector<float> sums(before.begin(), before.end());
      for (std::size_t row = 0; feature && row < rows; ++row) {
        const auto* own = static_cast<const float*>(samples_.row(first + row));
        const auto* other = static_cast<const float*>(samples_.row(order(static_cast<u32>(first + row))));
        places_.for_each_change(*feature, own, other, [&](std::size_t input, float value) {
          if (own[input] == value) return;
          add(member, input, own[input], -1, &sums[row * units_]);
          add(member, input, value, 1, &sums[row * units_]);
        });
      }
      member.predictor->forward({.rows = rows, .width = units_, .features = share(std::move(sums))},
                                outputs.first(share_size));
      outputs = outputs.subspan(share_size);
    }
  };
}

}  // namespace snapfit
