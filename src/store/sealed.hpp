// What all of snapfit's own files share: safetensors with a kind, a format version and a checksum.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "store/safetensors.hpp"

namespace snapfit {

inline constexpr std::size_t kFormatVersion = 2;

/// CRC-32 of everything added, in order. It finds damage, not forgery.
class Checksum {
 public:
  void add(std::string_view bytes);

  template <class T>
  void add(const std::vector<T>& values) {
    add({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  }

  /// Such as "crc32:1c291ca3".
  [[nodiscard]] std::string text() const;

 private:
  std::uint32_t value_ = 0;
};

/// `kind` is a word such as "model".
std::string seal(std::string_view kind, TensorFile file, std::size_t version = kFormatVersion);

/// Whether the header says that it is a file of this kind. The rest may be damaged.
bool claims_kind(std::string_view kind, std::string_view bytes);

/// The metadata of the file at `path`, or nothing if it cannot be read. Whoever reads the file reports its fault.
std::optional<std::map<std::string, std::string>> metadata_of(const std::string& path);

/// The format version in the header of the file at `path`, or the present one if it has none.
std::size_t format_version_of(const std::string& path);

/// Hands `read` the content of an intact file of this kind. An InputError from either names `source`.
void unseal(std::string_view kind, const std::string& source, std::string_view bytes,
            const std::function<void(const TensorFile&)>& read);

}  // namespace snapfit
