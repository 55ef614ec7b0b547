// The kernels round a fused launch that do not depend on the network's shape.
#include "engine/fused/fused_arguments.hpp"
#include "engine/fused/ops/pointwise.cuh"
#include "engine/gpu/device/warp.cuh"

namespace snapfit::fused {
namespace {

using namespace gpu;

SNAPFIT_DEVICE u32 grid_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
SNAPFIT_DEVICE i64 grid_warp() { return i64{blockIdx.x} * (blockDim.x / 32) + warp_index(); }

/// A row's place in a launch, counting the rows that only fill slices.
struct AgendaRow {
  int team;
  int step;
  int slice;
  int in_slice;
  u32 row;

  [[nodiscard]] SNAPFIT_DEVICE SliceRecord record(const Agenda& agenda) const {
    return {agenda.slice(team, step, slice), agenda.slice_rows};
  }
};

/// `index` counts the rows of every `steps_apart`th step.
SNAPFIT_DEVICE AgendaRow agenda_row(const Agenda& agenda, u32 index, int steps_apart) {
  const u32 rows = agenda.slices_a_step * agenda.slice_rows;
  const u32 steps = ceil_div(agenda.steps_with_slices(), steps_apart);
  const int team = static_cast<int>(index / rows / steps);
  const int step = static_cast<int>(index / rows % steps) * steps_apart;
  const int slice = static_cast<int>(index % rows) / agenda.slice_rows;
  const int in_slice = static_cast<int>(index % rows) % agenda.slice_rows;
  return {team, step, slice, in_slice, in_slice < agenda.own_rows ? slice * agenda.own_rows + in_slice : ~0U};
}

SNAPFIT_DEVICE void write_step(const AgendaArguments& arguments, int team, int index) {
  const Teams& teams = arguments.teams;
  const DeviceMember& member = teams.members[teams.member(team)];
  const i64 step = teams.step(team, index);
  const Batch batch = batch_at(teams.batching, member.row_count, step);
  const bool ends_sum = index + 1 == teams.steps || (step + 1) % teams.batching.steps_per_epoch == 0;
  StepRecord* record = arguments.agenda.step(team, index);
  *record = {update_rates(member.settings, step), 1.F / static_cast<float>(batch.rows), member.settings.label_smoothing,
             static_cast<int>(batch.rows), ends_sum ? static_cast<int>(batch.epoch - teams.epoch(team, 0)) : -1};
  for (int i = 0; i < arguments.agenda.masks; ++i) {
    masks_of(record)[i] = dropout_mask(member.settings, step, arguments.dropout[i].node, arguments.dropout[i].rate);
  }
}

SNAPFIT_DEVICE void write_row(const AgendaArguments& arguments, const AgendaRow& place, u32 number, bool real) {
  const DeviceRows& source = arguments.source;
  const SliceRecord record = place.record(arguments.agenda);
  const float weight = source.weights != nullptr ? source.weights[number] : 1.F;
  record.numbers()[place.in_slice] = number;
  record.weights()[place.in_slice] = real ? weight : 0.F;
  if (arguments.agenda.refers_to_targets != 0) {
    record.source_rows()[place.in_slice] = number;
    return;
  }
  const i64 targets = arguments.agenda.targets;
  for (int i = 0; i < targets; ++i)
    record.targets()[place.in_slice * targets + i] = source.targets[number * targets + i];
}

/// Fills the same place in `kAgendaStepsAThread` steps.
SNAPFIT_DEVICE void write_rows(const AgendaArguments& arguments, AgendaRow place) {
  const Teams& teams = arguments.teams;
  const Batching& batching = teams.batching;
  const DeviceMember& member = teams.members[teams.member(place.team)];
  const u32 member_rows = member.row_count;
  const int end = lesser(place.step + kAgendaStepsAThread, arguments.agenda.steps_with_slices());
  i64 epoch = teams.epoch(place.team, place.step);
  u32 step_in_epoch = static_cast<u32>(teams.step(place.team, place.step) - epoch * batching.steps_per_epoch);
  for (; place.step < end; ++epoch, step_in_epoch = 0) {
    const RowOrder order(batching, member.settings.seed, epoch, member_rows, member.rows);
    for (; place.step < end && step_in_epoch < batching.steps_per_epoch; ++place.step, ++step_in_epoch) {
      const Batch batch = batch_in_epoch(batching, member_rows, epoch, step_in_epoch);
      // A filler repeats a real row: its values are then as finite as the batch's, and no weight times them is 0.
      const bool real = place.row < batch.rows;
      const u32 row = real ? place.row : 0;
      const u32 number = arguments.source.gathered
                             ? arguments.source.gathered_batch(batching, teams.position(place.team),
                                                               teams.step(place.team, place.step)) +
                                   row
                             : order(batch.first + row);
      write_row(arguments, place, number, real);
    }
  }
}

/// What a training step does to a row before the first layer.
struct RowChanges {
  bool jitters = false;
  Jitter jitter{};
  const DropoutMask* masks = nullptr;
  u32 row_in_batch = 0;
};

SNAPFIT_DEVICE float input_value(const Packing& packing, i64 row, int feature, const RowChanges& changes) {
  const Extent& extent = packing.extent;
  if (feature >= extent.size()) return 0;
  int source = feature;
  if (changes.jitters) {
    const int pixel = feature % extent.pixels();
    const int moved = changes.jitter.source(pixel / extent.width, pixel % extent.width, extent.height, extent.width);
    source = moved < 0 ? -1 : feature - pixel + moved;
  }
  ValueAndSlope input{0};
  if (packing.expansion.runs != nullptr) {
    input.value = packing.expansion.input_at(packing.features, row, feature);
  } else if (source >= 0) {
    input.value = feature_at(packing.features, packing.type, row * extent.size() + source);
  }
  for (int i = 0; i < packing.chain.count; ++i) {
    input = apply(packing.chain.links[i], input, changes.masks, changes.row_in_batch * extent.size() + feature);
  }
  return input.value;
}

/// A warp's work.
SNAPFIT_DEVICE void pack_row(const Packing& packing, i64 row, i64 destination, const RowChanges& changes) {
  const int pairs = packed_row_bytes(packed_words(packing.extent.size(), packing.exact)) / 4;
  const int numbers = packing.extent.size() - packing.exact;
  const int number_pairs = ceil_div(numbers, 2);
  u32* words = reinterpret_cast<u32*>(packing.packed) + destination * pairs;
  for (int i = lane_index(); i < number_pairs; i += 32) {
    const float low = input_value(packing, row, 2 * i, changes);
    const float high = 2 * i + 1 < numbers ? input_value(packing, row, 2 * i + 1, changes) : 0.F;
    words[i] =
        packing.precision == Precision::bf16 ? pack<Precision::bf16>(low, high) : pack<Precision::fp16>(low, high);
  }
  for (int i = lane_index(); i < pairs - number_pairs; i += 32)
    words[number_pairs + i] = __float_as_uint(input_value(packing, row, numbers + i, changes));
}

}  // namespace

/// A thread for each row of every `kAgendaStepsAThread`th step, or for each step if those are more.
extern "C" __global__ void write_agenda(const __grid_constant__ AgendaArguments arguments) {
  const u32 steps = arguments.agenda.step_count;
  if (grid_thread() < arguments.teams.count * steps) {
    write_step(arguments, static_cast<int>(grid_thread() / steps), static_cast<int>(grid_thread() % steps));
  }
  const AgendaRow place = agenda_row(arguments.agenda, grid_thread(), kAgendaStepsAThread);
  if (place.team < arguments.teams.count) write_rows(arguments, place);
}

/// A warp for each row.
extern "C" __global__ void pack_rows(const __grid_constant__ PackRowsArguments arguments) {
  const i64 position = arguments.range.first + grid_warp();
  if (position >= arguments.range.end(arguments.member)) return;
  pack_row(arguments.packing, arguments.range.row(arguments.member, position), grid_warp(), {});
}

/// A warp for each row of the agenda.
extern "C" __global__ void pack_batches(const __grid_constant__ PackBatchesArguments arguments) {
  const Teams& teams = arguments.teams;
  const AgendaRow place = agenda_row(arguments.agenda, static_cast<u32>(grid_warp()), 1);
  if (place.team >= teams.count) return;
  u32& number = place.record(arguments.agenda).numbers()[place.in_slice];
  u32 destination = (place.team * arguments.agenda.step_count + place.step) * teams.batching.size;
  if (place.row < teams.batching.size) {
    destination += place.row;
    const u64 seed = teams.members[teams.member(place.team)].settings.seed;
    pack_row(arguments.packing, number, destination,
             {changes_images(arguments.augment),
              jitter_for(arguments.augment, seed, teams.step(place.team, place.step), place.row),
              masks_of(arguments.agenda.step(place.team, place.step)), place.row});
  }
  __syncwarp();
  if (lane_index() == 0) number = destination;
}

/// A block of one warp for each slot of each team.
extern "C" __global__ void sum_losses(const __grid_constant__ SumLossesArguments arguments) {
  const Teams& teams = arguments.teams;
  const int team = static_cast<int>(blockIdx.x) / arguments.slots;
  const i64 epoch = teams.epoch(team, 0) + blockIdx.x % arguments.slots;
  if (epoch > teams.epoch(team, teams.steps - 1)) return;
  const float* parts = arguments.losses + i64{blockIdx.x} * arguments.parts;
  float sum = 0;
  for (int i = lane_index(); i < arguments.parts; i += 32) sum += parts[i];
  sum = LaneGroup<32>::sum(sum);
  if (lane_index() == 0)
    arguments.totals[teams.position(team) * arguments.epochs + epoch - arguments.first_epoch] += sum;
}

}  // namespace snapfit::fused
