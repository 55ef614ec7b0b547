// Pooling by the largest value or the mean.
#include <array>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "model/layer_definition.hpp"

namespace snapfit {
namespace {

Layer pool(LayerKind kind, int kernel, int stride) {
  return {.kind = kind,
          .kernel = checked_argument(kernel, "the kernel size", 1, limits::kKernelSide),
          .stride = checked_argument(stride, "the stride", 1, limits::kKernelSide)};
}

template <LayerKind kKind>
Layer read_pool(Arguments& arguments) {
  const int kernel = arguments.integer("kernel");
  return pool(kKind, kernel, arguments.integer("stride", kernel));
}

std::string write_pool(const Layer& layer) {
  return std::to_string(layer.kernel) + named_argument("stride", layer.stride, layer.kernel);
}

template <Operation kOperation>
void build_pool(const Layer& layer, GraphBuilder& graph) {
  if (graph.has_signals())
    fail("it is for images, but the model has layers for signals: use {}1d", definition_of(layer.kind).name);
  const Extent input = graph.start(layer, kOperation).input;
  graph.slide(input.channels, {layer.kernel, layer.kernel, layer.stride});
}

template <Operation kOperation>
void build_pool1d(const Layer& layer, GraphBuilder& graph) {
  const Extent input = graph.start(layer, kOperation).input;
  graph.slide(input.channels, {1, layer.kernel, layer.stride});
}

void build_global_pool(const Layer& layer, GraphBuilder& graph) {
  const Extent input = graph.start(layer, Operation::avgpool).input;
  graph.slide(input.channels, {input.height, input.width});
}

constexpr std::string_view kPool = R"(
static void pool(const float *x, float *y, int average, long channels, long height, long width, long rows,
                 long columns, long stride) {
  for (long c = 0; c < channels; ++c, x += height * width) {
    for (long top = 0; top + rows <= height; top += stride) {
      for (long left = 0; left + columns <= width; left += stride) {
        float sum = 0, most = x[top * width + left];
        for (long i = top; i < top + rows; ++i) {
          for (long j = left; j < left + columns; ++j) {
            sum += x[i * width + j];
            if (x[i * width + j] > most) most = x[i * width + j];
          }
        }
        *y++ = average ? sum / (float)(rows * columns) : most;
      }
    }
  }
}
)";

void pool_to_c(const c99::NodeSite& at) {
  const Window& window = at.node.window;
  at.code.call(kPool,
               formatted("pool({}, {}, {:d}, {}, {}, {}, {});", at.x, at.y, at.node.operation == Operation::avgpool,
                         at.image(), window.height, window.width, window.stride));
}

onnx::Rows pool_to_onnx(const onnx::NodeSite& at) {
  return at.slide(at.node.operation == Operation::avgpool ? "AveragePool" : "MaxPool");
}

constexpr auto kLayers = std::to_array<LayerDefinition>({
    {.kind = LayerKind::maxpool,
     .name = "maxpool",
     .read = read_pool<LayerKind::maxpool>,
     .write = write_pool,
     .build = build_pool<Operation::maxpool>,
     .to_c = pool_to_c,
     .to_onnx = pool_to_onnx},
    {.kind = LayerKind::avgpool,
     .name = "avgpool",
     .read = read_pool<LayerKind::avgpool>,
     .write = write_pool,
     .build = build_pool<Operation::avgpool>,
     .to_c = pool_to_c,
     .to_onnx = pool_to_onnx},
    {.kind = LayerKind::maxpool1d,
     .name = "maxpool1d",
     .read = read_pool<LayerKind::maxpool1d>,
     .write = write_pool,
     .build = build_pool1d<Operation::maxpool>,
     .to_c = pool_to_c,
     .to_onnx = pool_to_onnx},
    {.kind = LayerKind::avgpool1d,
     .name = "avgpool1d",
     .read = read_pool<LayerKind::avgpool1d>,
     .write = write_pool,
     .build = build_pool1d<Operation::avgpool>,
     .to_c = pool_to_c,
     .to_onnx = pool_to_onnx},
    {.kind = LayerKind::globalavgpool,
     .name = "globalavgpool",
     .build = build_global_pool,
     .to_c = pool_to_c,
     .to_onnx = pool_to_onnx},
});

}  // namespace

Layer layers::maxpool(int kernel) { return maxpool(kernel, kernel); }
Layer layers::maxpool(int kernel, int stride) { return pool(LayerKind::maxpool, kernel, stride); }
Layer layers::avgpool(int kernel) { return avgpool(kernel, kernel); }
Layer layers::avgpool(int kernel, int stride) { return pool(LayerKind::avgpool, kernel, stride); }
Layer layers::maxpool1d(int kernel) { return maxpool1d(kernel, kernel); }
Layer layers::maxpool1d(int kernel, int stride) { return pool(LayerKind::maxpool1d, kernel, stride); }
Layer layers::avgpool1d(int kernel) { return avgpool1d(kernel, kernel); }
Layer layers::avgpool1d(int kernel, int stride) { return pool(LayerKind::avgpool1d, kernel, stride); }
Layer layers::globalavgpool() { return {.kind = LayerKind::globalavgpool}; }

std::span<const LayerDefinition> pooling_layers() { return kLayers; }

}  // namespace snapfit
