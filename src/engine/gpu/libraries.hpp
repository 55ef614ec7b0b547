// Finding and loading NVIDIA's libraries, which may be in a toolkit or in a Python environment.
#pragma once

#include <optional>
#include <string>

namespace snapfit::gpu {

/// Searches `folder` before the toolkit's folders. The Python package names its NVIDIA wheels' here.
void add_library_folder(const std::string& folder);

/// Where the library with this file name is, found without loading it if it is in a usual place.
/// SNAPFIT_CUDA_LIBRARIES, a list of folders like PATH, replaces the whole search.
std::optional<std::string> find_library(const std::string& name);

/// It stays loaded for the life of the process. Failures throw DeviceError.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path);

  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_;
};

}  // namespace snapfit::gpu

/// Declares a member that points to `name` in the SharedLibrary `library`. NVIDIA's headers rename
/// functions to their current versions by macro, so the name is expanded before it is looked up.
#define SNAPFIT_LIBRARY_FUNCTION(library, name) SNAPFIT_EXPANDED_FUNCTION(library, name)
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here
#define SNAPFIT_EXPANDED_FUNCTION(library, name) decltype(&::name) name = (library).function<decltype(::name)>(#name)
