// cuBLASLt as the library of dense products. It is loaded when the first engine asks for it.
#pragma once

#include "engine/tiled/dense_library.hpp"

namespace snapfit::tiled {

/// Looks for the library without loading it.
Refusal why_no_cublas();

std::unique_ptr<DenseLibrary> open_cublas(gpu::Context& context, gpu::Stream& stream);

/// Whether the job is expected to end sooner with the library, its loading included.
bool cublas_pays(const Job& job, const gpu::Limits& limits);

}  // namespace snapfit::tiled
