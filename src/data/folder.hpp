// Looking through folders.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace snapfit {

/// Paths in byte order, without hidden entries. Links count as what they point to.
struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> folders;
};

/// Throws FileError.
Listing list_folder(const std::string& path);

bool path_exists(const std::string& path);
bool is_folder(const std::string& path);
/// Makes the folders above it too. Throws FileError.
void make_folder(const std::string& path);

/// What follows the last slash.
std::string base_name(std::string_view path);

}  // namespace snapfit
