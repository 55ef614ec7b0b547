// What a layer's definition writes its node with, in C and in ONNX.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "model/graph.hpp"
#include "model/onnx_graph.hpp"

namespace snapfit::c99 {

/// The body of `forward`, and the functions that it calls.
struct Code {
  std::set<std::string> functions;
  std::string body;

  void line(const std::string& statement) { body += "  " + statement + "\n"; }
  /// `definition` is written once, however many statements call it.
  void call(std::string_view definition, const std::string& statement);
  /// Runs `statement` for each `i` below `count`.
  void for_each(int count, const std::string& statement);
};

/// The strings name float pointers to one row, and `w` points to the parameters.
struct NodeSite {
  Code& code;
  const Graph& graph;
  const Node& node;
  std::string x;
  std::string y;
  std::string skipped;
  std::string biases{};  ///< In place of the node's own, if set.

  /// The arguments "x, y, weights, biases".
  [[nodiscard]] std::string affine() const;
  /// The input's "channels, height, width".
  [[nodiscard]] std::string image() const;
};

}  // namespace snapfit::c99

namespace snapfit::onnx {

struct Rows {
  Value value;
  Shape shape;  ///< Of one row.
};

Value reshaped(GraphWriter& out, const Rows& rows, const Shape& shape);

inline Shape image_of(Extent extent) { return {extent.channels, extent.height, extent.width}; }
/// With the channels first, and no pixels if there is only one.
inline Shape channels_of(Extent extent) { return extent.pixels() == 1 ? Shape{extent.channels} : image_of(extent); }

/// ONNX lays out images and weights as we do.
struct NodeSite {
  GraphWriter& out;
  const Graph& graph;
  const Node& node;
  std::span<const float> weights;
  std::span<const Rows> tensors;  ///< Up to the node's input.

  [[nodiscard]] Value input(const Shape& shape) const { return reshaped(out, tensors.back(), shape); }
  [[nodiscard]] Value parameters(int offset, const Shape& shape) const;
  /// An operator that takes the node's window, and `more` operands after its input.
  [[nodiscard]] Rows slide(std::string_view operation, std::vector<Value> more = {}) const;
};

}  // namespace snapfit::onnx
