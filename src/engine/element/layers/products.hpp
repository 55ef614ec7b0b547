// Dense layers and convolutions.
#pragma once

#include "engine/element/layer_body.hpp"
#include "engine/element/windows.hpp"

namespace snapfit::element {

struct DenseForward : NodeView {
  [[nodiscard]] i64 count() const { return output_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const i64 inputs = node.input.size();
    const i64 row = index / node.output.channels;
    const i64 unit = index % node.output.channels;
    float sum = parameters[node.biases + unit];
    for (i64 i = 0; i < inputs; ++i) sum += parameters[node.weights + unit * inputs + i] * input[row * inputs + i];
    finish(index, sum);
  }
};

struct DenseInputGradient : NodeView {
  [[nodiscard]] i64 count() const { return input_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const i64 inputs = node.input.size();
    const i64 units = node.output.channels;
    const float* weights = parameters + node.weights + index % inputs;
    const float* gradients = output_gradient + index / inputs * units;
    float sum = 0;
    for (i64 unit = 0; unit < units; ++unit) sum += weights[unit * inputs] * gradients[unit];
    input_gradient[index] = sum;
  }
};

struct DenseWeightGradient : NodeView {
  [[nodiscard]] i64 count() const { return i64{node.output.channels} * node.input.size(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const i64 inputs = node.input.size();
    const i64 units = node.output.channels;
    const float* values = input + index % inputs;
    const float* gradients = output_gradient + index / inputs;
    float sum = 0;
    for (i64 row = 0; row < rows; ++row) sum += gradients[row * units] * values[row * inputs];
    parameter_gradients[node.weights + index] = sum;
  }
};

/// For dense layers and convolutions.
struct BiasGradient : NodeView {
  [[nodiscard]] i64 count() const { return node.output.channels; }
  SNAPFIT_SHARED void operator()(i64 channel) const {
    float sum = 0;
    for (i64 row = 0; row < rows; ++row) {
      const float* plane = output_gradient + index_of({row, static_cast<int>(channel), 0, 0}, node.output);
      for (int pixel = 0; pixel < node.output.pixels(); ++pixel) sum += plane[pixel];
    }
    parameter_gradients[node.biases + channel] = sum;
  }
};

SNAPFIT_SHARED Extent filter_extent(const Node& node) {
  return {node.input.channels, node.window.height, node.window.width};
}

struct ConvForward : NodeView {
  [[nodiscard]] i64 count() const { return output_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const Place place = place_of(index, node.output);
    float sum = parameters[node.biases + place.channel];
    for (int channel = 0; channel < node.input.channels; ++channel) {
      const float* taps = parameters + node.weights + index_of({place.channel, channel, 0, 0}, filter_extent(node));
      const float* plane = input + index_of({place.row, channel, 0, 0}, node.input);
      for_inputs_under(node, place, [&](int tap, int y, int x) { sum += taps[tap] * plane[y * node.input.width + x]; });
    }
    finish(index, sum);
  }
};

struct ConvInputGradient : NodeView {
  [[nodiscard]] i64 count() const { return input_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const Place place = place_of(index, node.input);
    float sum = 0;
    for_outputs_over(node, place, [&](int tap, int y, int x) {
      for (int filter = 0; filter < node.output.channels; ++filter) {
        sum += parameters[node.weights + index_of({filter, place.channel, 0, 0}, filter_extent(node)) + tap] *
               output_gradient[index_of({place.row, filter, y, x}, node.output)];
      }
    });
    input_gradient[index] = sum;
  }
};

struct ConvWeightGradient : NodeView {
  [[nodiscard]] i64 count() const { return i64{node.output.channels} * filter_extent(node).size(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const Place tap = place_of(index, filter_extent(node));
    float sum = 0;
    for (i64 row = 0; row < rows; ++row) {
      const float* plane = input + index_of({row, tap.channel, 0, 0}, node.input);
      const float* gradients = output_gradient + index_of({row, static_cast<int>(tap.row), 0, 0}, node.output);
      for (int out_y = 0; out_y < node.output.height; ++out_y) {
        const int y = out_y * node.window.stride - node.window.y_pad + tap.y;
        if (y < 0 || y >= node.input.height) continue;
        for (int out_x = 0; out_x < node.output.width; ++out_x) {
          const int x = out_x * node.window.stride - node.window.x_pad + tap.x * node.window.dilation;
          if (x < 0 || x >= node.input.width) continue;
          sum += plane[y * node.input.width + x] * gradients[out_y * node.output.width + out_x];
        }
      }
    }
    parameter_gradients[node.weights + index] = sum;
  }
};

template <LayerKind kLayer, class Forward, class WeightGradient, class InputGradient>
struct Product : LayerBody<kLayer> {
  static void forward(const NodePass& at, auto& runner) { runner.run(Forward{at.view}); }
  static void backward(const NodePass& at, auto& runner) {
    runner.run(WeightGradient{at.view});
    runner.run(BiasGradient{at.view});
    if (at.view.node.passes_gradient) runner.run(InputGradient{at.view});
  }
};

using ProductLayers = Definitions<Product<LayerKind::dense, DenseForward, DenseWeightGradient, DenseInputGradient>,
                                  Product<LayerKind::conv, ConvForward, ConvWeightGradient, ConvInputGradient>,
                                  Product<LayerKind::whiten, ConvForward, ConvWeightGradient, ConvInputGradient>,
                                  Product<LayerKind::conv1d, ConvForward, ConvWeightGradient, ConvInputGradient>>;

#define SNAPFIT_PRODUCT_BODIES(X) \
  X(DenseForward)                 \
  X(DenseInputGradient) X(DenseWeightGradient) X(BiasGradient) X(ConvForward) X(ConvInputGradient) X(ConvWeightGradient)

}  // namespace snapfit::element
