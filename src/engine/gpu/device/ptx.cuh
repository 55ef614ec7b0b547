// The instructions that kernels are built from. All inline PTX is here or beside this file.
//
// Turing (sm_75) lacks some of them, and gets the same results another way. Its tensor cores have no bf16 or tf32:
// engines refuse those there, and their products trap.
//
// In the fragment layouts, g = lane / 4 and t = lane % 4.
#pragma once

#include "core/portable.hpp"
#include "snapfit/kinds.hpp"

#define SNAPFIT_DEVICE __device__ __forceinline__

namespace snapfit::gpu {

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr bool kOnTuring = true;
#else
inline constexpr bool kOnTuring = false;
#endif

/// The launch's dynamic shared memory, aligned to 1,024 bytes.
SNAPFIT_DEVICE char* dynamic_shared() {
  extern __shared__ __align__(1024) char shared_memory[];
  return shared_memory;
}

/// `threadIdx.x`. The compiler works out all that follows from it before a kernel's main loop, and in a long loop that
/// is more addresses than there are registers. A kernel that defines SNAPFIT_RECOMPUTE_ADDRESSES prevents this.
SNAPFIT_DEVICE u32 thread_id() {
#ifdef SNAPFIT_RECOMPUTE_ADDRESSES
  u32 id;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(id));
#else
  const u32 id = threadIdx.x;
#endif
  __builtin_assume(id < 1024);  // spares signed division its corrections
  return id;
}

SNAPFIT_DEVICE u32 shared_address(const void* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

/// Tells the compiler that a pointer which it cannot trace is to global memory, and so aliases nothing shared.
template <class T>
SNAPFIT_DEVICE T* known_global(T* pointer) {
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// To global memory. Between other accesses the compiler may make four stores of an assignment.
SNAPFIT_DEVICE void store_vector(float4* place, float4 value) {
  asm volatile("st.global.v4.f32 [%0], {%1,%2,%3,%4};" ::"l"(place), "f"(value.x), "f"(value.y), "f"(value.z),
               "f"(value.w)
               : "memory");
}

/// Starts to bring a cache line to L2.
SNAPFIT_DEVICE void prefetch(const void* global) { asm volatile("prefetch.global.L2 [%0];" ::"l"(global)); }

// ---- Operand types

/// Rounds two values to bf16 or fp16. `low` comes first in memory.
template <Precision kType>
SNAPFIT_DEVICE u32 pack(float low, float high) {
  u32 pair;
  if constexpr (kOnTuring && kType == Precision::bf16) {
    const auto rounded = [](float value) {
      const u32 bits = __float_as_uint(value);
      return ::isnan(value) ? 0x7fffU : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    };
    pair = rounded(low) | rounded(high) << 16;
  } else if constexpr (kOnTuring) {
    asm("{.reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high};}"
        : "=r"(pair)
        : "f"(low), "f"(high));
  } else if constexpr (kType == Precision::bf16) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

/// As `pack`, but fp16 stops at its largest finite value. For scaled gradients; NaN stays NaN.
template <Precision kType>
SNAPFIT_DEVICE u32 pack_clamped(float low, float high) {
  if constexpr (kType == Precision::bf16) {
    return pack<kType>(low, high);
  } else if constexpr (kOnTuring || (__CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0)) {  // no `satfinite`
    constexpr float kLargest = 65504;
    const auto clamped = [](float value) { return ::fabsf(value) > kLargest ? ::copysignf(kLargest, value) : value; };
    return pack<kType>(clamped(low), clamped(high));
  } else {
    u32 pair;
    asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
  }
}

template <Precision kType>
SNAPFIT_DEVICE float2 unpack(u32 pair) {
  if constexpr (kType == Precision::bf16) {
    return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000U)};
  } else {
    float2 values;
    asm("{.reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}"
        : "=f"(values.x), "=f"(values.y)
        : "r"(pair));
    return values;
  }
}

SNAPFIT_DEVICE u32 to_tf32(float value) {
  u32 bits = 0;
  if constexpr (kOnTuring) {
    __trap();
  } else {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  }
  return bits;
}

// ---- Tensor cores

/// sum (16 x 8) += a (16 x k) * b (k x 8), where k is 16 for bf16 and fp16, and 8 for tf32.
///
/// sum: (g, 2t), (g, 2t+1), (g+8, 2t), (g+8, 2t+1).
/// 16-bit a: pairs at (g, 2t), (g+8, 2t), (g, 2t+8), (g+8, 2t+8); b: pairs down from (2t, g), (2t+8, g).
/// tf32 a: (g, t), (g+8, t), (g, t+4), (g+8, t+4); b: (t, g), (t+4, g).
template <Precision kType>
SNAPFIT_DEVICE void mma(float (&sum)[4], const u32 (&a)[4], u32 b0, u32 b1) {
#define SNAPFIT_MMA(kind)                                                                   \
  asm("mma.sync.aligned." kind ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                              \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kOnTuring && kType != Precision::fp16) {
    __trap();
  } else if constexpr (kOnTuring) {
    // Its products are half as deep.
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
          : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
          : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half == 0 ? b0 : b1));
    }
  } else if constexpr (kType == Precision::bf16) {
    SNAPFIT_MMA("m16n8k16.row.col.f32.bf16.bf16");
  } else if constexpr (kType == Precision::fp16) {
    SNAPFIT_MMA("m16n8k16.row.col.f32.f16.f16");
  } else {
    SNAPFIT_MMA("m16n8k8.row.col.f32.tf32.tf32");
  }
#undef SNAPFIT_MMA
}

/// Reads 2 or 4 matrices of 8 x 8 16-bit values from shared memory. Lane 8i + r points at the 16 bytes
/// of matrix i's row r. Each lane gets the pair at (g, 2t), of the transpose if `kTranspose`.
/// A constant `offset` from `row` is free, where adding it to the pointer takes an instruction.
template <bool kTranspose, int kCount>
SNAPFIT_DEVICE void load_matrices(u32 (&pairs)[kCount], const void* row, int offset = 0) {
  const u32 address = shared_address(row) + offset;
  static_assert(kCount == 2 || kCount == 4);
#define SNAPFIT_LOAD_MATRICES(mode)                                                      \
  if constexpr (kCount == 2) {                                                           \
    asm volatile("ldmatrix.sync.aligned.m8n8.x2" mode ".shared.b16 {%0,%1}, [%2];"       \
                 : "=r"(pairs[0]), "=r"(pairs[1])                                        \
                 : "r"(address)                                                          \
                 : "memory");                                                            \
  } else {                                                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" mode ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])        \
                 : "r"(address)                                                          \
                 : "memory");                                                            \
  }
  if constexpr (kTranspose) {
    SNAPFIT_LOAD_MATRICES(".trans")
  } else {
    SNAPFIT_LOAD_MATRICES("")
  }
#undef SNAPFIT_LOAD_MATRICES
}

/// Transposes an 8 x 8 matrix of 16-bit values, of which each lane holds the pair at (g, 2t).
SNAPFIT_DEVICE u32 transpose_matrix(u32 pair) {
  u32 result;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(result) : "r"(pair));
  return result;
}

// ---- Copies from global to shared memory that a thread need not wait for

/// Turing's copies go through registers, and are done at once. Knowing both spaces lets the compiler start a thread's
/// later loads before this store.
template <class T>
SNAPFIT_DEVICE void copy_now(void* shared, const void* global, bool valid = true) {
  __builtin_assume(__isShared(shared));
  T value{};
  if (valid) value = *known_global(static_cast<const T*>(global));
  *static_cast<T*>(shared) = value;
}

/// Copies 16 aligned bytes.
SNAPFIT_DEVICE void copy_async(void* shared, const void* global) {
  if constexpr (kOnTuring) {
    copy_now<uint4>(shared, global);
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)), "l"(global) : "memory");
  }
}

/// As `copy_async`, but writes zeros and reads nothing unless `valid`.
SNAPFIT_DEVICE void copy_async_or_zero(void* shared, const void* global, bool valid) {
  if constexpr (kOnTuring) {
    copy_now<uint4>(shared, global, valid);
  } else {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
                 "r"(valid ? 16 : 0)
                 : "memory");
  }
}

/// Copies 4 aligned bytes.
SNAPFIT_DEVICE void copy_word_async(void* shared, const void* global) {
  if constexpr (kOnTuring) {
    copy_now<u32>(shared, global);
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(shared)), "l"(global) : "memory");
  }
}

/// Closes a group of this thread's copies.
SNAPFIT_DEVICE void commit_copies() {
  if constexpr (!kOnTuring) asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all but the newest `kPending` of this thread's groups.
template <int kPending>
SNAPFIT_DEVICE void wait_for_copies() {
  if constexpr (kOnTuring) {
    asm volatile("" ::: "memory");  // What was copied as words may now be read as any type.
  } else {
    asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
  }
}

// ---- Counters that blocks wait on

/// Adds one, after the writes that this thread has made or seen.
SNAPFIT_DEVICE void count_up(u32* counter) {
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

/// Waits until the counter reaches `target`, and then sees what was written before each `count_up`.
SNAPFIT_DEVICE void wait_for_count(const u32* counter, u32 target) {
  u32 seen;
  do {
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
  } while (seen < target);
}

/// Global memory that another block may be writing or reading. Each word is whole; nothing is ordered.
SNAPFIT_DEVICE void store_racing(uint4* place, uint4 words) {
  asm volatile("st.relaxed.gpu.global.v4.u32 [%0], {%1,%2,%3,%4};" ::"l"(place), "r"(words.x), "r"(words.y),
               "r"(words.z), "r"(words.w)
               : "memory");
}

SNAPFIT_DEVICE uint4 load_racing(const uint4* place) {
  uint4 words;
  asm volatile("ld.relaxed.gpu.global.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(place)
               : "memory");
  return words;
}

/// Repeats `attempt`, which loads what other blocks are writing, until it returns true.
template <class Attempt>
SNAPFIT_DEVICE void poll(Attempt attempt) {
  while (!attempt()) {
  }
}

// ---- Clusters, from sm_90. A kernel for an earlier card must not reach these.

SNAPFIT_DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive.aligned;" ::: "memory"); }

/// Arrives without publishing this thread's writes, which is quicker.
SNAPFIT_DEVICE void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory"); }

SNAPFIT_DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

/// An mbarrier in shared memory. A phase ends when its one `expect_bytes` has been called and that many
/// bytes have landed, in either order.
struct Mbarrier {
  u64 state;
};

SNAPFIT_DEVICE void init_mbarrier(Mbarrier* mbarrier) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(mbarrier)) : "memory");
}

/// Orders this thread's writes, opened mbarriers too, before later bulk copies and sends.
SNAPFIT_DEVICE void fence_before_async() {
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async;" ::: "memory");
}

SNAPFIT_DEVICE void expect_bytes(Mbarrier* mbarrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(mbarrier)), "r"(bytes)
               : "memory");
}

/// Waits for the end of phase number `phase`, counted from 0. Only its lowest bit is used.
/// The bytes come from other blocks, so it acquires at the cluster's scope.
SNAPFIT_DEVICE void wait_for_mbarrier(Mbarrier* mbarrier, u32 phase) {
  u32 done;
  do {
    asm volatile(
        "{.reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2;"
        "selp.u32 %0, 1, 0, p;}"
        : "=r"(done)
        : "r"(shared_address(mbarrier)), "r"(phase & 1)
        : "memory");
  } while (done == 0);
}

/// Copies a multiple of 16 bytes to the same place in each of the cluster's first `blocks` blocks, and
/// counts them in each one's mbarrier.
SNAPFIT_DEVICE void multicast(void* shared, const void* global, u32 bytes, Mbarrier* mbarrier, int blocks) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], %2, [%3], "
      "%4;" ::"r"(shared_address(shared)),
      "l"(global), "r"(bytes), "r"(shared_address(mbarrier)), "h"(static_cast<u16>((1 << blocks) - 1))
      : "memory");
}

/// Writes 16 bytes into the shared memory of the cluster's block `rank`, and counts them in its mbarrier.
/// Both pointers are this block's own addresses of those places.
SNAPFIT_DEVICE void send(float4* shared, float4 value, Mbarrier* mbarrier, int rank) {
  asm volatile(
      "{.reg .u32 place, box; mapa.shared::cluster.u32 place, %0, %2; mapa.shared::cluster.u32 box, %1, %2;"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [place], {%3,%4,%5,%6}, [box];}" ::"r"(
          shared_address(shared)),
      "r"(shared_address(mbarrier)), "r"(rank), "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w)
      : "memory");
}

}  // namespace snapfit::gpu
