// Choosing the backend for a job.
#pragma once

#include <functional>

#include "engine/engine.hpp"
#include "snapfit/dataset.hpp"

namespace snapfit {

/// Every backend, with the usually faster ones first.
std::span<const Backend* const> backends();

/// The backend that `job.runtime` names, or for "auto" the first that accepts the job, unless a later one expects
/// a faster training step. `explain` hears why each earlier one was passed over. Throws with the reasons if none
/// accepts.
const Backend& select_backend(const Job& job, const Notify& explain = {});
const Backend& select_backend(const PredictJob& job, const Notify& explain = {});

/// Makes an engine or a predictor. It may throw DeviceError.
using Make = std::function<void(const Backend&)>;

struct Started {
  const Backend* backend = nullptr;
  bool fell_back = false;  ///< A GPU or an engine failed first.
};

/// Whether the caller would rather hear of a shortage of GPU memory, and try a smaller job.
enum class OnShortage { fall_back, fail };

/// Calls `make` with the backend that `select_backend` gives. If the GPU fails it, goes on as far as `job.runtime`
/// leaves open: to the next engine, the next GPU and then the CPU. `job.runtime.gpu` is set to the GPU in use, and
/// `job.runtime.on_fallback` hears why in one line. Throws, with advice, if nothing is left.
Started start_backend(Job& job, const Make& make, const Notify& explain = {},
                      OnShortage on_shortage = OnShortage::fall_back);
Started start_backend(PredictJob& job, const Make& make, const Notify& explain = {});

/// `runtime`, with `notify` to hear once of each fallback and of slow compiles, where it has no listener already.
Runtime reporting_to(const Notify& notify, Runtime runtime);

/// Of `first`, which accepts the job, and the `rivals` on its device that do too, the one that expects the fastest
/// step.
const Backend& fastest_backend(const Job& job, const Backend& first, std::span<const Backend* const> rivals,
                               const Notify& explain = {});

}  // namespace snapfit
