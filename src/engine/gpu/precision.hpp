// The precisions that a card's tensor cores take.
#pragma once

#include "core/format.hpp"
#include "engine/gpu/runtime.hpp"
#include "snapfit/names.hpp"

namespace snapfit::gpu {

/// The precision that `runtime` comes to.
inline Precision operand_type(const Runtime& runtime, const Limits& limits) {
  if (runtime.precision != Precision::automatic) return runtime.precision;
  return runtime.prefer_fp16 || limits.architecture < kAmpere ? Precision::fp16 : Precision::bf16;
}

inline Refusal why_not_precision(Precision asked, const Limits& limits) {
  if (limits.architecture >= kAmpere || (asked != Precision::bf16 && asked != Precision::tf32)) return {};
  return formatted("sm_{} has fp16, but no {}", limits.architecture, name_of(asked));
}

}  // namespace snapfit::gpu
