// Batch and layer normalisation.
#include <array>

#include "core/format.hpp"
#include "core/normalization.hpp"
#include "model/layer_definition.hpp"

namespace snapfit {

Layer layers::batchnorm() { return {.kind = LayerKind::batchnorm}; }

Layer layers::batchnorm(const BatchNorm& norm) {
  if (!(norm.momentum > 0 && norm.momentum <= 1))
    fail("the momentum must be above 0 and at most 1, not {}", norm.momentum);
  if (!(norm.eps >= 1e-12F && norm.eps <= 0.1F)) fail("eps must be from 1e-12 to 0.1, not {}", norm.eps);
  return {.kind = LayerKind::batchnorm, .norm = norm};
}

Layer layers::layernorm() { return {.kind = LayerKind::layernorm}; }

namespace {

static_assert(BatchNorm{}.eps == kNormEpsilon && BatchNorm{}.momentum == kNormMomentum);

Layer read_batchnorm(Arguments& arguments) {
  return layers::batchnorm({.momentum = static_cast<float>(arguments.option("momentum", kNormMomentum)),
                            .eps = static_cast<float>(arguments.option("eps", kNormEpsilon)),
                            .scale = arguments.flag("scale", true)});
}

std::string write_batchnorm(const Layer& layer) {
  std::vector<std::string> parts;
  if (layer.norm.momentum != kNormMomentum) parts.push_back(formatted("momentum={}", layer.norm.momentum));
  if (layer.norm.eps != kNormEpsilon) parts.push_back(formatted("eps={}", layer.norm.eps));
  if (!layer.norm.scale) parts.emplace_back("scale=false");
  return join(parts, ",");
}

void add_scales_and_biases(GraphBuilder& graph, Node& node, const Shape& shape, bool learns_scales = true) {
  node.weights = graph.add_parameters("weight", shape, ParameterRole::scale, 1);
  if (!learns_scales) graph.fix_parameters();
  node.biases = graph.add_parameters("bias", shape, ParameterRole::bias);
}

void build_batchnorm(const Layer& layer, GraphBuilder& graph) {
  graph.take_features_as_channels();
  const Shape channels = {graph.extent().channels};
  Node& node = graph.start(layer, Operation::batchnorm);
  node.epsilon = layer.norm.eps;
  node.momentum = layer.norm.momentum;
  add_scales_and_biases(graph, node, channels, layer.norm.scale);
  graph.add_statistics("running_mean", channels, ParameterRole::running_mean, 0);
  graph.add_statistics("running_var", channels, ParameterRole::running_variance, 1);
}

constexpr std::string_view kBatchnorm = R"(
static void batchnorm(const float *x, float *y, const float *w, const float *b, const float *statistics,
                      long channels, long pixels, float epsilon) {
  for (long c = 0; c < channels; ++c) {
    const float gain = w[c] / sqrtf(statistics[channels + c] + epsilon);
    for (long i = 0; i < pixels; ++i) *y++ = (*x++ - statistics[c]) * gain + b[c];
  }
}
)";

void batchnorm_to_c(const c99::NodeSite& at) {
  at.code.call(kBatchnorm, formatted("batchnorm({}, w + {}, {}, {}, {}f);", at.affine(), at.node.statistics,
                                     at.node.input.channels, at.node.input.pixels(), at.node.epsilon));
}

onnx::Rows batchnorm_to_onnx(const onnx::NodeSite& at) {
  const Node& node = at.node;
  const int channels = node.input.channels;
  const Shape shape = onnx::channels_of(node.input);
  std::vector operands = {at.input(shape)};
  for (const int offset : {node.weights, node.biases, node.statistics, node.statistics + channels}) {
    operands.push_back(at.parameters(offset, {channels}));
  }
  return {at.out.apply("BatchNormalization", operands, {{"epsilon", node.epsilon}}), shape};
}

void build_layernorm(const Layer& layer, GraphBuilder& graph) {
  add_scales_and_biases(graph, graph.start(layer, Operation::layernorm), graph.shape());
}

constexpr std::string_view kLayernorm = R"(
static void layernorm(const float *x, float *y, const float *w, const float *b, long count, float epsilon) {
  float mean = 0, variance = 0;
  for (long i = 0; i < count; ++i) mean += x[i];
  mean /= (float)count;
  for (long i = 0; i < count; ++i) variance += (x[i] - mean) * (x[i] - mean);
  const float gain = 1 / sqrtf(variance / (float)count + epsilon);
  for (long i = 0; i < count; ++i) y[i] = (x[i] - mean) * gain * w[i] + b[i];
}
)";

void layernorm_to_c(const c99::NodeSite& at) {
  at.code.call(kLayernorm, formatted("layernorm({}, {}, {}f);", at.affine(), at.node.input.size(), kNormEpsilon));
}

/// LayerNormalization came only with opset 17.
onnx::Rows layernorm_to_onnx(const onnx::NodeSite& at) {
  using onnx::Value;
  onnx::GraphWriter& out = at.out;
  const Shape shape = {at.node.input.size()};
  const auto mean = [&](const Value& value) { return out.apply("ReduceMean", {value}, {{"axes", onnx::Integers{1}}}); };
  const Value flat = at.input(shape);
  const Value centred = out.apply("Sub", {flat, mean(flat)});
  const Value variance = out.apply("Add", {mean(out.apply("Mul", {centred, centred})), out.scalar(kNormEpsilon)});
  const Value normalized = out.apply("Div", {centred, out.apply("Sqrt", {variance})});
  const Value scaled = out.apply("Mul", {normalized, at.parameters(at.node.weights, shape)});
  return {out.apply("Add", {scaled, at.parameters(at.node.biases, shape)}), shape};
}

constexpr auto kLayers = std::to_array<LayerDefinition>({
    {.kind = LayerKind::batchnorm,
     .name = "batchnorm",
     .read = read_batchnorm,
     .write = write_batchnorm,
     .build = build_batchnorm,
     .to_c = batchnorm_to_c,
     .to_onnx = batchnorm_to_onnx},
    {.kind = LayerKind::layernorm,
     .name = "layernorm",
     .build = build_layernorm,
     .to_c = layernorm_to_c,
     .to_onnx = layernorm_to_onnx},
});

}  // namespace

std::span<const LayerDefinition> norm_layers() { return kLayers; }

}  // namespace snapfit
