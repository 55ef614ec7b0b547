// A vector of floats that the formulas of src/core accept in place of one float.
//
// Everything in this folder lives in a namespace named after the instruction set, and calls only
// functions that are always inlined, so no two sets ever define the same symbol.
#pragma once

#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "engine/cpu/kernels.hpp"

#define SNAPFIT_UNROLL _Pragma("GCC unroll 16")

namespace snapfit::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using WordTag = hn::RebindToUnsigned<FloatTag>;
inline constexpr i64 kLanes = hn::MaxLanes(FloatTag());

struct Floats {
  hn::Vec<FloatTag> raw;

  Floats() = default;
  SNAPFIT_SHARED Floats(hn::Vec<FloatTag> value) : raw(value) {}  // NOLINT(google-explicit-constructor)
  SNAPFIT_SHARED explicit Floats(float value) : raw(hn::Set(FloatTag(), value)) {}
};

using Mask = hn::Mask<FloatTag>;

SNAPFIT_SHARED Floats load(const float* from) { return hn::Load(FloatTag(), from); }
SNAPFIT_SHARED void store(Floats value, float* to) { hn::Store(value.raw, FloatTag(), to); }
SNAPFIT_SHARED Floats zeros() { return hn::Zero(FloatTag()); }

SNAPFIT_SHARED Floats operator+(Floats a, Floats b) { return hn::Add(a.raw, b.raw); }
SNAPFIT_SHARED Floats operator-(Floats a, Floats b) { return hn::Sub(a.raw, b.raw); }
SNAPFIT_SHARED Floats operator*(Floats a, Floats b) { return hn::Mul(a.raw, b.raw); }
SNAPFIT_SHARED Floats operator/(Floats a, Floats b) { return hn::Div(a.raw, b.raw); }
SNAPFIT_SHARED Mask operator<(Floats a, Floats b) { return hn::Lt(a.raw, b.raw); }
SNAPFIT_SHARED Floats choose(Mask condition, Floats yes, Floats no) {
  return hn::IfThenElse(condition, yes.raw, no.raw);
}
SNAPFIT_SHARED Floats multiply_add(Floats a, Floats b, Floats c) { return hn::MulAdd(a.raw, b.raw, c.raw); }
SNAPFIT_SHARED float sum_of_lanes(Floats x) { return hn::GetLane(hn::SumOfLanes(FloatTag(), x.raw)); }
SNAPFIT_SHARED void add_to(float* place, Floats value) { store(load(place) + value, place); }

SNAPFIT_SHARED Floats sqrt_of(Floats x) { return hn::Sqrt(x.raw); }

/// The constant term comes first.
template <class... Rest>
SNAPFIT_SHARED Floats polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Floats(first);
  } else {
    return multiply_add(polynomial(x, rest...), x, Floats(first));
  }
}

/// Highway's is wrong far beyond overflow, and turns NaN into a number, which would hide a diverged network.
SNAPFIT_SHARED Floats exp_of(Floats x) {
  const Floats overflowing(89.F);
  return choose(hn::IsNaN(x.raw), x, hn::Exp(FloatTag(), hn::Min(x.raw, overflowing.raw)));
}

/// For x of at least 0.
SNAPFIT_SHARED Floats log1p_of(Floats x) { return hn::Log1p(FloatTag(), x.raw); }

/// Highway's sine runs away for huge angles. Beyond this one, floats are too far apart to have a phase.
SNAPFIT_SHARED Floats bounded_angle(Floats x) {
  const Floats most(0x1p22F);
  return choose(most < Floats(hn::Abs(x.raw)), x * zeros(), x);
}
SNAPFIT_SHARED Floats sin_of(Floats x) { return hn::Sin(FloatTag(), bounded_angle(x).raw); }
SNAPFIT_SHARED Floats cos_of(Floats x) { return hn::Cos(FloatTag(), bounded_angle(x).raw); }

/// A minimax ratio of polynomials, with a relative error of 2e-8 before rounding. It takes a third
/// of the instructions of Highway's, which matters beside a narrow layer's few products.
SNAPFIT_SHARED Floats tanh_of(Floats x) {
  const Floats square = x * x;
  const Floats above = polynomial(square, 1.F, 0.13403215F, 3.52193855e-3F, 2.10437588e-5F, 1.39620781e-8F);
  const Floats below = polynomial(square, 1.F, 0.467365396F, 2.59772248e-2F, 3.32875667e-4F, 8.02389305e-7F);
  return choose(Floats(60.F) < square, hn::CopySign(Floats(1.F).raw, x.raw), x * above / below);
}

/// exp(-x^2), but never below 1e-35. That range needs none of `exp_of`'s guards. NaN may become a number.
SNAPFIT_SHARED Floats bell_of(Floats x) {
  const Floats square = hn::Min((x * x).raw, Floats(80.F).raw);
  const auto halvings = hn::NearestInt((square * Floats(std::numbers::log2e_v<float>)).raw);
  const Floats rest =
      multiply_add(hn::ConvertTo(FloatTag(), halvings), Floats(std::numbers::ln2_v<float>), zeros() - square);
  const Floats series = polynomial(rest, 1.F, 1.F, 1.F / 2, 1.F / 6, 1.F / 24, 1.F / 120, 1.F / 720, 1.F / 5040);
  const hn::RebindToSigned<FloatTag> integers;
  return hn::BitCast(FloatTag(), hn::Sub(hn::BitCast(integers, series.raw), hn::ShiftLeft<23>(halvings)));
}

/// Formula 7.1.26 of Abramowitz and Stegun, within 1.5e-7 before rounding.
SNAPFIT_SHARED Floats erf_of(Floats x) {
  const Floats t = Floats(1.F) / multiply_add(Floats(0.3275911F), hn::Abs(x.raw), Floats(1.F));
  const Floats series = polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  return hn::CopySign((Floats(1.F) - t * series * bell_of(x)).raw, x.raw);
}

/// As many 32-bit words, for `scramble`.
struct Words {
  hn::Vec<WordTag> raw;

  SNAPFIT_SHARED Words(hn::Vec<WordTag> value) : raw(value) {}  // NOLINT(google-explicit-constructor)
  SNAPFIT_SHARED explicit Words(u32 value) : raw(hn::Set(WordTag(), value)) {}
};

SNAPFIT_SHARED Words operator+(Words a, Words b) { return hn::Add(a.raw, b.raw); }
SNAPFIT_SHARED Words operator*(Words a, Words b) { return hn::Mul(a.raw, b.raw); }
SNAPFIT_SHARED Words operator^(Words a, Words b) { return hn::Xor(a.raw, b.raw); }
SNAPFIT_SHARED Words operator>>(Words a, int bits) { return hn::ShiftRightSame(a.raw, bits); }
SNAPFIT_SHARED Mask operator<(Words a, Words b) { return hn::RebindMask(FloatTag(), hn::Lt(a.raw, b.raw)); }

/// Calls `visit(offset, column)` for each vector of a block.
template <class Visit>
SNAPFIT_SHARED void for_vectors(Block block, Visit visit) {
  for (i64 row = 0; row < block.rows; ++row) {
    for (i64 column = 0; column < block.width; column += kLanes) visit(row * block.pitch + column, column);
  }
}

/// Adds `term(row, column)` over the rows to `sums[column]`.
template <class Term>
SNAPFIT_SHARED void add_over_rows(Block block, float* sums, Term term) {
  // Short runs of rows stay in cache from one column to the next, and keep rounding errors small.
  constexpr i64 kRun = 32;
  for (i64 first = 0; first < block.rows; first += kRun) {
    const i64 end = lesser(first + kRun, block.rows);
    for (i64 column = 0; column < block.width; column += kLanes) {
      Floats even = zeros();
      Floats odd = zeros();
      i64 row = first;
      for (; row + 1 < end; row += 2) {
        even = even + term(row, column);
        odd = odd + term(row + 1, column);
      }
      if (row < end) even = even + term(row, column);
      add_to(sums + column, even + odd);
    }
  }
}

}  // namespace snapfit::cpu::HWY_NAMESPACE
