// The training loop of the two-phase layout: two barriers a step, whatever the depth.
#include "engine/fused/kernels/row_feed.cuh"
#include "engine/fused/kernels/team_barrier.cuh"
#include "engine/fused/kernels/weight_phase.cuh"

namespace snapfit::fused {

/// Takes a slice forward and back, and stages what the weight phase needs. Returns the thread's loss.
SNAPFIT_DEVICE float row_phase(const Slice& slice, const char* published, const StagedBatch& staged) {
  forward_from<0>(slice, published);
  const float loss = take_loss(slice);
  backward_from<kLast>(published);
  __syncthreads();
  for_each_constant<kPlan.layer_count>([&](auto layer) {
    constexpr int kIndex = decltype(layer)::value;
    constexpr LayerPlan kPlanned = kLayer<kIndex>;
    staged.store<kPlanned.input_tiles>(inputs_of<kIndex>(slice.inputs), kPlanned.staged_inputs, slice.first_row / 8);
    staged.store<kPlanned.unit_tiles>(deltas_of<kIndex>(), kPlanned.staged_deltas, slice.first_row / 8);
  });
  return loss;
}

SNAPFIT_DEVICE void train_in_two_phases(const TrainArguments& arguments) {
  char* workspace = arguments.workspace + team_index() * kWorkspace.bytes;
  const bool takes_rows = within<kPlan.row_blocks, kPlan.team>(rank_in_team());
  WeightPhase weights({arguments.state, arguments.chosen[team_index()]}, workspace);
  TeamBarrier barrier(workspace);
  RowFeed feed(arguments, takes_rows);
  LossTally tally;

  for (int step = 0; step < arguments.agenda.step_count; ++step) {
    barrier.arrive();
    const StepRecord record = *arguments.agenda.step(team_index(), step);
    Slice slice = feed.next();
    barrier.wait();
#pragma unroll 1
    for (int i = 0; takes_rows && i < kPlan.slices_each; ++i) {
      if (i > 0) slice = feed.next();
      tally.add(row_phase(slice, weights.published(), weights.staged()));
    }
    barrier.arrive();
    tally.end_step(arguments, record.loss_slot);
    barrier.wait();
    weights.step(update_of(record));
  }
  weights.write_back();
}

}  // namespace snapfit::fused

extern "C" __global__ void __launch_bounds__(snapfit::fused::kThreads, 1)
    train(const __grid_constant__ snapfit::fused::TrainArguments arguments) {
  snapfit::fused::train_in_two_phases(arguments);
}
