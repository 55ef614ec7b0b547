#include <algorithm>
#include <charconv>
#include <optional>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/array/stored.hpp"
#include "data/byte_order.hpp"
#include "data/file_format.hpp"

namespace snapfit {
namespace {

constexpr std::size_t kVersionAt = 6;
constexpr std::size_t kLengthAt = 8;

/// Reads the Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}.
class HeaderParser {
 public:
  HeaderParser(std::string_view text, std::string name) : text_(text), rest_(text), name_(std::move(name)) {}

  StoredArray parse() {
    std::optional<StoredArray> array;
    std::optional<bool> column_major;
    std::optional<std::vector<std::size_t>> sizes;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        array = value_type();
      } else if (key == "fortran_order") {
        column_major = truth();
      } else if (key == "shape") {
        sizes = tuple();
      } else {
        reject("descr, fortran_order or shape");
      }
      if (!accept(",") && !next_is("}")) reject("a comma");
    }
    if (!array || !column_major || !sizes) fail("{}: the NPY header lacks descr, fortran_order or shape", name_);
    array->column_major = *column_major;
    array->sizes = std::move(*sizes);
    return *array;
  }

 private:
  [[noreturn]] void reject(std::string_view expected) const {
    fail("{}: the NPY header is damaged at character {}: expected {}", name_, text_.size() - rest_.size() + 1,
         expected);
  }

  bool next_is(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    const bool found = next_is(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) reject(token);
  }

  std::string_view quoted() {
    const std::size_t end = next_is("'") || next_is("\"") ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) reject("quoted text");
    const std::string_view content = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return content;
  }

  bool truth() {
    if (accept("True")) return true;
    if (!accept("False")) reject("True or False");
    return false;
  }

  std::vector<std::size_t> tuple() {
    std::vector<std::size_t> sizes;
    expect("(");
    while (!accept(")")) {
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), sizes.emplace_back());
      if (error != std::errc()) reject("a size");
      rest_ = {end, rest_.end()};
      accept("L");  // Python 2 marked long integers.
      if (!accept(",") && !next_is(")")) reject("a comma");
    }
    return sizes;
  }

  [[noreturn]] void refuse(std::string_view type) const {
    fail("{} is an NPY array of {}, which snapfit does not read; save it with a plain numeric dtype", name_, type);
  }

  [[nodiscard]] ValueKind kind_of(char letter) const {
    switch (letter) {
      case 'b': return ValueKind::boolean;
      case 'u': return ValueKind::unsigned_integer;
      case 'i': return ValueKind::signed_integer;
      case 'f': return ValueKind::real;
      case 'S': return ValueKind::bytes_text;
      case 'U': return ValueKind::unicode_text;
      case 'O': refuse("pickled Python objects (dtype object)");
      case 'c': refuse("complex numbers");
      case 'M':
      case 'm': refuse("dates or durations");
      default: refuse("an unknown type");
    }
  }

  StoredArray value_type() {
    if (next_is("[")) refuse("structured records");
    std::string_view type = quoted();
    StoredArray array{.big_endian = type.starts_with('>')};
    if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
    array.kind = kind_of(type.empty() ? '?' : type[0]);
    std::uint16_t size = 0;
    if (std::from_chars(type.begin() + 1, type.end(), size).ptr != type.end() || size == 0) refuse("an unknown type");
    array.value_bytes = array.kind == ValueKind::unicode_text ? sizeof(char32_t) * size : size;
    return array;
  }

  std::string_view text_;
  std::string_view rest_;
  std::string name_;
};

}  // namespace

StoredArray read_npy(FileReader& file) {
  const std::string_view head = file.peek(kHeadBytes);
  if (format_of(head) != FileFormat::npy)
    fail("{} is not an NPY file: it looks like {}", file.name(), looks_like(head));
  if (head.size() < kLengthAt + 4) fail("{}: the NPY header is cut short", file.name());
  const int version = static_cast<unsigned char>(head[kVersionAt]);
  if (version < 1 || version > 3) fail("{} has NPY version {}; snapfit reads 1 to 3", file.name(), version);

  const std::size_t length_bytes = version == 1 ? 2 : 4;
  const std::size_t length = unsigned_from(head.substr(kLengthAt, length_bytes), std::endian::little);
  if (length > limits::kArrayHeaderBytes) {
    fail("{}: the NPY header claims {} bytes; the limit is {}", file.name(), length, limits::kArrayHeaderBytes);
  }
  const std::size_t header_bytes = kLengthAt + length_bytes + length;
  const std::string_view header = file.peek(header_bytes);
  if (header.size() < header_bytes) fail("{}: the NPY header is cut short", file.name());

  StoredArray array = HeaderParser(header.substr(header_bytes - length), file.name()).parse();
  read_values(array, file, header_bytes);
  return array;
}

}  // namespace snapfit
