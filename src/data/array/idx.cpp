#include "core/format.hpp"
#include "data/array/stored.hpp"
#include "data/byte_order.hpp"
#include "data/file_format.hpp"

namespace snapfit {
namespace {

constexpr std::size_t kMagicBytes = 4;
constexpr std::size_t kSizeBytes = 4;

StoredArray with_type(char code) {
  switch (code) {
    case 0x08: return {.kind = ValueKind::unsigned_integer, .value_bytes = 1};
    case 0x09: return {.kind = ValueKind::signed_integer, .value_bytes = 1};
    case 0x0B: return {.kind = ValueKind::signed_integer, .value_bytes = 2};
    case 0x0C: return {.kind = ValueKind::signed_integer, .value_bytes = 4};
    case 0x0D: return {.kind = ValueKind::real, .value_bytes = 4};
    default: return {.kind = ValueKind::real, .value_bytes = 8};
  }
}

}  // namespace

StoredArray read_idx(FileReader& file) {
  const std::string_view head = file.peek(kHeadBytes);
  if (format_of(head) != FileFormat::idx)
    fail("{} is not an IDX file: it looks like {}", file.name(), looks_like(head));
  const std::size_t header_bytes = kMagicBytes + kSizeBytes * static_cast<unsigned char>(head[3]);
  if (head.size() < header_bytes) fail("{}: the IDX header is cut short", file.name());

  StoredArray array = with_type(head[2]);
  array.big_endian = true;
  for (std::size_t at = kMagicBytes; at < header_bytes; at += kSizeBytes) {
    array.sizes.push_back(unsigned_from(head.substr(at, kSizeBytes), std::endian::big));
  }
  read_values(array, file, header_bytes);
  return array;
}

}  // namespace snapfit
