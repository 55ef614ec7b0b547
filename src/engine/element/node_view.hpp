// What a body sees of a node. Tensors are fp32, row after row, in channel, height, width order.
#pragma once

#include "core/activation.hpp"
#include "model/node.hpp"

namespace snapfit::element {

struct NodeView {
  Node node;
  int rows;
  float* parameters;
  float* parameter_gradients;
  const float* input;
  float* before_activation;
  float* output;
  float* input_gradient;
  float* output_gradient;

  [[nodiscard]] SNAPFIT_SHARED i64 input_count() const { return i64{rows} * node.input.size(); }
  [[nodiscard]] SNAPFIT_SHARED i64 output_count() const { return i64{rows} * node.output.size(); }

  SNAPFIT_SHARED void finish(i64 index, float value) const {
    before_activation[index] = value;
    output[index] = activate(node.activation, value);
  }
};

/// An element's place in a tensor.
struct Place {
  i64 row;
  int channel;
  int y;
  int x;
};

SNAPFIT_SHARED Place place_of(i64 index, const Extent& extent) {
  const int inside = static_cast<int>(index % extent.size());
  return {index / extent.size(), inside / extent.pixels(), inside % extent.pixels() / extent.width,
          inside % extent.width};
}

SNAPFIT_SHARED i64 index_of(const Place& place, const Extent& extent) {
  return ((place.row * extent.channels + place.channel) * extent.height + place.y) * extent.width + place.x;
}

}  // namespace snapfit::element
