// Eight neighbouring values in registers, and their way to and from a tensor.
#pragma once

#include "core/activation.hpp"
#include "engine/gpu/device/ptx.cuh"
#include "engine/tiled/tensor.hpp"

namespace snapfit::tiled {

/// Calls `visit(i)` for each i below `kCount`, unrolled so that arrays indexed by it stay in registers.
template <int kCount, class Visit>
SNAPFIT_DEVICE void unrolled(Visit visit) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) visit(i);
}

struct Octet {
  float at[kOctet];

  Octet() = default;
  SNAPFIT_DEVICE explicit Octet(float all) : at{all, all, all, all, all, all, all, all} {}
  SNAPFIT_DEVICE Octet(float4 low, float4 high) : at{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w} {}
};

template <class Value>
SNAPFIT_DEVICE Octet octet_of(Value value) {
  Octet result;
  unrolled<kOctet>([&](int i) { result.at[i] = value(i); });
  return result;
}

/// Replaces each value by `change(value, i)`, with one copy of its code: for long or rare formulas. The
/// values rotate through the first register, since an index would move them to local memory.
template <class Change>
SNAPFIT_DEVICE Octet changed_in_turn(Octet values, Change change) {
#pragma unroll 1
  for (int i = 0; i < kOctet; ++i) {
    const float changed = change(values.at[0], i);
    values = octet_of([&](int j) { return j + 1 < kOctet ? values.at[(j + 1) % kOctet] : changed; });
  }
  return values;
}

SNAPFIT_DEVICE Octet operator+(const Octet& a, const Octet& b) {
  return octet_of([&](int i) { return a.at[i] + b.at[i]; });
}
SNAPFIT_DEVICE Octet operator-(const Octet& a, const Octet& b) {
  return octet_of([&](int i) { return a.at[i] - b.at[i]; });
}
SNAPFIT_DEVICE Octet operator*(const Octet& a, const Octet& b) {
  return octet_of([&](int i) { return a.at[i] * b.at[i]; });
}

SNAPFIT_DEVICE Octet without_padding(const Octet& values, int live) {
  return octet_of([&](int i) { return i < live ? values.at[i] : 0.F; });
}

/// An octet as it is stored. Fetching is apart from `decode` so that several loads can be in flight.
struct Stored {
  uint4 low;
  uint4 high;
};

SNAPFIT_DEVICE Stored fetch(const Tensor& tensor, u32 octet) {
  const bool wide = tensor.storage == Storage::f32;
  const uint4* place = static_cast<const uint4*>(tensor.data) + (wide ? 2 * octet : octet);
  Stored stored{place[0], {}};
  if (wide) stored.high = place[1];
  return stored;
}

template <Precision kType>
SNAPFIT_DEVICE float4 unpack_four(u32 first, u32 second) {
  const float2 low = gpu::unpack<kType>(first);
  const float2 high = gpu::unpack<kType>(second);
  return {low.x, low.y, high.x, high.y};
}

SNAPFIT_DEVICE float4 as_floats(uint4 bits) {
  return {__uint_as_float(bits.x), __uint_as_float(bits.y), __uint_as_float(bits.z), __uint_as_float(bits.w)};
}

SNAPFIT_DEVICE Octet decode(const Tensor& tensor, const Stored& stored) {
  const uint4 low = stored.low;
  if (tensor.storage == Storage::bf16) {
    return {unpack_four<Precision::bf16>(low.x, low.y), unpack_four<Precision::bf16>(low.z, low.w)};
  }
  if (tensor.storage == Storage::f16) {
    return {unpack_four<Precision::fp16>(low.x, low.y), unpack_four<Precision::fp16>(low.z, low.w)};
  }
  return {as_floats(low), as_floats(stored.high)};
}

SNAPFIT_DEVICE Octet load(const Tensor& tensor, u32 octet) { return decode(tensor, fetch(tensor, octet)); }

SNAPFIT_DEVICE Octet load(const float* values, u32 octet) {
  const float4* place = reinterpret_cast<const float4*>(values) + 2 * octet;
  return {place[0], place[1]};
}

SNAPFIT_DEVICE void store(float* values, u32 octet, const Octet& from) {
  float4* place = reinterpret_cast<float4*>(values) + 2 * octet;
  place[0] = {from.at[0], from.at[1], from.at[2], from.at[3]};
  place[1] = {from.at[4], from.at[5], from.at[6], from.at[7]};
}

template <Precision kType>
SNAPFIT_DEVICE uint4 pack_octet(const Octet& from) {
  const auto pair = [&](int i) { return gpu::pack_clamped<kType>(from.at[i], from.at[i + 1]); };
  return {pair(0), pair(2), pair(4), pair(6)};
}

SNAPFIT_DEVICE void store(const Tensor& tensor, u32 octet, const Octet& from) {
  if (tensor.storage == Storage::f32) return store(static_cast<float*>(tensor.data), octet, from);
  static_cast<uint4*>(tensor.data)[octet] =
      tensor.storage == Storage::bf16 ? pack_octet<Precision::bf16>(from) : pack_octet<Precision::fp16>(from);
}

/// For 16-bit storage.
SNAPFIT_DEVICE u32 pack_pair(Storage storage, float low, float high) {
  return storage == Storage::bf16 ? gpu::pack_clamped<Precision::bf16>(low, high)
                                  : gpu::pack_clamped<Precision::fp16>(low, high);
}

SNAPFIT_DEVICE float load_value(const Tensor& tensor, u64 position) {
  if (tensor.storage == Storage::f32) return static_cast<const float*>(tensor.data)[position];
  const u32 bits = static_cast<const u16*>(tensor.data)[position];
  return tensor.storage == Storage::bf16 ? gpu::unpack<Precision::bf16>(bits).x : gpu::unpack<Precision::fp16>(bits).x;
}

SNAPFIT_DEVICE void store_value(const Tensor& tensor, u64 position, float value) {
  if (tensor.storage == Storage::f32) {
    static_cast<float*>(tensor.data)[position] = value;
  } else {
    static_cast<u16*>(tensor.data)[position] = static_cast<u16>(pack_pair(tensor.storage, value, 0.F));
  }
}

}  // namespace snapfit::tiled
