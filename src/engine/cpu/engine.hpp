// The engine and the predictor, for a given instruction set and number of threads.
#pragma once

#include "engine/cpu/kernels.hpp"
#include "engine/engine.hpp"

namespace snapfit::cpu {

std::unique_ptr<Engine> make_engine(const Job& job, const Kernels& kernels, int threads);
std::unique_ptr<Predictor> make_predictor(const PredictJob& job, const Kernels& kernels, int threads);

}  // namespace snapfit::cpu
