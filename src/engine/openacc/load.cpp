#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/format.hpp"
#include "engine/gpu/cuda/embedded_files.hpp"
#include "engine/gpu/libraries.hpp"
#include "engine/openacc/loops.hpp"

namespace snapfit::openacc {
namespace {

/// The path of a file in memory. It stays open, because the loader knows a library by its path.
std::string unpack(std::string_view content) {
  const int file = ::memfd_create("snapfit-openacc", MFD_CLOEXEC);
  if (file < 0 || ::write(file, content.data(), content.size()) != std::ssize(content)) {
    fail<DeviceError>("cannot unpack the OpenACC code: {}", std::generic_category().message(errno));
  }
  return formatted("/proc/self/fd/{}", file);
}

}  // namespace

const Loops& loops() {
  static const std::string path = unpack(gpu::embedded_file("engine/openacc/loops.so"));
  static const Loops& loaded =
      *gpu::SharedLibrary(path).function<decltype(snapfit_openacc_loops)>("snapfit_openacc_loops")();
  return loaded;
}

}  // namespace snapfit::openacc
