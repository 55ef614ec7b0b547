#include "engine/gpu/libraries.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <vector>

#include "core/format.hpp"

namespace snapfit::gpu {
namespace {

using Folders = std::vector<std::string>;

struct AddedFolders {
  std::mutex mutex;
  Folders folders;
};

AddedFolders& added() {
  static AddedFolders instance;
  return instance;
}

Folders folders_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr ? value : "");
  Folders folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.push_back(folder);
  }
  return folders;
}

Folders toolkit_roots() {
  Folders roots = folders_in("CUDA_HOME");
  std::ranges::move(folders_in("CUDA_PATH"), std::back_inserter(roots));
#ifdef SNAPFIT_CUDA_ROOT
  roots.emplace_back(SNAPFIT_CUDA_ROOT);
#endif
  roots.insert(roots.end(), {"/usr/local/cuda", "/opt/cuda"});
  return roots;
}

Folders usual_folders() {
  const std::scoped_lock lock(added().mutex);
  Folders folders = added().folders;
  std::ranges::move(folders_in("LD_LIBRARY_PATH"), std::back_inserter(folders));
  for (const std::string& root : toolkit_roots()) folders.insert(folders.end(), {root + "/lib64", root + "/lib"});
  folders.insert(folders.end(), {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64"});
  return folders;
}

std::optional<std::string> first_in(const Folders& folders, const std::string& name) {
  for (const std::string& folder : folders) {
    if (std::string path = formatted("{}/{}", folder, name); ::access(path.c_str(), R_OK) == 0) return path;
  }
  return {};
}

std::optional<std::string> ask_the_loader(const std::string& name) {
  void* handle = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const link_map* map = nullptr;
  if (handle == nullptr || ::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return {};
  return map->l_name;
}

}  // namespace

void add_library_folder(const std::string& folder) {
  const std::scoped_lock lock(added().mutex);
  Folders& folders = added().folders;
  if (std::ranges::find(folders, folder) == folders.end()) folders.push_back(folder);
}

std::optional<std::string> find_library(const std::string& name) {
  if (const Folders only = folders_in("SNAPFIT_CUDA_LIBRARIES"); !only.empty()) return first_in(only, name);
  if (auto path = first_in(usual_folders(), name)) return path;
  return ask_the_loader(name);
}

SharedLibrary::SharedLibrary(const std::string& path) : handle_(::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail<DeviceError>("{}", ::dlerror());
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = ::dlsym(handle_, name);
  if (address == nullptr) fail<DeviceError>("{}", ::dlerror());
  return address;
}

}  // namespace snapfit::gpu
