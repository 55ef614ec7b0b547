// Between the caller's arrays on the device and what engines read and write.
#include "core/score.hpp"
#include "engine/gpu/array_arguments.hpp"
#include "engine/gpu/device/warp.cuh"

namespace snapfit::gpu {
namespace {

using Warp = LaneGroup<32>;

SNAPFIT_DEVICE i64 grid_thread() { return i64{blockIdx.x} * blockDim.x + threadIdx.x; }

/// In one store, so that it is all one thread's.
SNAPFIT_DEVICE void report(RowFault* fault, RowFault::Kind kind, i64 row) {
  *reinterpret_cast<u64*>(fault) = static_cast<u64>(row) << 32 | kind;
}

/// Calls `add(i, value)` for this lane's share of one member's predictions. The whole warp calls it.
template <class Add>
SNAPFIT_DEVICE void decode_row(const DecodeOutputs& arguments, const float* z, Add add) {
  const ArrayCoding& coding = arguments.coding;
  const auto for_own = [&](auto visit) { for_own_outputs<Warp>(coding.outputs, visit); };
  if (coding.task == Task::regression || arguments.keeps_logits)
    return for_own([&](int i) { add(i, static_cast<float>(coding.scalings[i].value_of(z[i]))); });
  if (coding.task == Task::multilabel) return for_own([&](int i) { add(i, output_probability(coding.loss, z[i])); });
  if (coding.outputs == 1) {
    const float yes = output_probability(coding.loss, z[0]);
    if (lane_index() < 2) add(lane_index(), lane_index() == 0 ? 1 - yes : yes);
    return;
  }
  float top = kLowest;
  for_own([&](int i) { top = greater(top, z[i]); });
  top = Warp::max(top);
  const auto share = [&](int i) {
    return coding.loss == Loss::cross_entropy ? exp_of(z[i] - top) : output_probability(coding.loss, z[i]);
  };
  float total = 0;
  for_own([&](int i) { total += share(i); });
  total = Warp::sum(total);
  for_own([&](int i) { add(i, share(i) / total); });
}

}  // namespace

/// A thread for each input, or for each target if those are more.
extern "C" __global__ void code_rows(const __grid_constant__ CodeRows arguments) {
  const ArrayCoding& coding = arguments.coding;
  const RawRows& raw = arguments.raw;
  const i64 index = grid_thread();
  const auto code = [&](int width, float* written, RowFault::Kind kind, auto formula) {
    if (index >= i64{raw.rows} * width) return;
    const i64 row = arguments.order != nullptr ? arguments.order[index / width] : index / width;
    float coded = 0;
    if (!formula(row, static_cast<int>(index % width), coded)) report(arguments.fault, kind, row);
    if (arguments.features != nullptr) written[index] = coded;
  };
  code(coding.inputs, arguments.features, RowFault::feature,
       [&](i64 row, int i, float& coded) { return coding.code_input(raw, row, i, coded); });
  if (raw.targets.data == nullptr) return;
  code(coding.targets, arguments.targets, coding.target_fault(),
       [&](i64 row, int i, float& coded) { return coding.code_target(raw, row, i, coded); });
  code(1, arguments.weights, RowFault::weight,
       [&](i64 row, int, float& coded) { return coding.code_weight(raw, row, coded); });
}

/// A thread for each output.
extern "C" __global__ void code_gradients(const __grid_constant__ CodeGradient arguments) {
  const int width = arguments.coding.outputs;
  const i64 index = grid_thread();
  if (index >= i64{arguments.rows} * width) return;
  const float coded = code_gradient(arguments.coding.scalings[index % width], arguments.outputs[index],
                                    arguments.gradient[index], arguments.rows);
  if (!is_finite(coded)) report(arguments.fault, RowFault::gradient, index / width);
  arguments.targets[index] = coded;
}

/// A warp for each row.
extern "C" __global__ void decode_outputs(const __grid_constant__ DecodeOutputs arguments) {
  const ArrayCoding& coding = arguments.coding;
  const i64 row = grid_thread() / 32;
  if (row >= arguments.rows) return;
  const bool has_pair = coding.task == Task::classification && coding.outputs == 1 && !arguments.keeps_logits;
  float* values = arguments.values + row * (has_pair ? 2 : coding.outputs);
  for (int member = 0; member < arguments.members; ++member) {
    decode_row(arguments, arguments.outputs + (i64{member} * arguments.rows + row) * coding.outputs,
               [&](int i, float value) {
                 values[i] = (member > 0 ? values[i] : 0.F) + value / static_cast<float>(arguments.members);
               });
  }
}

}  // namespace snapfit::gpu
