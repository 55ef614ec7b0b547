// What the host hands to the kernels of `ArrayStage`.
#pragma once

#include "core/array_coding.hpp"

namespace snapfit::gpu {

struct CodeRows {
  ArrayCoding coding;
  RawRows raw;
  const u32* order;  ///< Which of the caller's rows each is, or null if they are in order.
  float* features;   ///< Null if the rows are only checked.
  float* targets;
  float* weights;
  RowFault* fault;  ///< Gets one of the faults, if there are any.
};

struct CodeGradient {
  ArrayCoding coding;
  RawArray gradient;
  const float* outputs;
  u32 rows;
  float* targets;
  RowFault* fault;
};

struct DecodeOutputs {
  ArrayCoding coding;
  const float* outputs;  ///< [member][row][output]
  u32 rows;
  int members;
  bool keeps_logits;
  float* values;
};

}  // namespace snapfit::gpu
