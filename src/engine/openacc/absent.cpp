#include "engine/openacc/loops.hpp"
#include "snapfit/error.hpp"

namespace snapfit::openacc {

const Loops& loops() {
  throw DeviceError("this build has no OpenACC (it needs the CUDA toolkit, and GCC with gcc-offload-nvptx)");
}

}  // namespace snapfit::openacc
