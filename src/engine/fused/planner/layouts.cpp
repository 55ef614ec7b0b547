#include "engine/fused/planner/layouts.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace snapfit::fused {
namespace {

std::span<LayerPlan> layers_of(Plan& plan) { return {plan.layers, static_cast<std::size_t>(plan.layer_count)}; }

/// The instructions that a lane spends on taking one piece of sums through a chain.
double finish_instructions(const Chain& chain) {
  double count = 16;
  for (const Pointwise& link : std::span(chain.links, chain.count)) {
    const bool piecewise = link.activation == Activation::relu || link.activation == Activation::leaky_relu;
    count += link.mask >= 0 ? 50 : piecewise ? 12 : link.activation == Activation::tanh ? 20 : 60;
  }
  return count;
}

/// Tries each arrangement of warps that the registers allow.
std::pair<Product, double> best_product(const Plan& plan, Product shape, WeightsIn place, const Chain& chain) {
  const int budget = plan.warps > 8 ? 4 : 8;
  const int fetched = place == WeightsIn::global ? 2 * budget : budget / 2;
  std::pair<Product, double> best = {shape, std::numeric_limits<double>::infinity()};
  for (shape.result_warps = 1; shape.result_warps <= plan.warps; shape.result_warps *= 2) {
    const int others = plan.warps / shape.result_warps;
    const int tiles_each = ceil_div(shape.result_tiles, shape.result_warps);
    for (const bool splits_depth : {false, true}) {
      if (splits_depth && (place != WeightsIn::global || others == 1 || shape.depth_tiles < 2 * others)) continue;
      shape.depth_warps = splits_depth ? ceil_div(shape.depth_tiles, ceil_div(shape.depth_tiles, others)) : 1;
      shape.group_warps = splits_depth ? 1 : lesser(others, shape.groups);
      for (shape.tiles_at_once = 1; shape.tiles_at_once <= lesser(tiles_each, splits_depth ? 1 : budget / 2);
           ++shape.tiles_at_once) {
        const int most_groups = splits_depth ? budget / 2 : budget / shape.tiles_at_once;
        shape.groups_at_once =
            lesser(shape.groups / shape.group_warps, static_cast<int>(std::bit_floor(unsigned(most_groups))));
        shape.depth_at_once = lesser(shape.depth_each(), fetched / shape.tiles_at_once);
        const double cycles = product_cycles(shape, place, chain);
        if (cycles < best.second) best = {shape, cycles};
      }
    }
  }
  return best;
}

double loss_cycles(const Plan& plan) {
  const int turns = ceil_div(plan.slice_rows * plan.loss_lanes, plan.threads());
  const int outputs = ceil_div(plan.objective.outputs, plan.loss_lanes);
  if (plan.objective.loss != Loss::cross_entropy) return cost::kBlockBarrier + turns * (80.0 + 30 * outputs);
  return cost::kBlockBarrier + turns * (180.0 + 60 * std::countr_zero(unsigned(plan.loss_lanes)) + 50 * outputs);
}

}  // namespace

Plan start_plan(const Problem& problem, Layout layout, int warps, int slice_rows) {
  Plan plan{.layout = layout,
            .precision = problem.precision,
            .objective = problem.objective,
            .moments = problem.moments,
            .masks = static_cast<int>(problem.stack.dropout.size()),
            .layer_count = static_cast<int>(problem.stack.layers.size()),
            .warps = warps,
            .slice_rows = slice_rows,
            .loaded_rows = lesser(slice_rows, problem.batch)};
  std::ranges::copy(problem.stack.layers, plan.layers);
  // As many lanes to a row as have outputs and threads to spare, but always whole warps.
  const int useful =
      lesser(static_cast<int>(std::bit_ceil(unsigned(plan.objective.outputs))), plan.threads() / slice_rows);
  plan.loss_lanes = std::clamp(useful, ceil_div(32, slice_rows), 32);
  return plan;
}

void divide_batch(Plan& plan, int batch, int blocks) {
  const int slices = ceil_div(batch, plan.slice_rows);
  plan.slices_each = ceil_div(slices, blocks);
  plan.row_blocks = ceil_div(slices, plan.slices_each);
}

double product_cycles(const Product& product, WeightsIn place, const Chain& chain) {
  const int turns = product.passes() * product.rounds();
  const int warps = product.result_warps * product.depth_warps * product.group_warps;
  const int sums = product.tiles_at_once * product.groups_at_once;
  const double steps = 1.0 * turns * product.depth_each();
  const double weight_bytes = steps * warps * product.tiles_at_once * kOperandBytes;
  double shared_bytes = steps * warps * product.groups_at_once * kPieceBytes + 2.0 * turns * product.partial_bytes();
  if (place == WeightsIn::shared) shared_bytes += weight_bytes;
  double cycles = greater(steps * greater(cost::kMmaLatency, sums * cost::kMmaIssue * cost::crowding(warps)),
                          shared_bytes / cost::kSharedBytesPerCycle);
  if (place == WeightsIn::global) {
    const double waits = turns * ceil_div(product.depth_each(), product.depth_at_once) * cost::kGlobalLatency;
    cycles = std::max(
        {cycles + cost::kGlobalLatency, waits, weight_bytes / cost::kGlobalBytesPerCycle + cost::kGlobalLatency / 2});
  }
  double finishing = sums * cost::crowding(warps) * finish_instructions(chain);
  if (product.depth_warps > 1)
    finishing = finishing / product.depth_warps + 2 * (cost::kBlockBarrier + cost::kSharedLatency);
  return cost::kBlockBarrier + cycles + turns * (2 * cost::kSharedLatency + finishing);
}

double plan_products(Plan& plan, WeightsIn place) {
  const bool training = plan.layout != Layout::forward;
  double cycles = training ? loss_cycles(plan) : 0;
  Arena published;
  for (LayerPlan& layer : layers_of(plan)) {
    const bool first = &layer == plan.layers;
    const int bytes = layer.unit_tiles * layer.input_tiles * kOperandBytes;
    const auto add = [&](Product& product, int results, int depth, const Chain& chain) {
      const auto [best, best_cycles] = best_product(plan, {results, depth, plan.groups()}, place, chain);
      product = best;
      cycles += best_cycles;
      return published.take(bytes);
    };
    layer.operands_at = first && plan.first_in_registers != 0
                            ? -1
                            : add(layer.forward, layer.unit_tiles, layer.input_tiles, layer.chain);
    layer.transposed_at = first || !training ? -1 : add(layer.backward, layer.input_tiles, layer.unit_tiles, {});
    layer.biases_at = published.take(16 * layer.unit_tiles * static_cast<int>(sizeof(float)));
  }
  plan.published_bytes = published.used();
  return cycles;
}

int partial_bytes(const Plan& plan) {
  int most = 0;
  for (const LayerPlan& layer : plan.layers)
    most = std::max({most, layer.forward.partial_bytes(), layer.backward.partial_bytes()});
  return most;
}

int logit_bytes(const Plan& plan) { return plan.slice_rows * plan.logit_stride() * static_cast<int>(sizeof(float)); }

int record_bytes(const Plan& plan) {
  return plan.records() *
         (Agenda::step_bytes(plan.masks) + Agenda::slice_bytes(plan.slice_rows, plan.objective.targets));
}

int tensor_bytes(const Plan& plan, const LayerPlan& layer) { return layer.unit_tiles * plan.groups() * kPieceBytes; }

void place_alternating_outputs(Plan& plan, Arena& shared) {
  for (int parity = 0; parity < 2; ++parity) {
    int bytes = 0;
    for (int i = parity; i < plan.layer_count - 1; i += 2) {
      plan.layers[i].outputs_at = shared.used();
      bytes = greater(bytes, tensor_bytes(plan, plan.layers[i]));
    }
    shared.take(bytes);
  }
}

std::vector<int> slice_sizes(int batch, int most) {
  std::vector<int> sizes = {8};
  while (sizes.back() < lesser(batch, most)) sizes.push_back(2 * sizes.back());
  return sizes;
}

std::vector<int> team_sizes(const Problem& problem) {
  const int all = problem.limits.multiprocessors;
  std::vector<int> sizes = {greater(1, all / problem.members)};
  for (int waves = 2; waves <= lesser(problem.members, 4); ++waves)
    sizes.push_back(greater(1, all / ceil_div(problem.members, waves)));
  for (int teams = 1; teams <= all; teams *= 2) sizes.push_back(all / teams);
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

}  // namespace snapfit::fused
