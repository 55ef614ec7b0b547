// Routines that take each value by itself: activations, dropout, sums and the optimizer.
#pragma once

#include "core/activation.hpp"
#include "core/pixels.hpp"
#include "engine/cpu/simd/vector.hpp"

namespace snapfit::cpu::HWY_NAMESPACE {

// Each activation has its own copy of these loops, with no choice left inside.

inline void activate_block(ActivationFunction function, const Block& block, const float* inputs, float* outputs) {
  const float argument = function.argument;
  activations::All::with(function.kind, [&](auto definition) SNAPFIT_INLINE_LAMBDA {
    for_vectors(block, [=](i64 at, i64) SNAPFIT_INLINE_LAMBDA {
      store(definition.value(load(inputs + at), argument), outputs + at);
    });
  });
}

template <class Definition>
SNAPFIT_SHARED Floats vector_slope(Definition definition, Floats z, Floats y, float argument) {
  return definition.slope(z, y, argument);
}

/// The density is the bell that `erf_of` has just worked out, and the compiler does so once.
SNAPFIT_SHARED Floats vector_slope(activations::Gelu /*definition*/, Floats z, Floats /*y*/, float /*argument*/) {
  return normal_cdf(z) + z * Floats(0.39894228F) * bell_of(z * Floats(0.70710678F));
}

inline void scale_by_slope(ActivationFunction function, const Block& block, const float* inputs, const float* outputs,
                           float* gradients) {
  const float argument = function.argument;
  activations::All::with(function.kind, [&](auto definition) SNAPFIT_INLINE_LAMBDA {
    for_vectors(block, [=](i64 at, i64) SNAPFIT_INLINE_LAMBDA {
      store(load(gradients + at) * vector_slope(definition, load(inputs + at), load(outputs + at), argument),
            gradients + at);
    });
  });
}

inline void scale_pixels(const u8* pixels, i64 count, float* values) {
  const hn::Rebind<u8, FloatTag> bytes;
  const hn::RebindToSigned<FloatTag> integers;
  i64 i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Floats whole = hn::ConvertTo(FloatTag(), hn::PromoteTo(integers, hn::LoadU(bytes, pixels + i)));
    store(whole * Floats(kPixelScale), values + i);
  }
  for (; i < count; ++i) values[i] = feature_value(pixels[i]);
}

inline void drop(const DropoutMask& mask, const Block& block, u32 first_row, u32 pixels, u32 channels,
                 const float* inputs, float* outputs) {
  const auto [key0, key1, threshold, scale] = mask;
  const auto [rows, width, pitch] = block;
  const Words lanes = Words(hn::Iota(WordTag(), 0)) * Words(pixels);
  const Words stride(static_cast<u32>(kLanes) * pixels);
  u32 row_start = first_row * pixels * channels;
  u32 pixel = 0;
  for (i64 start = 0; start < rows * pitch; start += pitch) {
    Words index = lanes + Words(row_start + pixel);
    for (i64 at = start; at < start + width; at += kLanes, index = index + stride) {
      const Floats factor = choose(scramble(index, key0, key1) < Words(threshold), zeros(), Floats(scale));
      store(load(inputs + at) * factor, outputs + at);
    }
    if (++pixel == pixels) {
      pixel = 0;
      row_start += pixels * channels;
    }
  }
}

inline void add(const Block& block, const float* first, const float* second, float* sums) {
  for_vectors(block, [=](i64 at, i64) { store(load(first + at) + load(second + at), sums + at); });
}

inline void scale(const Block& block, const float* factors, float* values) {
  for_vectors(block, [=](i64 at, i64) { store(load(values + at) * load(factors + at), values + at); });
}

inline void add_column_sums(const Block& block, const float* values, float* sums) {
  add_over_rows(block, sums, [=](i64 row, i64 column) { return load(values + row * block.pitch + column); });
}

/// Calls `loop(apply)`, where `apply(offset, gradient)` updates one vector of parameters.
template <class Loop>
SNAPFIT_SHARED void with_optimizer(Update update, Loop loop) {
  const auto run = [&](UpdateRule known) SNAPFIT_INLINE_LAMBDA {
    loop([&](i64 at, Floats gradient) SNAPFIT_INLINE_LAMBDA {
      Floats values[kMaxSlots];
      SNAPFIT_UNROLL
      for (int slot = 0; slot < kMaxSlots; ++slot)
        values[slot] = slot < known.slots() ? load(update.slots[slot] + at) : zeros();
      update_weight(known, update.rates, gradient, values);
      SNAPFIT_UNROLL
      for (int slot = 0; slot < kMaxSlots; ++slot) {
        if (slot < known.slots()) store(values[slot], update.slots[slot] + at);
      }
    });
  };
  rules::All::with(update.rule.kind, [&](auto rule) SNAPFIT_INLINE_LAMBDA {
    const int thresholds = update.rule.thresholds;
    return update.rule.averages != 0 ? run({rule.kKind, 1, thresholds}) : run({rule.kKind, 0, thresholds});
  });
}

inline float sum_and_square(i64 count, float* gradients, int parts, i64 part_pitch) {
  Floats squares = zeros();
  for (i64 i = 0; i < count; i += kLanes) {
    Floats gradient = load(gradients + i);
    for (int part = 1; part < parts; ++part) gradient = gradient + load(gradients + part * part_pitch + i);
    if (parts > 1) store(gradient, gradients + i);
    squares = multiply_add(gradient, gradient, squares);
  }
  return sum_of_lanes(squares);
}

inline void update_scaled(const Update& update, i64 offset, i64 count, const float* gradients, float scale) {
  with_optimizer(update, [=](auto apply) SNAPFIT_INLINE_LAMBDA {
    for (i64 i = 0; i < count; i += kLanes) apply(offset + i, load(gradients + i) * Floats(scale));
  });
}

inline void update_range(const Update& update, i64 offset, i64 count, const float* gradients, int parts,
                         i64 part_pitch) {
  with_optimizer(update, [=](auto apply) SNAPFIT_INLINE_LAMBDA {
    for (i64 i = 0; i < count; i += kLanes) {
      Floats gradient = load(gradients + i);
      for (int part = 1; part < parts; ++part) gradient = gradient + load(gradients + part * part_pitch + i);
      apply(offset + i, gradient);
    }
  });
}

inline void update_by_row(const Update& update, i64 offset, const Block& block, const float* values, const i64* places,
                          const float* output_gradients) {
  with_optimizer(update, [=](auto apply) SNAPFIT_INLINE_LAMBDA {
    for (i64 row = 0; row < block.rows; ++row) {
      const Floats value(values[places[row]]);
      for (i64 j = 0; j < block.width; j += kLanes) {
        apply(offset + row * block.pitch + j, value * load(output_gradients + j));
      }
    }
  });
}

}  // namespace snapfit::cpu::HWY_NAMESPACE
