#pragma once

#include "engine/engine.hpp"
#include "engine/gpu/precision.hpp"
#include "engine/tiled/dense_library.hpp"

namespace snapfit::tiled {

/// The precision that `runtime` comes to on its card.
inline Precision precision_for(const Runtime& runtime) { return gpu::operand_type(runtime, gpu::limits_of(runtime)); }

std::unique_ptr<Engine> make_engine(const Job& job, const Variant& variant);
std::unique_ptr<Predictor> make_predictor(const PredictJob& job, const Variant& variant);

}  // namespace snapfit::tiled
