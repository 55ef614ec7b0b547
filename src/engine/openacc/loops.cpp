#include "engine/openacc/loops.hpp"

#include <openacc.h>

namespace snapfit::openacc {
namespace {

/// Inlines all that a body calls, which would otherwise have to be marked as routines, lambdas too.
#pragma acc routine seq
template <class Body>
__attribute__((flatten)) void run_element(const Body& body, i64 index) {
  body(index);
}

/// The pointers in `body` already point to the memory of the selected device.
template <class Body>
void for_each_element(Body body) {
  const i64 count = body.count();
#pragma acc parallel loop gang vector firstprivate(body)
  for (i64 i = 0; i < count; ++i) run_element(body, i);
}

class PragmaLoops final : public Loops {
 public:
  [[nodiscard]] int gpus() const override { return acc_get_num_devices(acc_device_nvidia); }

  void select(int gpu) const override {
    acc_set_device_num(greater(gpu, 0), gpu == kHost ? acc_device_host : acc_device_nvidia);
  }

  [[nodiscard]] bool runs_on_gpu() const override {
    int on_gpu = 0;
#pragma acc parallel num_gangs(1) copyout(on_gpu)
    on_gpu = acc_on_device(acc_device_nvidia);
    return on_gpu != 0;
  }

#define SNAPFIT_RUN_UNDER_PRAGMA(Body) \
  void run(const element::Body& body) const override { for_each_element(body); }
  SNAPFIT_FOR_EACH_BODY(SNAPFIT_RUN_UNDER_PRAGMA)
};

}  // namespace

const Loops* snapfit_openacc_loops() {
  static const PragmaLoops instance;
  return &instance;
}

}  // namespace snapfit::openacc
