#include "model/graph.hpp"

#include <algorithm>
#include <utility>

#include "core/format.hpp"
#include "model/graph_builder.hpp"
#include "snapfit/names.hpp"

namespace snapfit {
namespace {

bool is_for_signals(const Layer& layer) {
  return layer.kind == LayerKind::conv1d || layer.kind == LayerKind::maxpool1d || layer.kind == LayerKind::avgpool1d ||
         std::ranges::any_of(layer.body, is_for_signals);
}

}  // namespace

bool takes_signals(const Network& network) { return std::ranges::any_of(network.layers(), is_for_signals); }

bool takes_points(const Network& network) {
  if (network.empty()) return false;
  const LayerKind first = network.layers().front().kind;
  return first == LayerKind::fourier || first == LayerKind::hashgrid;
}

Shape signal_shape(const Shape& input) {
  if (input.size() == 1) return {1, input[0]};
  // Readers take two sizes for an image of one channel.
  if (input.size() == 3 && input[0] == 1) return {input[1], input[2]};
  if (input.size() != 2) {
    fail("the model has layers for signals, so its rows must be channels x length, not {}", shape_text(input));
  }
  return input;
}

const ParameterTensor* Graph::head() const {
  const auto found = std::ranges::find(tensors.rbegin(), tensors.rend(), ParameterRole::weight, &ParameterTensor::role);
  return found == tensors.rend() ? nullptr : &*found;
}

std::vector<ParameterTensor> Graph::stored_tensors() const {
  std::vector<ParameterTensor> stored = tensors;
  std::erase_if(stored, [](const ParameterTensor& tensor) { return tensor.is_absent; });
  return stored;
}

double Graph::products() const {
  double total = 0;
  for (const Node& node : nodes) total += node.output.size();
  for (const ParameterTensor& tensor : tensors) {
    if (tensor.role == ParameterRole::weight) total += (tensor.fan_in() - 1.0) * nodes[tensor.node].output.size();
  }
  return total;
}

Graph build_graph(const Network& network, const Shape& input, std::optional<Loss> loss) {
  std::vector<Layer> used = network.layers();
  if (!used.empty() && used.back() == layers::softmax()) {
    if (loss && loss != Loss::cross_entropy) {
      fail("a final softmax is part of the cross-entropy loss; remove it to train with {}", name_of(*loss));
    }
    used.pop_back();
  } else if (!used.empty() && used.back() == layers::sigmoid() && loss == Loss::binary_cross_entropy) {
    used.pop_back();
  }
  GraphBuilder builder(input, takes_signals(network));
  builder.add_layers(used);
  return std::move(builder).finish();
}

}  // namespace snapfit
