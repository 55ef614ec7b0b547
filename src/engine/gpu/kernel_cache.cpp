#include "engine/gpu/kernel_cache.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "core/files.hpp"
#include "core/format.hpp"
#include "core/limits.hpp"

namespace snapfit::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kDigestLength = 16;
constexpr const char* kExtension = ".kernel";

std::string digest(std::string_view bytes) { return formatted("{:016x}", std::hash<std::string_view>{}(bytes)); }

/// A file holds its key, the digest of its code, and the code.
fs::path path_for(std::string_view key) { return fs::path(cache_folder()) / "kernels" / (digest(key) + kExtension); }

/// Empty for anything but a readable plain file of a sane size.
std::string content_of(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error || size > limits::kCachedKernelBytes) return {};
  std::string content(size, '\0');
  std::ifstream file(path, std::ios::binary);
  return file.read(content.data(), static_cast<std::streamsize>(size)) ? content : std::string();
}

/// Other processes may be adding and removing files meanwhile.
void trim(const fs::path& folder, std::uintmax_t room) {
  struct Entry {
    fs::path path;
    fs::file_time_type used;
    std::uintmax_t bytes;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator(); file.increment(error)) {
    std::error_code gone;
    const Entry entry{file->path(), file->last_write_time(gone), file->file_size(gone)};
    if (!gone && entry.path.extension() == kExtension) entries.push_back(entry);
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > room) fs::remove(entry.path, error);
  }
}

}  // namespace

std::optional<std::string> read_cached_kernel(std::string_view key) {
  const fs::path path = path_for(key);
  const std::string content = content_of(path);
  if (content.size() <= key.size() + kDigestLength || !content.starts_with(key)) return {};
  std::string binary = content.substr(key.size() + kDigestLength);
  if (content.compare(key.size(), kDigestLength, digest(binary)) != 0) return {};
  // Many file systems keep no time of access.
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return binary;
}

void cache_kernel(std::string_view key, std::string_view binary, std::size_t room) {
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
  trim(path.parent_path(), room);
}

}  // namespace snapfit::gpu
