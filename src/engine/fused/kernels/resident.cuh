// The training loop of the resident layout.
#include "engine/fused/kernels/cluster_sum.cuh"
#include "engine/fused/kernels/resident_layer.cuh"
#include "engine/fused/kernels/row_feed.cuh"
#include "engine/fused/kernels/team_barrier.cuh"

namespace snapfit::fused {

using Layers = ResidentLayers<kPlan.layer_count>;

/// A cluster divides the first layer's units, which are the second layer's inputs. Only that layer's
/// sums cross blocks; each block then runs the rest of the network for itself.
template <int kBlocks = kPlan.cluster>
SNAPFIT_DEVICE void forward(const Slice& slice, const Layers& layers, const RowFeed& feed, ClusterSum& sum) {
  // With two stages the next rows cannot wait for the exchange to show that their place is free.
  constexpr bool kRefillEarly = kBlocks > 1 && kPlan.stages == 2;
  const char* published = in_shared(kPlan.published_at);
  if constexpr (kRefillEarly) cluster_arrive_relaxed();
  if constexpr (kPlan.first_in_registers != 0) {
    forward_layer<0>(slice, static_cast<const ResidentLayer<0>&>(layers), published);
  } else {
    forward_layer<0>(slice, published_weights<0>(published), published);
  }
  if constexpr (kBlocks > 1) {
    constexpr int kSecond = lesser(kBlocks, 1);  // depends on the template, as a lone block may have one layer
    if constexpr (kRefillEarly) {
      cluster_wait();
      feed.refill_cluster();
    }
    multiply<kLayer<kSecond>.forward, true>(
        published_weights<kSecond>(published), rank_in_team() == 0 ? published_biases<kSecond>(published) : nullptr,
        outputs_of<0>(), [&](int tile, int group, const Sums& part) { sum.contribute(tile, group, part); });
    sum.collect([&](int tile, int group, const Sums& total) { finish_forward<kSecond>(slice, tile, group, total); });
    if constexpr (!kRefillEarly) feed.refill_cluster();
  }
  forward_from<(kBlocks > 1 ? 2 : 1)>(slice, published);
}

/// Each warp of the team sums a few columns of the replicas' gradients, always in the same order.
SNAPFIT_DEVICE void sum_columns(Sums* gradients) {
  constexpr int kColumns = kPlan.gradient_bytes / sizeof(Sums);
  constexpr int kTeamWarps = kPlan.team * kWarps;
  constexpr int kWanted = ceil_div(kColumns, kTeamWarps);
  constexpr int kWidth = kWanted > 16 ? 32 : kWanted > 8 ? 16 : kWanted > 4 ? 8 : kWanted > 2 ? 4 : 2;
  for_dealt<kColumns / kWidth, kTeamWarps>(warp_index() * kPlan.team + rank_in_team(), [&](int stripe) {
    Sums* column = gradients + stripe * kWidth + lane_index() % kWidth;
    Sums total{};
#pragma unroll 16
    for (int first = 0; first < kPlan.team; first += 32 / kWidth) {
      if (const int replica = first + lane_index() / kWidth; replica < kPlan.team) total += column[replica * kColumns];
    }
#pragma unroll
    for (int distance = kWidth; distance < 32; distance *= 2) {
#pragma unroll
      for (float& value : total.values) value += __shfl_xor_sync(kAllLanes, value, distance);
    }
    if (lane_index() < kWidth) column[kPlan.team * kColumns] = total;
  });
}

/// Replaces each replica's gradient with the sum of all, so that they stay equal to the bit.
SNAPFIT_DEVICE void sum_replicas(Layers& layers, char* gradients, TeamBarrier& barrier) {
  layers.for_each([&](auto& layer, auto) {
    layer.for_gradient(gradients + rank_in_team() * kPlan.gradient_bytes,
                       [](Sums& own, Sums& stored) { stored = own; });
  });
  barrier.arrive();
  barrier.wait();
  sum_columns(reinterpret_cast<Sums*>(gradients));
  barrier.arrive();
  barrier.wait();
  layers.for_each([&](auto& layer, auto) {
    layer.for_gradient(gradients + kPlan.team * kPlan.gradient_bytes, [](Sums& own, Sums& stored) { own = stored; });
  });
}

template <int kBlocks = kPlan.cluster>
SNAPFIT_DEVICE void train_resident(const TrainArguments& arguments) {
  constexpr bool kUpdateAtOnce = kPlan.updates_at_once != 0;
  char* workspace = arguments.workspace + team_index() * kWorkspace.bytes;
  const MemberState state{arguments.state, arguments.chosen[team_index()]};
  Layers layers;
  layers.for_each([&](auto& layer, auto) { layer.read(state); });
  if constexpr (kBlocks > 1) ClusterSum::open();
  ClusterSum sum;
  RowFeed feed(arguments, true);
  TeamBarrier barrier(arguments);
  LossTally tally;

  for (int step = 0; step < arguments.agenda.step_count; ++step) {
    layers.for_each([](auto& layer, auto) { layer.clear_gradient(); });
    Slice slice;
#pragma unroll 1
    for (int i = 0; i < kPlan.slices_each; ++i) {
      slice = feed.next();
      forward(slice, layers, feed, sum);
      tally.add(take_loss(slice));
      backward_from<kLast>(in_shared(kPlan.published_at));
      const Update update = update_of(*slice.step);
      __syncthreads();
      layers.for_each([&](auto& layer, auto index) {
        layer.template accumulate<kUpdateAtOnce>(inputs_of<decltype(index)::value>(slice.inputs), update);
      });
    }
    tally.end_step(arguments, slice.step->loss_slot);
    if constexpr (kPlan.row_blocks > 1) sum_replicas(layers, workspace, barrier);
    if constexpr (!kUpdateAtOnce) {
      const Update update = update_of(*slice.step);
      layers.for_each([&](auto& layer, auto) { layer.update(update); });
    }
  }
  // No block may leave while another can still write to its shared memory.
  if constexpr (kBlocks > 1) {
    cluster_arrive();
    cluster_wait();
  }
  layers.for_each([&](auto& layer, auto) { layer.write(state); });
}

}  // namespace snapfit::fused

extern "C" __global__ void __launch_bounds__(snapfit::fused::kThreads, snapfit::fused::kPlan.blocks_per_multiprocessor)
    train(const __grid_constant__ snapfit::fused::TrainArguments arguments) {
  snapfit::fused::train_resident(arguments);
}
