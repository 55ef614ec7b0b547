// CUDA C++'s built-ins for the host compiler, included before every emulated kernel.
#pragma once

#include <math.h>

#include "thread.hpp"

// With this convention a struct of any type arrives by address, or as an integer if it is that small.
#define __global__ __attribute__((ms_abi, visibility("default")))
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __cluster_dims__(...)
#define __maxnreg__(count)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((condition) ? void() : ::snapfit::emulator::fault("a false assumption"))

#define threadIdx (::snapfit::emulator::place->thread)
#define blockIdx (::snapfit::emulator::place->block)
#define blockDim (::snapfit::emulator::place->threads)
#define gridDim (::snapfit::emulator::place->blocks)
inline constexpr int warpSize = snapfit::emulator::kLanes;

extern "C" int printf(const char*, ...);

/// -fsanitize=alignment calls this where a GPU would stop with a misaligned address.
extern "C" void __ubsan_handle_type_mismatch_v1(void* data, void*) {
  struct Location {
    const char* file;
    unsigned line;
  };
  const auto* location = static_cast<const Location*>(data);
  snapfit::emulator::fault("a misaligned address", location->file, location->line);
}

// ---- Vector types

#define SNAPFIT_VECTORS(name, T)                             \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };         \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };   \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SNAPFIT_VECTORS(float, float)
SNAPFIT_VECTORS(int, int)
SNAPFIT_VECTORS(uint, unsigned)
SNAPFIT_VECTORS(ushort, unsigned short)
SNAPFIT_VECTORS(uchar, unsigned char)
#undef SNAPFIT_VECTORS

struct alignas(16) double2 {
  double x, y;
};

// ---- Arithmetic

#define SNAPFIT_ORDERED(T)                         \
  inline T min(T a, T b) { return b < a ? b : a; } \
  inline T max(T a, T b) { return a < b ? b : a; }
SNAPFIT_ORDERED(int)
SNAPFIT_ORDERED(unsigned)
SNAPFIT_ORDERED(long)
SNAPFIT_ORDERED(unsigned long)
#undef SNAPFIT_ORDERED

// The C library has declared these names for itself.
#define __expf expf
#define __exp2f exp2f
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __cosf cosf
#define __sinf sinf
#define __float2int_rn(x) static_cast<int>(lrintf(x))

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned>(snapfit::u64{a} * b >> 32); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __clz(int bits) { return bits == 0 ? 32 : __builtin_clz(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const snapfit::u64 bytes = snapfit::u64{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((snapfit::u64{high} << 32 | low) >> (shift & 31));
}

// ---- Memory. Threads take turns, so every access is atomic and fences have nothing to do.

#define SNAPFIT_LOAD(name)   \
  template <class T>         \
  T name(const T* address) { \
    return *address;         \
  }
SNAPFIT_LOAD(__ldg)
SNAPFIT_LOAD(__ldca)
SNAPFIT_LOAD(__ldcg)
SNAPFIT_LOAD(__ldcs)
SNAPFIT_LOAD(__ldcv)
#undef SNAPFIT_LOAD

template <class T>
void __stcg(T* address, T value) {
  *address = value;
}
#define __stcs __stcg

// Only for integers: the order of floating-point atomics would change a run's bytes.
#define SNAPFIT_ATOMIC(name, result)              \
  template <class T, class Value>                 \
    requires requires(T integer) { integer % 2; } \
  T name(T* address, Value operand) {             \
    const T old = *address;                       \
    const T value = static_cast<T>(operand);      \
    *address = (result);                          \
    return old;                                   \
  }
SNAPFIT_ATOMIC(atomicAdd, old + value)
SNAPFIT_ATOMIC(atomicSub, old - value)
SNAPFIT_ATOMIC(atomicExch, value)
SNAPFIT_ATOMIC(atomicMin, value < old ? value : old)
SNAPFIT_ATOMIC(atomicMax, old < value ? value : old)
SNAPFIT_ATOMIC(atomicAnd, old bitand value)
SNAPFIT_ATOMIC(atomicOr, old bitor value)
SNAPFIT_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
#undef SNAPFIT_ATOMIC

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __trap() { snapfit::emulator::fault("a trap"); }
inline long long clock64() { return static_cast<long long>(__builtin_ia32_rdtsc()); }

// ---- Barriers and warps

namespace snapfit::emulator {

inline int lane() { return static_cast<int>(threadIdx.x % kLanes); }

/// The operands that a lane gave to a warp operation.
template <class Operands>
Operands& operands_of(void* const* lanes, int lane) {
  if (lanes[lane] == nullptr) fault("a warp operation needs a lane that takes no part in it");
  return *static_cast<Operands*>(lanes[lane]);
}

/// Reading a lane that takes no part gives poison.
template <class T>
T shuffle(unsigned mask, T value, int source) {
  struct Operands {
    T value;
    int source;
    T result;
  } mine{value, source, value};
  warp_operation(mask, &mine, [](void* const* lanes) {
    for (int i = 0; i < kLanes; ++i) {
      auto* own = static_cast<Operands*>(lanes[i]);
      if (own == nullptr) continue;
      if (const auto* other = static_cast<const Operands*>(lanes[own->source])) {
        own->result = other->value;
      } else {
        __builtin_memset(&own->result, 0xff, sizeof(T));
      }
    }
  });
  return mine.result;
}

}  // namespace snapfit::emulator

inline void __syncthreads() { snapfit::emulator::block_barrier(0, 0, false); }
inline int __syncthreads_count(int vote) { return snapfit::emulator::block_barrier(0, 0, vote != 0); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) > 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

inline void __syncwarp(unsigned mask = snapfit::emulator::kAllLanes) {
  snapfit::emulator::warp_operation(mask, &mask, [](void* const*) {});
}

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return snapfit::emulator::shuffle(mask, value, snapfit::emulator::lane() / width * width + (source & (width - 1)));
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  const int lane = snapfit::emulator::lane();
  return snapfit::emulator::shuffle(mask, value, (lane ^ bits) / width > lane / width ? lane : lane ^ bits);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, int delta, int width = warpSize) {
  const int lane = snapfit::emulator::lane();
  return snapfit::emulator::shuffle(mask, value, lane % width + delta < width ? lane + delta : lane);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int delta, int width = warpSize) {
  const int lane = snapfit::emulator::lane();
  return snapfit::emulator::shuffle(mask, value, lane % width >= delta ? lane - delta : lane);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  unsigned value = vote != 0;
  snapfit::emulator::warp_operation(mask, &value, [](void* const* lanes) {
    unsigned votes = 0;
    for (int i = 0; i < warpSize; ++i) votes |= lanes[i] != nullptr ? *static_cast<unsigned*>(lanes[i]) << i : 0;
    for (int i = 0; i < warpSize; ++i) {
      if (lanes[i] != nullptr) *static_cast<unsigned*>(lanes[i]) = votes;
    }
  });
  return value;
}

inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
