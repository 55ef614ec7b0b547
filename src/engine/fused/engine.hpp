#pragma once

#include "engine/engine.hpp"
#include "engine/fused/planner/planner.hpp"

namespace snapfit::fused {

/// Trains with the first of `candidates` that the device can hold.
std::unique_ptr<Engine> make_engine(const Job& job, std::span<const Candidate> candidates);

std::unique_ptr<Predictor> make_predictor(const PredictJob& job);

}  // namespace snapfit::fused
