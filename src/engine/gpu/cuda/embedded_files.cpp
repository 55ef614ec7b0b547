#include "engine/gpu/cuda/embedded_files.hpp"

#include "core/format.hpp"

namespace snapfit::gpu {

std::string_view embedded_file(std::string_view path) {
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path == path) return file.content;
  }
  fail<DeviceError>("{} is not in this build", path);
}

}  // namespace snapfit::gpu
