#include "support/files.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace snapfit::test {

namespace fs = std::filesystem;

std::string source_path(std::string_view relative) {
  // The variable lets test programs run on another machine than the one that built them.
  const char* moved = std::getenv("SNAPFIT_SOURCE_DIR");
  return fs::path(moved != nullptr ? moved : SNAPFIT_SOURCE_DIR) / relative;
}

std::string fixture(std::string_view name) { return fs::path(source_path("tests/fixtures")) / name; }

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

ScratchFolder::ScratchFolder() : root_(fs::temp_directory_path() / "snapfit-test-XXXXXX") {
  if (::mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string ScratchFolder::path(std::string_view name) const {
  return name.empty() ? root_ : root_ + "/" + std::string(name);
}

std::string ScratchFolder::write(std::string_view name, std::string_view content) const {
  const fs::path file = path(name);
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace snapfit::test
