#pragma once

#include "engine/engine.hpp"

namespace snapfit {

/// The reference's loops under OpenACC pragmas. Its device is the CPU where they cannot be offloaded.
const Backend& openacc_backend();

}  // namespace snapfit
