// For builds that have no cuBLASLt header.
#include "engine/tiled/cublas.hpp"
#include "snapfit/error.hpp"

namespace snapfit::tiled {
namespace {

constexpr const char* kAbsent = "this build has no cuBLASLt support";

}  // namespace

Refusal why_no_cublas() { return kAbsent; }

std::unique_ptr<DenseLibrary> open_cublas(gpu::Context& /*context*/, gpu::Stream& /*stream*/) {
  throw DeviceError(kAbsent);
}

}  // namespace snapfit::tiled
