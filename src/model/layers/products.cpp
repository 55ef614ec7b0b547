// Dense layers and convolutions.
#include <array>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "model/layer_definition.hpp"

namespace snapfit {

Layer layers::dense(int outputs) {
  return {.kind = LayerKind::dense,
          .units = checked_argument(outputs, "the number of outputs", 1, limits::kLayerUnits)};
}

Layer layers::conv(int channels, int kernel, int stride, int pad) {
  return {.kind = LayerKind::conv,
          .units = checked_argument(channels, "the number of channels", 1, limits::kLayerUnits),
          .kernel = checked_argument(kernel, "the kernel size", 1, limits::kKernelSide),
          .stride = checked_argument(stride, "the stride", 1, limits::kKernelSide),
          .pad = checked_argument(pad, "the padding", 0, limits::kKernelSide)};
}

Layer layers::conv1d(int channels, int kernel, int stride, int pad, int dilation) {
  Layer layer = conv(channels, kernel, stride, pad);
  layer.kind = LayerKind::conv1d;
  layer.dilation = checked_argument(dilation, "the dilation", 1, limits::kKernelSide);
  return layer;
}

Layer layers::whiten(int kernel) {
  return {.kind = LayerKind::whiten, .kernel = checked_argument(kernel, "the kernel size", 1, limits::kKernelSide)};
}

Layer layers::without_bias(Layer layer) {
  if (layer.kind != LayerKind::dense && layer.kind != LayerKind::conv && layer.kind != LayerKind::conv1d)
    fail("only dense, conv and conv1d can go without a bias, not {}", to_text(layer));
  layer.bias = false;
  return layer;
}

namespace {

Layer read_bias(Layer layer, Arguments& arguments) {
  layer.bias = arguments.flag("bias", true);
  return layer;
}

std::string write_bias(const Layer& layer) { return layer.bias ? "" : ",bias=false"; }

void add_weights_and_biases(const Layer& layer, GraphBuilder& graph, Node& node, const Shape& weights) {
  node.weights = graph.add_parameters("weight", weights, ParameterRole::weight);
  node.biases = graph.add_parameters("bias", {weights[0]}, ParameterRole::bias);
  if (!layer.bias) graph.fix_parameters().is_absent = true;
}

void build_dense(const Layer& layer, GraphBuilder& graph) {
  Node& node = graph.start(layer, Operation::dense);
  graph.set_output({layer.units});
  add_weights_and_biases(layer, graph, node, {layer.units, node.input.size()});
}

constexpr std::string_view kDense = R"(
static void dense(const float *x, float *y, const float *w, const float *b, long inputs, long units) {
  for (long unit = 0; unit < units; ++unit, w += inputs) {
    float sum = b[unit];
    for (long i = 0; i < inputs; ++i) sum += w[i] * x[i];
    y[unit] = sum;
  }
}
)";

void dense_to_c(const c99::NodeSite& at) {
  at.code.call(kDense, formatted("dense({}, {}, {});", at.affine(), at.node.input.size(), at.node.output.size()));
}

onnx::Rows dense_to_onnx(const onnx::NodeSite& at) {
  const int inputs = at.node.input.size();
  const int units = at.node.output.channels;
  const std::vector operands = {at.input({inputs}), at.parameters(at.node.weights, {units, inputs}),
                                at.parameters(at.node.biases, {units})};
  return {at.out.apply("Gemm", operands, {{"transB", 1}}), {units}};
}

Layer read_conv(Arguments& arguments) {
  const int channels = arguments.integer("channels");
  const int kernel = arguments.integer("kernel");
  const int stride = arguments.integer("stride", 1);
  return read_bias(layers::conv(channels, kernel, stride, arguments.integer("pad", 0)), arguments);
}

Layer read_conv1d(Arguments& arguments) {
  const Layer plain = read_conv(arguments);
  Layer layer = layers::conv1d(plain.units, plain.kernel, plain.stride, plain.pad, arguments.integer("dilation", 1));
  layer.bias = plain.bias;
  return layer;
}

std::string write_conv(const Layer& layer) {
  return formatted("{},{}{}{}{}{}", layer.units, layer.kernel, named_argument("stride", layer.stride, 1),
                   named_argument("pad", layer.pad, 0), named_argument("dilation", layer.dilation, 1),
                   write_bias(layer));
}

Shape filters_of(const Node& node) {
  return {node.output.channels, node.input.channels, node.window.height, node.window.width};
}

void build_conv(const Layer& layer, GraphBuilder& graph) {
  if (graph.has_signals()) fail("it is for images, but the model has layers for signals: use conv1d");
  Node& node = graph.start(layer, Operation::conv);
  graph.slide(layer.units, {layer.kernel, layer.kernel, layer.stride, layer.pad, layer.pad});
  add_weights_and_biases(layer, graph, node, filters_of(node));
}

void build_whiten(const Layer& layer, GraphBuilder& graph) {
  if (graph.has_signals()) fail("it is for images, but the model has layers for signals");
  if (!graph.is_first_layer()) fail("it is fitted to the rows, so it must be the first layer");
  const i64 patch = i64{graph.extent().channels} * layer.kernel * layer.kernel;
  if (!graph.is_flat() && patch > limits::kWhitenedValues)
    fail("a patch may have up to {} values, not {}", limits::kWhitenedValues, patch);
  Node& node = graph.start(layer, Operation::conv);
  graph.slide(static_cast<int>(2 * patch), {layer.kernel, layer.kernel});
  node.weights = graph.add_parameters("weight", filters_of(node), ParameterRole::weight);
  graph.fix_parameters();
  node.biases = graph.add_parameters("bias", {node.output.channels}, ParameterRole::bias);
}

void build_conv1d(const Layer& layer, GraphBuilder& graph) {
  Node& node = graph.start(layer, Operation::conv);
  graph.slide(layer.units,
              {.width = layer.kernel, .stride = layer.stride, .x_pad = layer.pad, .dilation = layer.dilation});
  add_weights_and_biases(layer, graph, node, {layer.units, node.input.channels, layer.kernel});
}

constexpr std::string_view kConv = R"(
static void conv(const float *x, float *y, const float *w, const float *b, long channels, long height, long width,
                 long filters, long kernel, long stride, long pad) {
  for (long filter = 0; filter < filters; ++filter, w += channels * kernel * kernel) {
    for (long top = -pad; top + kernel <= height + pad; top += stride) {
      for (long left = -pad; left + kernel <= width + pad; left += stride) {
        float sum = b[filter];
        for (long c = 0; c < channels; ++c) {
          for (long i = top < 0 ? -top : 0; i < kernel && top + i < height; ++i) {
            for (long j = left < 0 ? -left : 0; j < kernel && left + j < width; ++j) {
              sum += w[(c * kernel + i) * kernel + j] * x[(c * height + top + i) * width + left + j];
            }
          }
        }
        *y++ = sum;
      }
    }
  }
}
)";

void conv_to_c(const c99::NodeSite& at) {
  const Window& window = at.node.window;
  at.code.call(kConv, formatted("conv({}, {}, {}, {}, {}, {});", at.affine(), at.image(), at.node.output.channels,
                                window.width, window.stride, window.x_pad));
}

constexpr std::string_view kConv1d = R"(
static void conv1d(const float *x, float *y, const float *w, const float *b, long channels, long length, long filters,
                   long kernel, long stride, long pad, long dilation) {
  for (long filter = 0; filter < filters; ++filter, w += channels * kernel) {
    for (long left = -pad; left + (kernel - 1) * dilation < length + pad; left += stride) {
      float sum = b[filter];
      for (long j = 0, at = left; j < kernel && at < length; ++j, at += dilation) {
        for (long c = 0; at >= 0 && c < channels; ++c) sum += w[c * kernel + j] * x[c * length + at];
      }
      *y++ = sum;
    }
  }
}
)";

void conv1d_to_c(const c99::NodeSite& at) {
  const Node& node = at.node;
  at.code.call(kConv1d, formatted("conv1d({}, {}, {}, {}, {}, {}, {}, {});", at.affine(), node.input.channels,
                                  node.input.width, node.output.channels, node.window.width, node.window.stride,
                                  node.window.x_pad, node.window.dilation));
}

onnx::Rows conv_to_onnx(const onnx::NodeSite& at) {
  return at.slide("Conv", {at.parameters(at.node.weights, filters_of(at.node)),
                           at.parameters(at.node.biases, {at.node.output.channels})});
}

constexpr auto kLayers = std::to_array<LayerDefinition>({
    {.kind = LayerKind::dense,
     .name = "dense",
     .read = [](Arguments& arguments) { return read_bias(layers::dense(arguments.integer("outputs")), arguments); },
     .write = [](const Layer& layer) { return std::to_string(layer.units) + write_bias(layer); },
     .build = build_dense,
     .to_c = dense_to_c,
     .to_onnx = dense_to_onnx},
    {.kind = LayerKind::conv,
     .name = "conv",
     .read = read_conv,
     .write = write_conv,
     .build = build_conv,
     .to_c = conv_to_c,
     .to_onnx = conv_to_onnx},
    {.kind = LayerKind::whiten,
     .name = "whiten",
     .read = [](Arguments& arguments) { return layers::whiten(arguments.integer("kernel", 2)); },
     .write = [](const Layer& layer) { return std::to_string(layer.kernel); },
     .build = build_whiten,
     .to_c = conv_to_c,
     .to_onnx = conv_to_onnx},
    {.kind = LayerKind::conv1d,
     .name = "conv1d",
     .read = read_conv1d,
     .write = write_conv,
     .build = build_conv1d,
     .to_c = conv1d_to_c,
     .to_onnx = conv_to_onnx},
});

}  // namespace

std::span<const LayerDefinition> product_layers() { return kLayers; }

}  // namespace snapfit
