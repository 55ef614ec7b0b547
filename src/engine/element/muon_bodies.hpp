// The parts of Muon's step for one matrix.
#pragma once

#include "core/muon.hpp"

namespace snapfit::element {

struct MuonDirection {
  UpdateRates rates;
  int values;
  const float* gradients;
  float gradient_scale;
  float* momenta;
  float* directions;

  [[nodiscard]] i64 count() const { return values; }
  SNAPFIT_SHARED void operator()(i64 index) const {
    directions[index] = muon::direction(rates, gradients[index] * gradient_scale, momenta[index]);
  }
};

struct Strided {
  float* data;
  i64 row_stride;
  i64 column_stride;

  [[nodiscard]] SNAPFIT_SHARED float& at(i64 row, i64 column) const {
    return data[row * row_stride + column * column_stride];
  }
  [[nodiscard]] Strided transposed() const { return {data, column_stride, row_stride}; }
};

/// result = factor * left * right + share * addend.
struct MuonProduct {
  i64 rows;
  i64 columns;
  i64 depth;
  Strided result;
  float factor;
  Strided left;
  Strided right;
  float share = 0;
  Strided addend{};

  [[nodiscard]] i64 count() const { return rows * columns; }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const i64 row = index / columns;
    const i64 column = index % columns;
    float sum = 0;
    for (i64 i = 0; i < depth; ++i) sum += left.at(row, i) * right.at(i, column);
    result.at(row, column) = factor * sum + (share != 0 ? share * addend.at(row, column) : 0.F);
  }
};

struct MuonScale {
  int values;
  float factor;
  float* directions;

  [[nodiscard]] i64 count() const { return values; }
  SNAPFIT_SHARED void operator()(i64 index) const { directions[index] *= factor; }
};

struct MuonStep {
  UpdateRates rates;
  muon::Factors factors;
  int values;
  const float* orthogonal;
  float* weights;
  float* averages;  ///< Null if there are none.

  [[nodiscard]] i64 count() const { return values; }
  SNAPFIT_SHARED void operator()(i64 index) const {
    weights[index] = muon::stepped(rates, factors, weights[index], orthogonal[index],
                                   averages != nullptr ? averages + index : nullptr);
  }
};

#define SNAPFIT_MUON_BODIES(X) X(MuonDirection) X(MuonProduct) X(MuonScale) X(MuonStep)

}  // namespace snapfit::element
