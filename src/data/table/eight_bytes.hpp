// Text, eight bytes at a time. A loop over a cell's bytes ends at a place that the processor cannot
// foresee, and that costs more than all the arithmetic here.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

namespace snapfit::table {

static_assert(std::endian::native == std::endian::little);

using Word = std::uint64_t;
inline constexpr int kWordBytes = sizeof(Word);
inline constexpr Word kOnes = 0x0101010101010101;

template <class Unsigned = Word>
Unsigned load_bytes(const char* at) {
  Unsigned bytes = 0;
  std::memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

/// The place of the first byte that is `wanted`, or 8.
inline int find_byte(Word word, char wanted) {
  const Word zeroed = word ^ (kOnes * static_cast<unsigned char>(wanted));
  return std::countr_zero((zeroed - kOnes) & ~zeroed & (kOnes * 0x80)) / 8;
}

/// How many digits it starts with.
inline int count_digits(Word word) {
  const Word values = word ^ (kOnes * '0');
  return std::countr_zero(((values + kOnes * (0x80 - 10)) | values) & (kOnes * 0x80)) / 8;
}

/// The number that its first `count` digits spell, for a count from 1 to 8.
inline Word digits_value(Word word, int count) {
  word = (word & (kOnes * 0x0F)) << (8 * (kWordBytes - count));
  word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
  word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
  return (word * 10'000 + (word >> 32)) & 0xFFFFFFFF;
}

}  // namespace snapfit::table
