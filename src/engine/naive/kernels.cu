// One kernel for each body, and one thread for each element of its result.
#include "engine/naive/kernel_arguments.hpp"

namespace snapfit::element {

#define SNAPFIT_DEFINE_KERNEL(Body)                                    \
  extern "C" __global__ void naive_##Body(const Elements<Body> work) { \
    const i64 index = i64{blockIdx.x} * blockDim.x + threadIdx.x;      \
    if (index < work.count) work.body(index);                          \
  }

SNAPFIT_FOR_EACH_BODY(SNAPFIT_DEFINE_KERNEL)

}  // namespace snapfit::element
