#include "engine/gpu/cuda/embedded_files.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "engine/gpu/runtime.hpp"

namespace snapfit::gpu {

std::string_view embedded_file(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path) return file.content;
  }
  fail<DeviceError>("{} is not in this build", path);
}

const EmbeddedFile& built_code(std::string_view source, int architecture) {
  const std::span files = embedded_files();
  for (const int generation : {kBlackwell, kAmpere, kTuring}) {
    if (generation > architecture) continue;
    const auto found = std::ranges::find(files, formatted("{}@{}", source, generation), &EmbeddedFile::path);
    if (found != files.end()) return *found;
  }
  fail<DeviceError>("{} is not in this build for sm_{}", source, architecture);
}

}  // namespace snapfit::gpu
