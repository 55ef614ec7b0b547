// Pooling by the largest value or the mean.
#pragma once

#include "engine/element/layer_body.hpp"
#include "engine/element/windows.hpp"

namespace snapfit::element {

/// The index of the largest input under the window at `place`. Of equals the first wins, as in PyTorch.
SNAPFIT_SHARED i64 pool_winner(const NodeView& view, const Place& place) {
  i64 winner = -1;
  for_inputs_under(view.node, place, [&](int /*tap*/, int y, int x) {
    const i64 index = index_of({place.row, place.channel, y, x}, view.node.input);
    if (winner < 0 || view.input[index] > view.input[winner]) winner = index;
  });
  return winner;
}

struct PoolForward : NodeView {
  [[nodiscard]] i64 count() const { return output_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const Place place = place_of(index, node.output);
    if (node.operation == Operation::maxpool) return finish(index, input[pool_winner(*this, place)]);
    float sum = 0;
    for_inputs_under(node, place, [&](int /*tap*/, int y, int x) {
      sum += input[index_of({place.row, place.channel, y, x}, node.input)];
    });
    finish(index, sum / static_cast<float>(node.window.height * node.window.width));
  }
};

struct PoolInputGradient : NodeView {
  [[nodiscard]] i64 count() const { return input_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const Place place = place_of(index, node.input);
    float sum = 0;
    for_outputs_over(node, place, [&](int /*tap*/, int y, int x) {
      const Place pooled = {place.row, place.channel, y, x};
      const float gradient = output_gradient[index_of(pooled, node.output)];
      if (node.operation == Operation::avgpool) {
        sum += gradient / static_cast<float>(node.window.height * node.window.width);
      } else if (pool_winner(*this, pooled) == index) {
        sum += gradient;
      }
    });
    input_gradient[index] = sum;
  }
};

template <LayerKind kLayer>
struct Pool : LayerBody<kLayer> {
  static void forward(const NodePass& at, auto& runner) { runner.run(PoolForward{at.view}); }
  static void backward(const NodePass& at, auto& runner) {
    if (at.view.node.passes_gradient) runner.run(PoolInputGradient{at.view});
  }
};

using PoolingLayers = Definitions<Pool<LayerKind::maxpool>, Pool<LayerKind::avgpool>, Pool<LayerKind::globalavgpool>,
                                  Pool<LayerKind::maxpool1d>, Pool<LayerKind::avgpool1d>>;

#define SNAPFIT_POOLING_BODIES(X) X(PoolForward) X(PoolInputGradient)

}  // namespace snapfit::element
