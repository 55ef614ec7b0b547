// The ends of a pass: gathering rows, and the loss, the scores or the outputs.
#include "core/pixels.hpp"
#include "engine/tiled/arguments.hpp"
#include "engine/tiled/device/cohort.cuh"
#include "engine/tiled/device/octet.cuh"
#include "engine/tiled/device/reduce.cuh"

namespace snapfit::tiled {
namespace {

/// Where a row of the batch comes from.
struct Origin {
  u32 row;
  float weight;
  Jitter jitter;
};
static_assert(sizeof(Origin) <= kOriginBytes);

SNAPFIT_DEVICE Origin origin_at(const gpu::DeviceRows& source, u32 row, const Jitter& jitter = {}) {
  return {row, source.weights != nullptr ? source.weights[row] : 1.F, jitter};
}

SNAPFIT_DEVICE Octet read_features(const Gather& gather, const void* features, const Site& site, const Origin& origin) {
  const Layout& layout = gather.layout;
  const Extent& image = gather.image.extent;
  const i64 start = i64{origin.row} * image.size();
  const auto read = [&](int feature) { return feature_at(features, gather.type, start + feature); };
  const int live = layout.extent.channels - site.channel;
  if (gather.expansion.runs != nullptr) {
    const int first = layout.feature(site, 0);
    return octet_of([&](int i) { return i < live ? gather.expansion.input_at(features, origin.row, first + i) : 0.F; });
  }
  const Jitter& jitter = origin.jitter;
  if (jitter.flip || jitter.down != 0 || jitter.right != 0) {
    return octet_of([&](int i) {
      const Division x = gather.image.width.divide(layout.feature(site, i));
      const Division y = gather.image.height.divide(x.quotient);
      const int pixel =
          jitter.source(static_cast<int>(y.remainder), static_cast<int>(x.remainder), image.height, image.width);
      return i < live && pixel >= 0 ? read(static_cast<int>(y.quotient) * image.pixels() + pixel) : 0.F;
    });
  }
  if (gather.type == ElementType::f32 && layout.extent.pixels() == 1 && live >= kOctet && image.size() % 4 == 0) {
    return load(static_cast<const float*>(features) + start, site.channel / kOctet);
  }
  const int first = layout.feature(site, 0);
  return octet_of([&](int i) { return i < live ? read(first + i * layout.extent.pixels()) : 0.F; });
}

/// Copies the block's share of its rows. `find(row in the batch)` gives an `Origin`, once for each row.
template <class Find>
SNAPFIT_DEVICE void gather_rows(const Gather& gather, u32 member, const gpu::DeviceRows& source, Find find) {
  auto* origins = reinterpret_cast<Origin*>(gpu::dynamic_shared());
  const u32 first_row = blockIdx.x * gather.rows_per_block;
  const u32 rows = lesser(gather.rows_per_block, gather.rows - first_row);
  if (threadIdx.x < rows) origins[threadIdx.x] = find(first_row + threadIdx.x);
  __syncthreads();
  const u32 own = blockIdx.y * kThreads + threadIdx.x;
  const u32 stride = gridDim.y * kThreads;
  const u32 row_octets = gather.layout.row_octets();
#pragma unroll 1
  for (u32 octet = own; octet < rows * row_octets; octet += stride) {
    const Site site = gather.layout.site(octet);
    store(gather.tensor.of(member), first_row * row_octets + octet,
          read_features(gather, source.features, site, origins[site.row]));
  }
  const Labels& labels = gather.labels;
  if (!labels.targets) return;
  if (own < rows) labels.weights.of(member)[first_row + own] = origins[own].weight;
  const u32 per_row = labels.per_row.value();
  float* targets = labels.targets.of(member) + u64{first_row} * per_row;
#pragma unroll 1
  for (u32 first = own; first < rows * per_row; first += kOctet * stride) {
    const Octet values = octet_of([&](int i) {
      const Division place = labels.per_row.divide(first + i * stride);
      return place.quotient < rows ? source.targets[u64{origins[place.quotient].row} * per_row + place.remainder] : 0.F;
    });
    unrolled<kOctet>([&](int i) {
      if (first + i * stride < rows * per_row) targets[first + i * stride] = values.at[i];
    });
  }
}

SNAPFIT_DEVICE u32 place_in_row(const Layout& layout, int output) {
  return layout.extent.pixels() == 1 ? output : static_cast<u32>(layout.position(0, output));
}

SNAPFIT_DEVICE auto row_reader(const Outputs& outputs, u32 member, u32 row) {
  const auto* values = static_cast<const float*>(outputs.values.of(member).data) + row * outputs.layout.row_values();
  return [&outputs, values](int i) { return values[place_in_row(outputs.layout, i)]; };
}

SNAPFIT_DEVICE const float* targets_of(const Labels& labels, u32 member, u32 row) {
  return labels.targets.of(member) + u64{row} * labels.per_row.value();
}

/// Calls `visit(lanes, row, live)` for this thread's rows. All of a block's threads make the same calls, so those
/// beyond the last row get that one, and are not `live`.
template <class Visit>
SNAPFIT_DEVICE void for_own_rows(OutputLanes lanes, u32 rows, Visit visit) {
  const auto with = [&](auto known) {
    constexpr u32 kRows = kThreads / decltype(known)::kCount;
#pragma unroll 1
    for (u32 first = blockIdx.x * kRows; first < rows; first += gridDim.x * kRows) {
      const u32 row = first + threadIdx.x / decltype(known)::kCount;
      visit(known, lesser(row, rows - 1), row < rows);
    }
  };
  switch (lanes) {
    case OutputLanes::one: return with(OneLane{});
    case OutputLanes::octet: return with(GroupLanes<kOctet>{});
    case OutputLanes::warp: return with(WarpLanes{});
    case OutputLanes::block: return with(GroupLanes<kThreads>{});
  }
}

}  // namespace

extern "C" __global__ void tiled_load_batch(const __grid_constant__ LoadBatch load) {
  const u32 member = enter(load);
  const Cursor cursor = *load.cursor;
  const gpu::DeviceMember& own = load.members[member];
  gather_rows(load.gather, member, cursor.rows, [&](u32 row) {
    Showing showing;
    if (!cursor.rows.gathered || load.augment.alternate) {
      const Batch batch = batch_at(load.batching, own.row_count, cursor.step);
      const RowOrder order(load.batching, own.settings.seed, batch.epoch, own.row_count, own.rows);
      showing = {batch.epoch, order(batch.first + row)};
    }
    const Jitter jitter = jitter_for(load.augment, own.settings.seed, cursor.step, row, showing);
    if (!cursor.rows.gathered) return origin_at(cursor.rows, showing.image, jitter);
    const u32 first =
        cursor.rows.gathered_batch(load.batching, static_cast<int>(load.positions[blockIdx.z]), cursor.step);
    return origin_at(cursor.rows, first + row, jitter);
  });
  if (blockIdx.x != 0 || blockIdx.y != 0 || threadIdx.x != kThreads - 1) return;
  const i64 epoch = cursor.step / load.batching.steps_per_epoch - cursor.first_epoch;
  const StepState state{cursor.step, own.settings, update_rates(own.settings, cursor.step), 1.F,
                        load.losses.of(member) + epoch * load.epoch_stride};
  // The last step's update, which runs beside this kernel, reads the old state.
  gpu::wait_for_previous_kernel();
  *load.state.of(member) = state;
}

extern "C" __global__ void tiled_load_rows(const __grid_constant__ LoadRows load) {
  const u32 member = enter(load);
  gather_rows(load.gather, member, load.rows, [&](u32 row) {
    const u32 position = load.first + row;
    if (load.members == nullptr) return origin_at(load.rows, position);
    const gpu::DeviceMember& own = load.members[member];
    if (position >= own.validation_row_count) return Origin{};
    return origin_at(load.rows, own.validation_rows != nullptr ? own.validation_rows[position] : position);
  });
}

extern "C" __global__ void tiled_batch_loss(const __grid_constant__ BatchLoss batch) {
  const u32 member = enter(batch);
  const StepState& state = *batch.state.of(member);
  const float smoothing = state.settings.label_smoothing;
  double* total = state.losses + blockIdx.x;
  const Outputs& outputs = batch.outputs;
  float sum = 0;
  for_own_rows(batch.lanes, outputs.rows, [&](auto lanes, u32 row, bool live) {
    const float weight = batch.labels.weights.of(member)[row];
    const Tensor gradient = batch.gradient.of(member) + row * outputs.layout.row_values();
    const auto emit = [&](int i, float slope) {
      if (live) store_value(gradient, place_in_row(outputs.layout, i), slope * weight * batch.gradient_scale);
    };
    const float loss = row_loss<decltype(lanes)>(batch.objective, smoothing, row_reader(outputs, member, row),
                                                 targets_of(batch.labels, member, row), emit);
    if (live) sum += weight * loss;
  });
  sum = block_sum(sum);
  if (threadIdx.x == 0) *total += sum;
  if (threadIdx.x == kThreads - 1 && blockIdx.x == 0 && blockIdx.z == 0) ++batch.cursor->step;
}

extern "C" __global__ void tiled_batch_score(const __grid_constant__ BatchScore batch) {
  const u32 member = enter(batch);
  ScoreSums<float> sums;
  for_own_rows(batch.lanes, batch.outputs.rows, [&](auto lanes, u32 row, bool live) {
    const float weight = batch.labels.weights.of(member)[row];
    const ScoreSums<float> own =
        score_row<decltype(lanes)>(batch.objective, row_reader(batch.outputs, member, row),
                                   targets_of(batch.labels, member, row), weight, batch.target_scales);
    if (live && weight != 0) sums.add(own);
  });
  sums = {block_sum(sums.weight),   block_sum(sums.loss),           block_sum(sums.correct),
          block_sum(sums.log_loss), block_sum(sums.absolute_error), block_sum(sums.squared_error)};
  if (threadIdx.x == 0) batch.scores.of(member)[blockIdx.x].add(sums);
}

extern "C" __global__ void tiled_pack_outputs(const __grid_constant__ PackOutputs pack) {
  const u32 member = enter(pack);
  const u32 width = pack.outputs.layout.extent.size();
  const u32 index = thread_in_grid();
  if (index / width >= pack.outputs.rows) return;
  pack.packed.of(member)[index] = row_reader(pack.outputs, member, index / width)(static_cast<int>(index % width));
}

}  // namespace snapfit::tiled
