// Randomness as a pure function of seed, purpose, step and index. Every engine draws the same
// numbers in any order, and a resumed run needs no generator state.
#pragma once

#include "core/math.hpp"

namespace snapfit {

enum class Purpose : u32 { weights, shuffle, dropout, augment, split, sweep, data, flip };

struct RandomBits {
  u32 word[4];
};

/// Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
SNAPFIT_SHARED RandomBits philox(u64 key, RandomBits counter) {
  u32 key0 = static_cast<u32>(key);
  u32 key1 = static_cast<u32>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    const u64 first = u64{0xD2511F53U} * counter.word[0];
    const u64 second = u64{0xCD9E8D57U} * counter.word[2];
    counter = {{static_cast<u32>(second >> 32) ^ counter.word[1] ^ key0, static_cast<u32>(second),
                static_cast<u32>(first >> 32) ^ counter.word[3] ^ key1, static_cast<u32>(first)}};
    key0 += 0x9E3779B9U;
    key1 += 0xBB67AE85U;
  }
  return counter;
}

SNAPFIT_SHARED RandomBits random_bits(u64 seed, Purpose purpose, u64 step, u32 index) {
  return philox(seed, {{index, static_cast<u32>(step), static_cast<u32>(step >> 32), static_cast<u32>(purpose)}});
}

/// In (0, 1), never at either end.
SNAPFIT_SHARED float to_uniform(u32 bits) { return (static_cast<float>(bits >> 9) + 0.5F) * 0x1p-23F; }

/// In [0, count).
SNAPFIT_SHARED u32 to_below(u32 bits, u32 count) { return static_cast<u32>(u64{bits} * count >> 32); }

/// A standard normal value, by the Box-Muller transform.
SNAPFIT_SHARED float to_normal(u32 radius_bits, u32 angle_bits) {
  return sqrt_of(-2.F * log_of(to_uniform(radius_bits))) * ::cosf(2.F * kPi * to_uniform(angle_bits));
}

/// A keyed hash for draws made once a value. Philox supplies its keys but is too slow to run for
/// every value, and its four words a call would tie the draws to one memory layout.
template <class Word>
SNAPFIT_SHARED Word scramble(Word value, u32 key0, u32 key1) {
  value = (value ^ Word(key0)) * Word(0x9E3779B1U);
  value = (value ^ (value >> 15) ^ Word(key1)) * Word(0x85EBCA6BU);
  return (value ^ (value >> 13)) * Word(0xC2B2AE35U);
}

/// A random order of 0..count-1 that is never stored: a Feistel network over the next power of
/// two, applied again until the result is in range.
class Permutation {
 public:
  Permutation() = default;
  SNAPFIT_SHARED Permutation(RandomBits keys, u32 count) : keys_(keys), count_(count) {
    // Halves of fewer than two bits reach too few of the possible orders.
    int bits = 4;
    while (bits < 32 && (count - 1) >> bits != 0) ++bits;
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
  }

  /// `position` must be below the count.
  SNAPFIT_SHARED u32 operator()(u32 position) const {
    u32 high = position >> low_bits_;
    u32 low = position - (high << low_bits_);
    do {
      for (int round = 0; round < 3; ++round) {
        high ^= scramble(low, keys_.word[round], keys_.word[3]) >> (32 - high_bits_);
        low ^= scramble(high, keys_.word[3], keys_.word[round]) >> (32 - low_bits_);
      }
      position = high << low_bits_ | low;
    } while (position >= count_);
    return position;
  }

 private:
  RandomBits keys_;
  u32 count_;
  int low_bits_;
  int high_bits_;
};

}  // namespace snapfit
