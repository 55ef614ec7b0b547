// The engine and the predictor that `reference`, `naive` and `openacc` share.
#pragma once

#include "engine/element/runner.hpp"
#include "engine/engine.hpp"

namespace snapfit::element {

std::unique_ptr<Engine> make_engine(const Job& job, std::unique_ptr<Runner> runner);
std::unique_ptr<Predictor> make_predictor(const PredictJob& job, std::unique_ptr<Runner> runner);

}  // namespace snapfit::element
