// One slice of rows through every operation and back, in shared memory.
#pragma once

#include "engine/fused/ops/batchnorm.cuh"
#include "engine/fused/ops/copy.cuh"
#include "engine/fused/ops/dense.cuh"
#include "engine/fused/ops/embed.cuh"
#include "engine/fused/ops/field.cuh"
#include "engine/fused/ops/layernorm.cuh"
#include "engine/fused/ops/loss.cuh"

namespace snapfit::fused {

struct NothingAfter {
  template <class Index>
  SNAPFIT_DEVICE void operator()(Index /*index*/) const {}
};

/// Runs the operations from `kFirst` on, and calls `after(Constant<index>)` while each one's inputs are still there.
/// The logits are ready after the block's next barrier.
template <int kFirst, class After = NothingAfter>
SNAPFIT_DEVICE void run_forward(const Slice& slice, const MemberMemory& memory, After after = {}) {
  for_each_constant<kLast + 1 - kFirst, kFirst>([&](auto index) {
    RowOp<decltype(index)::value>::forward(slice, memory);
    after(index);
  });
}

/// Takes the last operation's deltas back to the first, and calls `after(Constant<index>)` while each one's are there.
template <class After = NothingAfter>
SNAPFIT_DEVICE void run_backward(const Slice& slice, const MemberMemory& memory, After after = {}) {
  for_each_constant<kLast + 1>([&](auto from_last) {
    constexpr int kIndex = kLast - decltype(from_last)::value;
    RowOp<kIndex>::backward(slice, memory);
    after(Constant<kIndex>{});
  });
}

}  // namespace snapfit::fused
