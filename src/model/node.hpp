// One operation of a graph, with its shapes and its place in the parameters. Kernels take it by value.
#pragma once

#include "core/activation.hpp"
#include "core/normalization.hpp"

namespace snapfit {

/// The shape of one row. Plain features are channels of one pixel, and a signal is an image of one line.
struct Extent {
  int channels = 1;
  int height = 1;
  int width = 1;

  [[nodiscard]] SNAPFIT_SHARED constexpr int pixels() const { return height * width; }
  [[nodiscard]] SNAPFIT_SHARED constexpr int size() const { return channels * height * width; }
};

/// A sliding window.
struct Window {
  int height = 1;
  int width = 1;
  int stride = 1;
  int x_pad = 0;
  int y_pad = 0;
  int dilation = 1;  ///< The distance between taps along a line. Only a convolution's can be above 1.

  /// The pixels from a line's first tap to its last.
  [[nodiscard]] SNAPFIT_SHARED constexpr int span() const { return (width - 1) * dilation + 1; }
};

/// What tuned engines plan around. Any further layer is `other`, and `Graph::layers` says which it is.
enum class Operation { dense, conv, maxpool, avgpool, batchnorm, layernorm, add, embed, dropout, identity, other };

/// Node i reads tensor i and writes tensor i + 1; tensor 0 is the batch.
///
/// Flattening is no node. A dense node's `input` keeps the image's extent, and so does every node
/// between a `flatten` and it, except one with parameters for each channel, whose `input` is then
/// flat. Flat order is always channel, height, width.
struct Node {
  Operation operation = Operation::identity;
  ActivationFunction activation;  ///< Applied to the operation's result.
  Extent input;
  Extent output;
  Window window;
  int index = 0;
  int skip = 0;     ///< The other tensor that `add` reads.
  float rate = 0;   ///< Of dropout.
  int weights = 0;  ///< Offsets into the parameters, which are in PyTorch's layout.
  int biases = 0;
  int statistics = 0;  ///< What no optimizer updates, such as running means and then running variances.
  /// False up to the first node with parameters: no one needs the gradient of its input.
  bool passes_gradient = false;
  /// As `ParameterTensor::is_fixed`.
  bool fixed_weights = false;
  bool fixed_biases = false;
  /// Of a normalisation.
  float epsilon = kNormEpsilon;
  float momentum = kNormMomentum;
};

/// One column of the `embed` node, which copies the inputs before the first such column unchanged.
struct EmbeddedColumn {
  int categories;
  int size;
  int input;    ///< The feature that holds the category's number.
  int output;   ///< The first feature of its vector.
  int weights;  ///< The offset of its categories x size table.

  /// Any value is safe: one out of range gives the nearest category.
  [[nodiscard]] SNAPFIT_SHARED int category(float feature) const {
    return feature > 0 ? static_cast<int>(lesser(feature, static_cast<float>(categories - 1))) : 0;
  }
};

}  // namespace snapfit
