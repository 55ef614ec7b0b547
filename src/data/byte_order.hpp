// Numbers in binary files.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace snapfit {

/// The value of up to eight bytes.
inline std::uint64_t unsigned_from(std::string_view bytes, std::endian order) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<unsigned char>(bytes[order == std::endian::big ? i : bytes.size() - 1 - i]);
  }
  return value;
}

}  // namespace snapfit
