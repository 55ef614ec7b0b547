// Numbering distinct texts. Every category cell is looked up, so this is a flat table:
// std::unordered_map took a fifth of the whole parse, and half of it with a million categories.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "data/table/eight_bytes.hpp"

namespace snapfit::table {

inline std::uint32_t hash_of(std::string_view text) {
  constexpr Word kOdd = 0x9E3779B97F4A7C15;
  const std::size_t size = text.size();
  const char* const bytes = text.data();
  Word hash = size;
  const auto add = [&](Word word) { hash = (std::rotl(hash, 32) ^ word) * kOdd; };
  if (size >= kWordBytes) {
    for (std::size_t at = 0; at + kWordBytes < size; at += kWordBytes) add(load_bytes(bytes + at));
    add(load_bytes(bytes + size - kWordBytes));
  } else if (size >= 4) {
    add(Word{load_bytes<std::uint32_t>(bytes)} << 32 | load_bytes<std::uint32_t>(bytes + size - 4));
  } else if (size > 0) {
    const auto byte = [&](std::size_t at) { return Word{static_cast<unsigned char>(text[at])}; };
    add(byte(0) << 16 | byte(size / 2) << 8 | byte(size - 1));
  }
  add(0);
  return static_cast<std::uint32_t>(hash >> 32);
}

/// Its user keeps the texts.
class TextIndex {
 public:
  /// The number of the text with this hash for which `is_same(number)` holds, or else the next number.
  template <class IsSame>
  std::int32_t find_or_add(std::uint32_t hash, IsSame is_same) {
    if (slots_.size() <= 2 * count_) grow();
    for (std::size_t place = hash;; ++place) {
      Slot& slot = at(place);
      if (slot.number < 0)
        slot = {hash, static_cast<std::int32_t>(count_++)};
      else if (slot.hash != hash || !is_same(slot.number))
        continue;
      return slot.number;
    }
  }

  /// Starts to fetch what a later search for `hash` will need.
  void prefetch(std::uint32_t hash) {
    if (!slots_.empty()) __builtin_prefetch(&at(hash));
  }

  /// Keeps its memory.
  void clear() {
    std::ranges::fill(slots_, Slot{});
    count_ = 0;
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t number = -1;
  };

  Slot& at(std::size_t place) { return slots_[place & (slots_.size() - 1)]; }

  void grow() {
    constexpr std::size_t kSparseSlots = 1 << 12;
    // A small table is cheap to keep sparse, so that nearly every search ends at its first slot.
    const std::size_t size = std::max<std::size_t>(16, slots_.size() * (slots_.size() < kSparseSlots ? 4 : 2));
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size))) {
      if (slot.number < 0) continue;
      std::size_t place = slot.hash;
      while (at(place).number >= 0) ++place;
      at(place) = slot;
    }
  }

  std::vector<Slot> slots_;  ///< A power of two, at most half in use.
  std::size_t count_ = 0;
};

}  // namespace snapfit::table
