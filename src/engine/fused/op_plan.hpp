// One operation of a program, as planners and kernels see it. Every field takes four bytes.
#pragma once

#include "engine/fused/product_plan.hpp"
#include "model/node.hpp"

namespace snapfit::fused {

/// The values that one result of an operation depends on.
enum class Scope { element, row, batch };

/// Which of the encodings of a point an `Operation::other` is. Only the first operation can be one.
enum class Field { none, fourier, grid };

/// Operation i reads tensor i and writes tensor i + 1: chain(kind(input) + skipped tensor). Tensor 0 is the batch.
struct Op {
  /// Never `add` or `dropout`, which `skip` and `chain` stand for.
  Operation kind = Operation::identity;
  Extent input;
  Extent output;
  Window window;
  int skip = -1;  ///< The tensor that is added before the chain, if any.
  Chain chain;
  int weights = 0;  ///< Indices into the member's parameters.
  int biases = 0;
  int statistics = 0;
  int passes_gradient = 0;  ///< Whether an earlier operation learns.
  Field field = Field::none;

  [[nodiscard]] SNAPFIT_SHARED constexpr int inputs() const { return input.size(); }
  [[nodiscard]] SNAPFIT_SHARED constexpr int units() const { return output.size(); }
  [[nodiscard]] SNAPFIT_SHARED constexpr bool is_dense() const { return kind == Operation::dense; }
  [[nodiscard]] SNAPFIT_SHARED constexpr bool is_norm() const {
    return kind == Operation::layernorm || kind == Operation::batchnorm;
  }
  /// Whether it has windows or channels, where other operations see a row as a plain list.
  [[nodiscard]] SNAPFIT_SHARED constexpr bool needs_maps() const {
    return kind == Operation::conv || kind == Operation::maxpool || kind == Operation::avgpool ||
           (kind == Operation::batchnorm && input.pixels() > 1);
  }
  /// Whether anything needs the gradient of its results.
  [[nodiscard]] SNAPFIT_SHARED constexpr bool has_deltas() const {
    return passes_gradient != 0 || is_dense() || is_norm() || kind == Operation::conv || kind == Operation::embed ||
           field == Field::grid;
  }
  [[nodiscard]] SNAPFIT_SHARED constexpr Scope scope() const {
    return kind == Operation::identity ? Scope::element : kind == Operation::batchnorm ? Scope::batch : Scope::row;
  }
};

}  // namespace snapfit::fused
