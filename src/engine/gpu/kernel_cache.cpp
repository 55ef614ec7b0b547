#include "engine/gpu/kernel_cache.hpp"

#include <filesystem>
#include <fstream>

#include "core/files.hpp"
#include "core/format.hpp"
#include "core/limits.hpp"

namespace snapfit::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kDigestLength = 16;

std::string digest(std::string_view bytes) { return formatted("{:016x}", std::hash<std::string_view>{}(bytes)); }

/// A file holds its key, the digest of its code, and the code.
fs::path path_for(std::string_view key) { return fs::path(cache_folder()) / "kernels" / (digest(key) + ".kernel"); }

/// Empty for anything but a readable plain file of a sane size.
std::string content_of(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error || size > limits::kCachedKernelBytes) return {};
  std::string content(size, '\0');
  std::ifstream file(path, std::ios::binary);
  return file.read(content.data(), static_cast<std::streamsize>(size)) ? content : std::string();
}

}  // namespace

std::optional<std::string> read_cached_kernel(std::string_view key) {
  const std::string content = content_of(path_for(key));
  if (content.size() <= key.size() + kDigestLength || !content.starts_with(key)) return {};
  std::string binary = content.substr(key.size() + kDigestLength);
  if (content.compare(key.size(), kDigestLength, digest(binary)) != 0) return {};
  return binary;
}

void cache_kernel(std::string_view key, std::string_view binary) {
  const fs::path path = path_for(key);
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  // Writing would follow a link or wait on a pipe.
  if (!fs::is_regular_file(fs::symlink_status(path, ignored))) fs::remove(path, ignored);
  if (fs::is_symlink(path, ignored) || fs::is_other(path, ignored)) return;
  try {
    write_atomically(path, formatted("{}{}{}", key, digest(binary), binary));
  } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): the next process compiles again
  }
}

}  // namespace snapfit::gpu
