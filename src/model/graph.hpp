// A network fitted to an input shape: the operations to run, and the layout of its parameters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/node.hpp"
#include "snapfit/network.hpp"

namespace snapfit {

enum class ParameterRole { weight, bias, scale, embedding, running_mean, running_variance, grid, frequency };

struct ParameterTensor {
  std::string name;  ///< Its key in the matching torch.nn.Sequential, such as "2.weight".
  Shape shape;
  ParameterRole role = ParameterRole::weight;
  int node = 0;
  int offset = 0;
  int size = 0;
  float initial = 0;  ///< What every value starts as, or the size of a grid's or frequencies' random values.
  /// No optimizer changes it, though it lies among the trainable values.
  bool is_fixed = false;
  /// The zeros that engines use where a layer has no bias. They are fixed, and no file or state dict holds them.
  bool is_absent = false;
  std::vector<float> fitted{};  ///< If training has fitted it to the rows, the values that it starts with.

  /// Of a weight: the inputs of one unit, and the outputs that one input reaches.
  [[nodiscard]] int fan_in() const { return size / shape[0]; }
  [[nodiscard]] int fan_out() const { return size / shape[1]; }
};

struct Graph {
  Extent input;
  std::vector<Node> nodes;
  std::vector<Layer> layers;        ///< The layer that made each node.
  std::vector<std::string> labels;  ///< That layer and its activation, as text.
  std::vector<EmbeddedColumn> embedded;
  std::vector<ParameterTensor> tensors;
  int trainable = 0;   ///< The optimizer updates this many values, from the first.
  int parameters = 0;  ///< Running statistics and fixed frequencies fill the rest.

  [[nodiscard]] bool learns(const ParameterTensor& tensor) const {
    return tensor.offset < trainable && !tensor.is_fixed;
  }
  [[nodiscard]] int outputs() const { return nodes.back().output.size(); }
  [[nodiscard]] Extent tensor_extent(int tensor) const {
    return tensor == 0 ? input : nodes[static_cast<std::size_t>(tensor) - 1].output;
  }
  /// The weights of the last dense layer or convolution, or null if there is none.
  [[nodiscard]] const ParameterTensor* head() const;
  /// Those that are not absent.
  [[nodiscard]] std::vector<ParameterTensor> stored_tensors() const;
  /// The multiply-adds in one row's forward pass.
  [[nodiscard]] double products() const;
};

/// Whether it has a layer for signals, and so reads its rows as channels x length.
bool takes_signals(const Network& network);

/// Whether it starts with a layer that takes its inputs for a point in the unit cube.
bool takes_points(const Network& network);

/// `input` as {channels, length}. Throws InputError if it is an image of several channels.
Shape signal_shape(const Shape& input);

/// Throws InputError, naming the layer, if the shapes do not fit. A final softmax is left to
/// cross-entropy, and a final sigmoid to binary cross-entropy when that is the `loss`.
Graph build_graph(const Network& network, const Shape& input, std::optional<Loss> loss = {});

}  // namespace snapfit
