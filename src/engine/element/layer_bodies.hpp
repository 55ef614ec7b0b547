// The layers other than normalisation. Each body has `count()` elements, all independent.
#pragma once

#include "core/dropout.hpp"
#include "engine/element/node_view.hpp"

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

/// Calls `visit(tap, y, x)` for each input pixel under the window of the output at `place`.
template <class Visit>
SNAPFIT_SHARED void for_inputs_under(const Node& node, const Place& place, Visit visit) {
  const Window& window = node.window;
  for (int dy = 0; dy < window.height; ++dy) {
    const int y = place.y * window.stride - window.pad + dy;
    for (int dx = 0; dx < window.width; ++dx) {
      const int x = place.x * window.stride - window.pad + dx;
      if (y >= 0 && y < node.input.height && x >= 0 && x < node.input.width) visit(dy * window.width + dx, y, x);
    }
  }
}

/// Calls `visit(tap, y, x)` for each output pixel whose window covers the input at `place`.
template <class Visit>
SNAPFIT_SHARED void for_outputs_over(const Node& node, const Place& place, Visit visit) {
  const Window& window = node.window;
  const int padded_y = place.y + window.pad;
  const int padded_x = place.x + window.pad;
  for (int y = lesser(padded_y / window.stride, node.output.height - 1); y >= 0; --y) {
    const int dy = padded_y - y * window.stride;
    if (dy >= window.height) break;
    for (int x = lesser(padded_x / window.stride, node.output.width - 1); x >= 0; --x) {
      const int dx = padded_x - x * window.stride;
      if (dx >= window.width) break;
      visit(dy * window.width + dx, y, x);
    }
  }
}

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
        const int y = out_y * node.window.stride - node.window.pad + tap.y;
        if (y < 0 || y >= node.input.height) continue;
        for (int out_x = 0; out_x < node.output.width; ++out_x) {
          const int x = out_x * node.window.stride - node.window.pad + tap.x;
          if (x < 0 || x >= node.input.width) continue;
          sum += plane[y * node.input.width + x] * gradients[out_y * node.output.width + out_x];
        }
      }
    }
    parameter_gradients[node.weights + index] = sum;
  }
};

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

/// Runs once for each embedded column; the first also copies the plain features.
struct EmbedForward : NodeView {
  EmbeddedColumn column;
  int first_output;

  [[nodiscard]] i64 count() const { return rows; }
  SNAPFIT_SHARED void operator()(i64 row) const {
    const float* features = input + row * node.input.size();
    const int category = column.category(features[column.input]);
    for (int i = first_output; i < column.output + column.size; ++i) {
      const int inside = i - column.output;
      finish(row * node.output.size() + i,
             inside < 0 ? features[i] : parameters[column.weights + category * column.size + inside]);
    }
  }
};

/// An element is one position of the vector, in every category.
struct EmbedWeightGradient : NodeView {
  EmbeddedColumn column;

  [[nodiscard]] i64 count() const { return column.size; }
  SNAPFIT_SHARED void operator()(i64 inside) const {
    float* gradients = parameter_gradients + column.weights + inside;
    for (i64 category = 0; category < column.categories; ++category) gradients[category * column.size] = 0;
    for (i64 row = 0; row < rows; ++row) {
      const i64 category = column.category(input[row * node.input.size() + column.input]);
      gradients[category * column.size] += output_gradient[row * node.output.size() + column.output + inside];
    }
  }
};

/// Dropout, identity and add nodes. The mask of the other two keeps everything.
struct PointwiseForward : NodeView {
  DropoutMask mask;
  const float* skipped;

  [[nodiscard]] i64 count() const { return output_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    finish(index, input[index] * mask(static_cast<u32>(index)) + (skipped != nullptr ? skipped[index] : 0.F));
  }
};

struct PointwiseInputGradient : NodeView {
  DropoutMask mask;

  [[nodiscard]] i64 count() const { return input_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    input_gradient[index] = output_gradient[index] * mask(static_cast<u32>(index));
  }
};

struct ActivationGradient : NodeView {
  [[nodiscard]] i64 count() const { return output_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    output_gradient[index] *= activation_slope(node.activation, before_activation[index], output[index]);
  }
};

struct JoinSkip : NodeView {
  float* skipped_gradient;

  [[nodiscard]] i64 count() const { return output_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const { skipped_gradient[index] += output_gradient[index]; }
};

}  // namespace snapfit::element
