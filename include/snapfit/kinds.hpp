// The choices that host and device code share. Kernels include this file, so it includes nothing.
#pragma once

namespace snapfit {

enum class Activation { identity, relu, leaky_relu, tanh, sigmoid, gelu, silu, sin, elu, selu, mish, softplus };
enum class Loss {
  cross_entropy,
  binary_cross_entropy,
  mse,
  mae,
  huber,
  quantile,
  poisson,
  gaussian,
  tweedie,
  relative_mse
};
enum class Task { classification, multilabel, regression };
enum class Optimizer { sgd, adam, adamw, muon };
enum class Schedule { constant, cosine, linear };
enum class Init { he, xavier, torch, identity };
enum class Device { automatic, cpu, cuda };
enum class ElementType { u8, f32, f64 };
enum class ScalarType { u8, i32, i64, f32, f64 };

/// The type of a product's operands. Sums and weights are always fp32.
enum class Precision { automatic, fp32, tf32, bf16, fp16 };

/// The views of an image whose outputs a model averages, beside the image itself: its mirror image, two diagonal shifts
/// of a pixel, or all five.
enum class Tta { none, flip, shift, both };

/// Random changes to each training image.
struct Augment {
  bool flip = false;       ///< Mirror half of the images from left to right.
  int shift = 0;           ///< Move each image by up to this many pixels, filling with zeros.
  bool reflect = false;    ///< Fill with the image's mirror image about its edge instead.
  bool alternate = false;  ///< With `flip`: an image is mirrored in every other epoch, and not at random.
};

}  // namespace snapfit
