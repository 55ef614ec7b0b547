// Files for tests: the stored ones, and scratch folders.
#pragma once

#include <string>
#include <string_view>

namespace snapfit::test {

/// The path of a file in the checkout.
std::string source_path(std::string_view relative);

/// The path of a file in tests/fixtures.
std::string fixture(std::string_view name);

std::string read_file(const std::string& path);

/// A new empty folder, removed with the object.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] std::string path(std::string_view name = {}) const;
  /// Makes the file and the folders above it, and returns its path.
  std::string write(std::string_view name, std::string_view content) const;  // NOLINT(modernize-use-nodiscard)

 private:
  std::string root_;
};

}  // namespace snapfit::test
