#include "model/layer_export.hpp"

#include <functional>
#include <numeric>

#include "core/format.hpp"

namespace snapfit::c99 {

void Code::call(std::string_view definition, const std::string& statement) {
  functions.emplace(definition);
  line(statement);
}

void Code::for_each(int count, const std::string& statement) {
  line(formatted("for (long i = 0; i < {}; ++i) {}", count, statement));
}

std::string NodeSite::affine() const {
  return formatted("{}, {}, w + {}, {}", x, y, node.weights,
                   biases.empty() ? formatted("w + {}", node.biases) : biases);
}

std::string NodeSite::image() const {
  return formatted("{}, {}, {}", node.input.channels, node.input.height, node.input.width);
}

}  // namespace snapfit::c99

namespace snapfit::onnx {

Value reshaped(GraphWriter& out, const Rows& rows, const Shape& shape) {
  if (rows.shape == shape) return rows.value;
  Integers sizes = {0};  // keeps the batch size
  sizes.insert(sizes.end(), shape.begin(), shape.end());
  return out.apply("Reshape", {rows.value, out.integers(sizes)});
}

Value NodeSite::parameters(int offset, const Shape& shape) const {
  return out.tensor(weights.subspan(offset, std::accumulate(shape.begin(), shape.end(), 1, std::multiplies())), shape);
}

Rows NodeSite::slide(std::string_view operation, std::vector<Value> more) const {
  const Window& window = node.window;
  more.insert(more.begin(), input(image_of(node.input)));
  std::vector<Attribute> attributes = {{"kernel_shape", Integers{window.height, window.width}},
                                       {"strides", Integers(2, window.stride)},
                                       {"pads", Integers{window.y_pad, window.x_pad, window.y_pad, window.x_pad}}};
  if (window.dilation > 1) attributes.push_back({"dilations", Integers{1, window.dilation}});
  return {out.apply(operation, more, attributes), image_of(node.output)};
}

}  // namespace snapfit::onnx
