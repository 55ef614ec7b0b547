// A graph's nodes as operators.
#include <utility>

#include "model/image_views.hpp"
#include "model/layer_definition.hpp"
#include "store/export/onnx_parts.hpp"
#include "store/export/trace.hpp"

namespace snapfit::onnx {
namespace {

Value activated(GraphWriter& out, ActivationFunction function, const Value& z) {
  const char* own = traits_of(function.kind).onnx;
  if (own != nullptr && function.argument == 1) return out.apply(own, {z});
  std::vector<Value> values;
  for (const TracedStep& step : trace(function)) {
    std::vector<Value> operands;
    operands.reserve(step.operands.size());
    for (const std::size_t operand : step.operands) operands.push_back(values[operand]);
    if (step.operation != nullptr) {
      values.push_back(out.apply(step.operation->onnx, operands));
    } else {
      values.push_back(step.constant ? out.scalar(*step.constant) : z);
    }
  }
  return values.back();
}

}  // namespace

Value write_network(GraphWriter& out, const Graph& graph, std::span<const float> weights, const Value& encoded,
                    const Shape& row) {
  std::vector<Rows> tensors = {{encoded, row}};
  for (const Node& node : graph.nodes) {
    Rows result = definition_of(graph.layers[node.index].kind).to_onnx({out, graph, node, weights, tensors});
    result.value = activated(out, node.activation, result.value);
    tensors.push_back(std::move(result));
  }
  return reshaped(out, tensors.back(), {graph.outputs()});
}

/// The views join the batch, so that the file holds the network once.
Value write_views(GraphWriter& out, const Graph& graph, std::span<const float> weights, const Value& encoded, Tta tta) {
  Integers sources;
  std::vector<float> shares;
  for (const ImageView& view : views_of(tta, graph.input)) {
    sources.insert(sources.end(), view.sources.begin(), view.sources.end());
    shares.push_back(view.weight);
  }
  const auto views = static_cast<int>(shares.size());
  const Extent& image = graph.input;
  const auto reshape = [&](const Value& value, const Integers& sizes) {
    return out.apply("Reshape", {value, out.integers(sizes)});
  };
  const Value planes = reshape(encoded, {0, image.channels, image.pixels()});
  const Value shown = out.apply("Gather", {planes, out.integers(sources)}, {{"axis", 2}});
  const Value by_view = out.apply("Transpose", {reshape(shown, {0, image.channels, views, image.pixels()})},
                                  {{"perm", Integers{0, 2, 1, 3}}});
  const Value batch = reshape(by_view, {-1, image.channels, image.height, image.width});
  const Value outputs =
      reshape(write_network(out, graph, weights, batch, image_of(image)), {-1, views, graph.outputs()});
  return out.apply("ReduceSum", {out.apply("Mul", {outputs, out.tensor(shares, {views, 1})}), out.integers({1})},
                   {{"keepdims", 0}});
}

}  // namespace snapfit::onnx
