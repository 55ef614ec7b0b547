// The emulated twin of src/engine/gpu/device/ptx.cuh, which says what each instruction does.
#pragma once

#include "core/portable.hpp"
#include "snapfit/kinds.hpp"

#define SNAPFIT_DEVICE inline

/// For the loops that take most of an emulated kernel's time.
#define SNAPFIT_HOT __attribute__((noinline, optimize("O3"), no_sanitize("alignment")))

namespace snapfit::gpu {

inline char* dynamic_shared() { return emulator::place->shared; }

inline u32 shared_address(const void* pointer) {
  return static_cast<u32>(static_cast<const char*>(pointer) - dynamic_shared());
}

inline u32 thread_id() { return threadIdx.x; }

template <class T>
T* known_global(T* pointer) {
  return pointer;
}

inline void store_vector(float4* place, float4 value) { *place = value; }

inline void prefetch(const void* global) { static_cast<void>(*static_cast<const volatile char*>(global)); }

// ---- Operand types

template <Precision kType>
u32 to_16_bits(float value) {
  if constexpr (kType == Precision::bf16) {
    const u32 bits = __float_as_uint(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  } else {
    return __builtin_bit_cast(u16, static_cast<_Float16>(value));
  }
}

template <Precision kType>
u32 pack(float low, float high) {
  return to_16_bits<kType>(low) | to_16_bits<kType>(high) << 16;
}

template <Precision kType>
u32 pack_clamped(float low, float high) {
  constexpr float kLargest = 65504;
  const auto clamp = [](float value) { return value > kLargest ? kLargest : value < -kLargest ? -kLargest : value; };
  return kType == Precision::bf16 ? pack<kType>(low, high) : pack<kType>(clamp(low), clamp(high));
}

template <Precision kType>
__attribute__((always_inline)) inline float2 unpack(u32 pair) {
  if constexpr (kType == Precision::bf16) {
    return {__builtin_bit_cast(float, pair << 16), __builtin_bit_cast(float, pair & 0xffff0000U)};
  } else {
    return {static_cast<float>(__builtin_bit_cast(_Float16, static_cast<u16>(pair))),
            static_cast<float>(__builtin_bit_cast(_Float16, static_cast<u16>(pair >> 16)))};
  }
}

inline constexpr u32 kTf32Bits = 0xffffe000;

inline u32 to_tf32(float value) { return value != value ? 0x7fffe000 : (__float_as_uint(value) + 0x1000) & kTf32Bits; }

// ---- Tensor cores

struct MmaOperands {
  float* sum;
  const u32* a;
  u32 b[2];
};

template <Precision kType>
SNAPFIT_HOT void multiply_fragments(void* const* lanes) {
  constexpr int kDepth = kType == Precision::tf32 ? 8 : 16;
  using Row = float __attribute__((vector_size(32)));
  float a[16][kDepth];
  float b[kDepth][8];
  float sum[16][8];
  for (int lane = 0; lane < emulator::kLanes; ++lane) {
    if (lanes[lane] == nullptr) emulator::fault("mma needs all 32 lanes");
    const auto& own = *static_cast<const MmaOperands*>(lanes[lane]);
    const int g = lane / 4;
    const int t = lane % 4;
    for (int i = 0; i < 4; ++i) {
      sum[g + i / 2 * 8][2 * t + i % 2] = own.sum[i];
      if constexpr (kType == Precision::tf32) {
        a[g + i % 2 * 8][t + i / 2 * 4] = __builtin_bit_cast(float, own.a[i] & kTf32Bits);
        if (i < 2) b[t + i * 4][g] = __builtin_bit_cast(float, own.b[i] & kTf32Bits);
      } else {
        const float2 from_a = unpack<kType>(own.a[i]);
        a[g + i % 2 * 8][2 * t + i / 2 * 8] = from_a.x;
        a[g + i % 2 * 8][2 * t + i / 2 * 8 + 1] = from_a.y;
        if (i >= 2) continue;
        const float2 from_b = unpack<kType>(own.b[i]);
        b[2 * t + i * 8][g] = from_b.x;
        b[2 * t + i * 8 + 1][g] = from_b.y;
      }
    }
  }
  for (int row = 0; row < 16; ++row) {
    Row total;
    __builtin_memcpy(&total, sum[row], sizeof total);
    for (int k = 0; k < kDepth; ++k) {
      Row factors;
      __builtin_memcpy(&factors, b[k], sizeof factors);
      total += a[row][k] * factors;
    }
    __builtin_memcpy(sum[row], &total, sizeof total);
  }
  for (int lane = 0; lane < emulator::kLanes; ++lane) {
    float* own = static_cast<MmaOperands*>(lanes[lane])->sum;
    for (int i = 0; i < 4; ++i) own[i] = sum[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

template <Precision kType>
__attribute__((noinline)) void mma(float (&sum)[4], const u32 (&a)[4], u32 b0, u32 b1) {
  MmaOperands mine{sum, a, {b0, b1}};
  emulator::warp_operation(emulator::kAllLanes, &mine, multiply_fragments<kType>);
}

struct MatrixOperands {
  u32* pairs;
  const u16* row;
};

template <bool kTranspose, int kCount>
SNAPFIT_HOT void distribute_matrices(void* const* lanes) {
  const u16* rows[emulator::kLanes];
  for (int lane = 0; lane < emulator::kLanes; ++lane) {
    if (lanes[lane] == nullptr) emulator::fault("ldmatrix needs all 32 lanes");
    rows[lane] = static_cast<const MatrixOperands*>(lanes[lane])->row;
  }
  for (int lane = 0; lane < emulator::kLanes; ++lane) {
    const int g = lane / 4;
    const int t = lane % 4;
    for (int i = 0; i < kCount; ++i) {
      const u16* const* matrix = rows + 8 * i;
      static_cast<MatrixOperands*>(lanes[lane])->pairs[i] = kTranspose
                                                                ? matrix[2 * t][g] | u32{matrix[2 * t + 1][g]} << 16
                                                                : matrix[g][2 * t] | u32{matrix[g][2 * t + 1]} << 16;
    }
  }
}

template <bool kTranspose, int kCount>
__attribute__((noinline)) void load_matrices(u32 (&pairs)[kCount], const void* row, int offset = 0) {
  row = static_cast<const char*>(row) + offset;
  static_assert(kCount == 2 || kCount == 4);
  if (emulator::lane() < 8 * kCount) emulator::require_shared(row, 16, 16);
  MatrixOperands mine{pairs, static_cast<const u16*>(row)};
  emulator::warp_operation(emulator::kAllLanes, &mine, distribute_matrices<kTranspose, kCount>);
}

inline u32 transpose_matrix(u32 pair) {
  struct Operands {
    u32 pair;
    u32 result;
  } mine{pair, 0};
  emulator::warp_operation(emulator::kAllLanes, &mine, [](void* const* lanes) {
    const auto at = [&](int row, int column) {
      return emulator::operands_of<Operands>(lanes, 4 * row + column / 2).pair >> 16 * (column % 2) & 0xffff;
    };
    for (int lane = 0; lane < emulator::kLanes; ++lane) {
      emulator::operands_of<Operands>(lanes, lane).result = at(lane % 4 * 2, lane / 4) | at(lane % 4 * 2 + 1, lane / 4)
                                                                                             << 16;
    }
  });
  return mine.result;
}

// ---- Copies from global to shared memory

inline void copy_async(void* shared, const void* global) { emulator::start_copy(shared, global, 16, 16); }

inline void copy_async_or_zero(void* shared, const void* global, bool valid) {
  emulator::start_copy(shared, global, 16, valid ? 16 : 0);
}

inline void copy_word_async(void* shared, const void* global) { emulator::start_copy(shared, global, 4, 4); }

inline void commit_copies() { emulator::close_copy_group(); }

template <int kPending>
void wait_for_copies() {
  emulator::land_copy_groups(kPending);
}

// ---- Counters that blocks wait on

inline void count_up(u32* counter) { ++*counter; }

inline void wait_for_count(const u32* counter, u32 target) {
  emulator::wait_until("a counter", [&] { return *counter >= target; });
}

inline void store_racing(uint4* place, uint4 words) { *place = words; }
inline uint4 load_racing(const uint4* place) { return *place; }

template <class Attempt>
void poll(Attempt attempt) {
  // The scheduler makes the attempts while another thread is the current one.
  emulator::wait_until("another block's writes", [&attempt, own = emulator::place] {
    const auto* current = emulator::place;
    emulator::place = own;
    const bool done = attempt();
    emulator::place = current;
    return done;
  });
}

// ---- Clusters

inline void require_clusters() {
  if (__CUDA_ARCH__ < 900) emulator::fault("an instruction of sm_90 on an earlier card");
}

inline void cluster_arrive() {
  require_clusters();
  emulator::arrive_at_cluster_barrier();
}

inline void cluster_arrive_relaxed() { cluster_arrive(); }
inline void cluster_wait() { emulator::wait_at_cluster_barrier(); }

struct Mbarrier {
  u64 state;
};

inline void init_mbarrier(Mbarrier* mbarrier) { emulator::open_barrier(mbarrier); }
inline void fence_before_async() { require_clusters(); }

inline void expect_bytes(Mbarrier* mbarrier, u32 bytes) {
  require_clusters();
  emulator::arrive_expecting(mbarrier, bytes);
}

inline void wait_for_mbarrier(Mbarrier* mbarrier, u32 phase) { emulator::wait_for_phase(mbarrier, phase & 1); }

inline void multicast(void* shared, const void* global, u32 bytes, Mbarrier* mbarrier, int blocks) {
  require_clusters();
  if (reinterpret_cast<u64>(global) % 16 != 0) emulator::fault("a bulk copy from a misaligned address");
  for (int rank = 0; rank < blocks; ++rank) emulator::start_transfer(rank, shared, global, bytes, mbarrier);
}

inline void send(float4* shared, float4 value, Mbarrier* mbarrier, int rank) {
  require_clusters();
  emulator::start_transfer(rank, shared, &value, sizeof value, mbarrier);
}

}  // namespace snapfit::gpu
