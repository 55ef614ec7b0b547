// What a layer's definition builds its part of a graph with.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/graph.hpp"

namespace snapfit {

class GraphBuilder {
 public:
  /// With `signals`, rows that are not flat have the two sizes channels and length.
  GraphBuilder(const Shape& input, bool signals);

  /// Adds a network, or from a definition its layer's body. Returns the tensor before them, which they leave as it is.
  int add_layers(const std::vector<Layer>& layers);
  Graph finish() &&;

  /// Of the rows so far. A flattened image keeps its extent.
  [[nodiscard]] const Extent& extent() const { return extent_; }
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] bool is_flat() const { return flat_; }
  [[nodiscard]] bool has_signals() const { return signals_; }
  [[nodiscard]] bool is_first_layer() const { return graph_.nodes.empty() && keys_.size() == 1; }

  void flatten() { flat_ = true; }
  /// Makes each value of a flattened image a channel, for a node with parameters for each channel.
  void take_features_as_channels();

  /// Starts the node of `layer`, with the shape of its input. The calls below are about this node.
  Node& start(const Layer& layer, Operation operation = Operation::other);
  void set_output(const Shape& shape);
  /// Sets the window, and the output that it gives.
  void slide(int channels, Window window);
  /// An activation that follows then gets a node of its own.
  void refuse_activation() { takes_activation_ = false; }
  /// Joins the node, or starts one if it cannot.
  void add_activation(const Layer& layer);

  /// Returns the tensor's offset. `name` is its name in PyTorch's module. `ParameterTensor` says what `initial` is.
  int add_parameters(std::string_view name, const Shape& shape, ParameterRole role, float initial = 0);
  /// Keeps optimizers off the tensor that was added last, which must be the node's weights or its biases.
  ParameterTensor& fix_parameters();
  /// Values that no optimizer updates. A node's lie together, from its `statistics`.
  void add_statistics(std::string_view name, const Shape& shape, ParameterRole role, float initial);
  void add_embedded_column(const EmbeddedColumn& column) { graph_.embedded.push_back(column); }

 private:
  [[nodiscard]] ParameterTensor describe(std::string_view name, const Shape& shape, ParameterRole role,
                                         float initial) const;
  int place(ParameterTensor tensor);

  Graph graph_;
  bool signals_;
  Extent extent_;
  bool flat_;
  bool takes_activation_ = false;
  std::vector<std::string> keys_;  ///< The place of the layer that is being added, in each block around it.
  std::vector<ParameterTensor> statistics_;
};

}  // namespace snapfit
