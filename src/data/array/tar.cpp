#include "data/array/tar.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/format.hpp"

namespace snapfit {
namespace {

constexpr std::size_t kBlockBytes = 512;
constexpr std::size_t kNameBytes = 100;
constexpr std::size_t kSizeAt = 124;
constexpr std::size_t kSizeBytes = 12;
constexpr std::size_t kChecksumAt = 148;
constexpr std::size_t kChecksumBytes = 8;
constexpr std::size_t kTypeAt = 156;

std::optional<std::size_t> octal(std::string_view field) {
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  std::size_t value = 0;
  if (std::from_chars(field.begin(), field.end(), value, 8).ec != std::errc()) return std::nullopt;
  return value;
}

/// The sum of the header's bytes, with spaces in place of the sum itself.
std::size_t checksum(std::string_view header) {
  std::size_t sum = 0;
  for (std::size_t i = 0; i < header.size(); ++i) {
    sum += i >= kChecksumAt && i < kChecksumAt + kChecksumBytes ? ' ' : static_cast<unsigned char>(header[i]);
  }
  return sum;
}

}  // namespace

std::vector<NamedBytes> read_tar(const NamedBytes& archive) {
  const std::string_view content = archive.content.view();
  std::vector<NamedBytes> files;
  for (std::size_t at = 0; at < content.size();) {
    const std::string_view header = content.substr(at, kBlockBytes);
    if (header.find_first_not_of('\0') == std::string_view::npos) break;
    if (header.size() < kBlockBytes) fail("{}: the tar archive is cut short at byte {}", archive.name, at);
    const std::optional<std::size_t> size = octal(header.substr(kSizeAt, kSizeBytes));
    if (!size || octal(header.substr(kChecksumAt, kChecksumBytes)) != checksum(header)) {
      fail("{}: the tar header at byte {} is damaged", archive.name, at);
    }
    if (*size > content.size() - at - kBlockBytes) {
      fail("{}: the tar archive is cut short: the entry at byte {} claims {} bytes", archive.name, at, *size);
    }
    if (header[kTypeAt] == '0' || header[kTypeAt] == '\0') {
      std::string path(header.substr(0, std::min(header.find('\0'), kNameBytes)));
      std::ranges::replace_if(path, [](unsigned char c) { return c < ' '; }, '?');
      files.push_back({archive.name + "/" + path, archive.content.slice(at + kBlockBytes, *size)});
    }
    at += kBlockBytes + (*size + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  }
  return files;
}

}  // namespace snapfit
