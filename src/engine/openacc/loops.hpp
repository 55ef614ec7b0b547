// The OpenACC code is a shared object of its own, carried inside the library and loaded on first use.
// A program that never asks for it then needs no libgomp, and does not pay for starting it.
#pragma once

#include "engine/element/bodies.hpp"

namespace snapfit::openacc {

inline constexpr int kHost = -1;

class Loops {
 public:
  virtual ~Loops() = default;

  [[nodiscard]] virtual int gpus() const = 0;
  /// Chooses a GPU, or kHost, for this thread. OpenACC adopts the thread's current CUDA context.
  virtual void select(int gpu) const = 0;
  /// Asks a parallel region where it is.
  [[nodiscard]] virtual bool runs_on_gpu() const = 0;

#define SNAPFIT_DECLARE_LOOP(Body) virtual void run(const element::Body& body) const = 0;
  SNAPFIT_FOR_EACH_BODY(SNAPFIT_DECLARE_LOOP)
#undef SNAPFIT_DECLARE_LOOP
};

/// The shared object's one export.
extern "C" __attribute__((visibility("default"))) const Loops* snapfit_openacc_loops();

/// Throws a DeviceError that says why, if this build or this machine lacks OpenACC.
const Loops& loops();

}  // namespace snapfit::openacc
