// Normalising columns, for batch normalisation, and rows, for layer normalisation.
#pragma once

#include "core/normalization.hpp"
#include "engine/cpu/simd/vector.hpp"

namespace snapfit::cpu::HWY_NAMESPACE {

inline void add_centered_products(const Block& block, const float* values, const float* means, const float* factors,
                                  bool center_both, float* sums) {
  add_over_rows(block, sums, [=](i64 row, i64 column) {
    const i64 at = row * block.pitch + column;
    const Floats mean = load(means + column);
    return (load(values + at) - mean) * (load(factors + at) - (center_both ? mean : zeros()));
  });
}

SNAPFIT_SHARED Floats normalized(const ColumnNorm& norm, const float* input, i64 column) {
  return (load(input) - load(norm.means + column)) * load(norm.inverses + column);
}

inline void normalize_columns(const Block& block, const ColumnNorm& norm, const float* inputs, float* outputs) {
  for_vectors(block, [=](i64 at, i64 column) {
    const Floats value = normalized(norm, inputs + at, column);
    store(multiply_add(value, load(norm.scales + column), load(norm.biases + column)), outputs + at);
  });
}

inline void normalize_columns_backward(const Block& block, const ColumnNorm& norm, const float* mean_gradients,
                                       const float* mean_products, const float* inputs, const float* output_gradients,
                                       float* gradients) {
  for_vectors(block, [=](i64 at, i64 column) {
    store(normalization_gradient(load(output_gradients + at) * load(norm.scales + column),
                                 normalized(norm, inputs + at, column), load(mean_gradients + column),
                                 load(mean_products + column), load(norm.inverses + column)),
          gradients + at);
  });
}

/// Zero in the columns that are only padding.
SNAPFIT_SHARED Floats masked(const RowNorm& norm, i64 column, Floats value) {
  return choose(zeros() < load(norm.mask + column), value, zeros());
}

template <class Term>
SNAPFIT_SHARED float row_mean(const RowNorm& norm, i64 width, Term term) {
  Floats sum = zeros();
  for (i64 column = 0; column < width; column += kLanes) sum = sum + masked(norm, column, term(column));
  return sum_of_lanes(sum) / norm.count;
}

SNAPFIT_SHARED Floats normalized(const RowNorm& norm, const float* input, i64 row) {
  return (load(input) - Floats(norm.means[row])) * Floats(norm.inverses[row]);
}

inline void normalize_rows(const Block& block, const RowNorm& norm, const float* inputs, float* outputs) {
  for (i64 row = 0; row < block.rows; ++row, inputs += block.pitch, outputs += block.pitch) {
    const float mean = row_mean(norm, block.width, [=](i64 column) { return load(inputs + column); });
    const float variance = row_mean(norm, block.width, [=](i64 column) {
      const Floats centered = load(inputs + column) - Floats(mean);
      return centered * centered;
    });
    norm.means[row] = mean;
    norm.inverses[row] = inverse_deviation(variance);
    for (i64 column = 0; column < block.width; column += kLanes) {
      const Floats value = normalized(norm, inputs + column, row);
      store(multiply_add(value, load(norm.scales + column), load(norm.biases + column)), outputs + column);
    }
  }
}

inline void normalize_rows_backward(const Block& block, const RowNorm& norm, const float* inputs,
                                    const float* output_gradients, float* gradients) {
  for (i64 row = 0; row < block.rows; ++row) {
    const i64 start = row * block.pitch;
    const auto value = [&](i64 column) { return normalized(norm, inputs + start + column, row); };
    const auto gradient = [&](i64 column) {
      return load(output_gradients + start + column) * load(norm.scales + column);
    };
    const Floats mean_gradient(row_mean(norm, block.width, gradient));
    const Floats mean_product(
        row_mean(norm, block.width, [&](i64 column) { return gradient(column) * value(column); }));
    for (i64 column = 0; column < block.width; column += kLanes) {
      const Floats result = normalization_gradient(gradient(column), value(column), mean_gradient, mean_product,
                                                   Floats(norm.inverses[row]));
      store(masked(norm, column, result), gradients + start + column);
    }
  }
}

inline void add_row_scale_gradients(const Block& block, const RowNorm& norm, const float* inputs,
                                    const float* output_gradients, float* sums) {
  add_over_rows(block, sums, [=](i64 row, i64 column) {
    const i64 at = row * block.pitch + column;
    return load(output_gradients + at) * normalized(norm, inputs + at, row);
  });
}

}  // namespace snapfit::cpu::HWY_NAMESPACE
