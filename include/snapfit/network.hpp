// A sequence of layers, built from values or from text. It has no shapes or weights yet.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "snapfit/kinds.hpp"

namespace snapfit {

/// The sizes of one row: {features}, {height, width} or {channels, height, width}. To a network with layers for
/// signals, two sizes are {channels, length}.
using Shape = std::vector<int>;

enum class LayerKind {
  dense,
  conv,
  maxpool,
  avgpool,
  globalavgpool,
  batchnorm,
  layernorm,
  residual,
  embed,
  activation,
  dropout,
  flatten,
  softmax,
  prelu,
  conv1d,
  maxpool1d,
  avgpool1d,
  fourier,
  hashgrid,
  whiten,
};

/// A learned vector of `size` numbers for each of a column's categories.
struct Embedding {
  int categories = 0;
  int size = 0;
  bool operator==(const Embedding&) const = default;
};

/// Grids of learned vectors over the unit cube. Level l has floor(base * growth^l) cells along each input.
struct HashGrid {
  int levels = 16;
  int features = 2;     ///< In each vector: 1, 2, 4 or 8.
  int entries = 32768;  ///< A power of two. A level with more corners than this shares vectors by a hash.
  int base = 16;
  double growth = 1.5;
  bool operator==(const HashGrid&) const = default;
};

struct BatchNorm {
  float momentum = 0.1F;  ///< A batch's share in the running statistics.
  float eps = 1e-5F;
  bool scale = true;  ///< Whether its weights learn. They start at 1.
  bool operator==(const BatchNorm&) const = default;
};

/// Make these with the functions in `snapfit::layers`.
struct Layer {
  LayerKind kind = LayerKind::flatten;
  int units = 0;  ///< A dense layer's outputs, a convolution's channels, or the frequencies of `fourier`.
  int kernel = 0;
  int stride = 0;
  int pad = 0;
  float rate = 0;  ///< The share of values that dropout zeroes.
  Activation activation = Activation::identity;
  std::vector<Embedding> embeddings{};
  std::vector<Layer> body{};  ///< A residual block's layers.
  float argument = 1;         ///< Of an activation that takes one, or the sigma of `fourier`.
  int dilation = 1;
  HashGrid grid{};
  bool bias = true;  ///< Whether a dense layer or a convolution has one.
  BatchNorm norm{};

  bool operator==(const Layer&) const = default;
};

/// Each means what its PyTorch namesake does, and throws InputError on an impossible argument.
namespace layers {

Layer dense(int outputs);
Layer conv(int channels, int kernel, int stride = 1, int pad = 0);
Layer maxpool(int kernel);
Layer maxpool(int kernel, int stride);
Layer avgpool(int kernel);
Layer avgpool(int kernel, int stride);
Layer globalavgpool();
/// These three make the network read its rows as signals, of channels x length.
Layer conv1d(int channels, int kernel, int stride = 1, int pad = 0, int dilation = 1);
Layer maxpool1d(int kernel);
Layer maxpool1d(int kernel, int stride);
Layer avgpool1d(int kernel);
Layer avgpool1d(int kernel, int stride);
/// Must come first. Gives sin(2 pi B x) and then cos(2 pi B x). B is drawn with the deviation `sigma`, and never
/// learns.
Layer fourier(int frequencies, float sigma = 1);
/// Must come first, on 1 to 4 inputs. Gives each level's vector, interpolated at the row's point.
Layer hashgrid(const HashGrid& grid);
/// Must come first. A convolution that decorrelates each patch of an image, and gives the results and their negatives.
/// Training fits it to the rows before the first step, and then only its bias learns.
Layer whiten(int kernel = 2);
/// `layer`, which must be a dense layer or a convolution, with no bias.
Layer without_bias(Layer layer);
Layer batchnorm();
Layer batchnorm(const BatchNorm& norm);
/// Normalises over everything in a row, with a weight and a bias for each value.
Layer layernorm();
/// Adds the block's input to its output.
Layer residual(std::vector<Layer> body);
/// Must come first. The last inputs are category numbers, and each is replaced by its vector.
Layer embed(std::vector<Embedding> embeddings);
/// `argument` is for the activations below that have one.
Layer activation(Activation kind, float argument);
Layer activation(Activation kind);
/// A leaky ReLU that learns a slope for each channel or plain feature.
Layer prelu();
Layer dropout(float rate);
Layer flatten();
/// Must come last. It is part of the cross-entropy loss, so leaving it out changes nothing.
Layer softmax();

inline Layer relu() { return activation(Activation::relu); }
inline Layer leaky_relu() { return activation(Activation::leaky_relu); }
inline Layer tanh() { return activation(Activation::tanh); }
inline Layer sigmoid() { return activation(Activation::sigmoid); }
inline Layer gelu() { return activation(Activation::gelu); }
inline Layer silu() { return activation(Activation::silu); }
/// sin(w z). The name leaves `sin` to <cmath> in programs that use this namespace.
inline Layer sine(float w = 1) { return activation(Activation::sin, w); }
inline Layer elu(float alpha = 1) { return activation(Activation::elu, alpha); }
inline Layer selu() { return activation(Activation::selu); }
inline Layer mish() { return activation(Activation::mish); }
inline Layer softplus(float beta = 1) { return activation(Activation::softplus, beta); }

}  // namespace layers

class Network {
 public:
  Network() = default;
  Network(std::initializer_list<Layer> layers) : layers_(layers) {}
  explicit Network(std::vector<Layer> layers) : layers_(std::move(layers)) {}

  /// Reads text such as "dense(128) relu dense(10)". An InputError gives a mistake's position.
  static Network parse(std::string_view text);

  /// The text that `parse` reads back as this network.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  [[nodiscard]] bool empty() const { return layers_.empty(); }

  bool operator==(const Network&) const = default;

 private:
  std::vector<Layer> layers_;
};

std::string to_text(const Layer& layer);

}  // namespace snapfit
