// The layers with no operation of their own that this engine has taken over from their reference bodies.
//
// Such a layer reads and writes channels-last tensors. Its parameters lie in the graph's order from the plan's
// `weights`, with zeros after them up to a whole vector.
#include <algorithm>
#include <array>

#include "engine/cpu/field_layers.hpp"
#include "engine/cpu/operations.hpp"

namespace snapfit::cpu {

struct OtherLayers {
  /// `results = values`, times the channel's slope where the input is not positive.
  static void scale_by_slopes(const Operations& engine, const Node& node, const Operations::Rows& rows,
                              const float* values, float* results) {
    const LayerPlan& layer = engine.plan_.layer(node);
    const Block block = layer.input.block(rows.count);
    const float* slopes = engine.pass_.parameters + layer.weights;
    const float* inputs = engine.layers_[node.index].input;
    for (i64 line = 0, at = rows.input; line < block.rows; ++line, at += block.pitch) {
      for (i64 i = 0; i < block.width; ++i) {
        // An index in place of a branch, which would be mispredicted half the time.
        const std::array factors = {slopes[i], 1.F};
        results[at + i] = values[at + i] * factors[inputs[at + i] > 0 ? 1 : 0];
      }
    }
  }

  static void prelu(const Operations& engine, const Node& node, Mode /*mode*/) {
    const Operations::Tensors& tensors = engine.layers_[node.index];
    engine.stage(node);
    engine.for_rows(node, engine.kernels_.lanes, [&](const Operations::Rows& rows) {
      scale_by_slopes(engine, node, rows, tensors.input, tensors.before_activation);
      engine.finish(node, rows);
    });
  }

  static void prelu_parameter_gradients(const Operations& engine, const Node& node) {
    const LayerPlan& layer = engine.plan_.layer(node);
    const Operations::Tensors& tensors = engine.layers_[node.index];
    const Block block = layer.input.block(engine.rows_);
    const i64 lanes = engine.kernels_.lanes;
    float* sums = engine.pass_.gradients + layer.weights;
    // Threads share out the channels, so each sum has one order.
    engine.pass_.team.split(block.width / lanes, block.rows * block.width, [&](i64 first, i64 count) {
      for (i64 line = 0, at = 0; line < block.rows; ++line, at += block.pitch) {
        for (i64 i = first * lanes; i < (first + count) * lanes; ++i) {
          sums[i] += tensors.output_gradient[at + i] * lesser(tensors.input[at + i], 0.F);
        }
      }
    });
  }

  static void prelu_backward(const Operations& engine, const Node& node) {
    if (engine.pass_.gradients != nullptr) prelu_parameter_gradients(engine, node);
    if (!node.passes_gradient) return;
    const Operations::Tensors& tensors = engine.layers_[node.index];
    engine.for_rows(node, engine.kernels_.lanes, [&](const Operations::Rows& rows) {
      scale_by_slopes(engine, node, rows, tensors.output_gradient, tensors.input_gradient);
      engine.pass_back(node, rows);
    });
  }

  static void prelu_tangent(const Operations& engine, const Node& node, const Operations& point) {
    const Operations::Tensors& tensors = engine.layers_[node.index];
    engine.stage(node);
    scale_by_slopes(point, node, engine.rows_of(node, 0, engine.rows_), tensors.input, tensors.output);
  }
};

namespace {

struct TakenLayer {
  LayerKind kind;
  void (*forward)(const Operations& engine, const Node& node, Mode mode);
  void (*backward)(const Operations& engine, const Node& node);
  void (*tangent)(const Operations& engine, const Node& node, const Operations& point);
};

constexpr auto kTaken = std::to_array<TakenLayer>({
    {LayerKind::prelu, OtherLayers::prelu, OtherLayers::prelu_backward, OtherLayers::prelu_tangent},
    {LayerKind::fourier, FieldLayers::fourier, FieldLayers::fourier_backward, FieldLayers::fourier_tangent},
    {LayerKind::hashgrid, FieldLayers::grid, FieldLayers::grid_backward, FieldLayers::grid_tangent},
});

const TakenLayer& taken(const Graph& graph, const Node& node) {
  return *std::ranges::find(kTaken, graph.layers[node.index].kind, &TakenLayer::kind);
}

}  // namespace

bool takes_other_layer(LayerKind kind) { return std::ranges::count(kTaken, kind, &TakenLayer::kind) > 0; }

void Operations::other(const Node& node, Mode mode) { taken(plan_.graph(), node).forward(*this, node, mode); }
void Operations::other_backward(const Node& node) { taken(plan_.graph(), node).backward(*this, node); }
void Operations::other_tangent(const Node& node, const Operations& point) const {
  taken(plan_.graph(), node).tangent(*this, node, point);
}

}  // namespace snapfit::cpu
