// Choosing the backend for a job.
#pragma once

#include "engine/engine.hpp"
#include "snapfit/dataset.hpp"

namespace snapfit {

/// Every backend, fastest first.
std::span<const Backend* const> backends();

/// The backend that `job.runtime` names, or for "auto" the first that accepts the job. `explain`
/// hears why each earlier one did not. Throws with the reasons if none does.
const Backend& select_backend(const Job& job, const Notify& explain = {});
const Backend& select_backend(const PredictJob& job, const Notify& explain = {});

}  // namespace snapfit
