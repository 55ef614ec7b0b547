#include "engine/tiled/muon.hpp"

#include <utility>

#include "core/format.hpp"
#include "snapfit/names.hpp"

namespace snapfit::tiled {
namespace {

template <class T>
const T* on_device(const std::vector<T>& values, Arena& arena, gpu::Stream& stream) {
  T* copy = arena.make<T>(values.size());
  if (!values.empty()) stream.upload(copy, values.data(), values.size() * sizeof(T));
  return copy;
}

const Stretch& stretch_of(const Plan& plan, const ParameterTensor& weights) {
  return plan.parameters(plan.graph().nodes[weights.node]).weights;
}

/// The first of the slices that cover `stretch`, and the end of them.
std::pair<u32, u32> slices_in(const Stretch& stretch, std::span<const UpdateSlice> slices) {
  const auto is_inside = [&](u32 i) {
    return slices[i].quads > 0 && slices[i].offset >= stretch.offset &&
           slices[i].offset < stretch.offset + stretch.size;
  };
  u32 first = 0;
  while (first < slices.size() && !is_inside(first)) ++first;
  u32 end = first;
  while (end < slices.size() && is_inside(end)) ++end;
  return {first, end};
}

MatrixView view_of(const Tensor& tensor, u32 lines, u32 columns) {
  const u32 chunks = columns / (kChunkBytes / bytes_of(tensor.storage));
  return {.tensor = tensor, .lines = lines, .chunks = chunks, .group_stride = chunks};
}

}  // namespace

std::size_t Muon::bytes_needed(const Job& job, const Plan& plan) {
  std::size_t values = 0;
  for (const ParameterTensor* tensor : job.muon_matrices()) values += stretch_of(plan, *tensor).size;
  return values * (sizeof(float) + std::size_t{4} * bytes_of(plan.storage()));
}

Muon::Muon(const Job& job, const Plan& plan, std::span<const UpdateSlice> slices, Arena& arena, gpu::Stream& stream) {
  std::vector<MuonSlice> uses(slices.size());
  if (const ParameterTensor* head = job.graph.head()) {
    const auto [first, end] = slices_in(stretch_of(plan, *head), slices);
    for (u32 i = first; i < end; ++i) uses[i].group = muon::Group::head;
  }
  std::vector<MuonMatrix> matrices;
  std::size_t values = 0;
  for (const ParameterTensor* tensor : job.muon_matrices()) {
    const Stretch& stretch = stretch_of(plan, *tensor);
    const auto [first, end] = slices_in(stretch, slices);
    for (u32 i = first; i < end; ++i) uses[i] = {muon::Group::matrix, values + slices[i].offset - stretch.offset};
    const auto lines = static_cast<u32>(plan.layout(tensor->node + 1).padded_channels());
    matrices.push_back(
        {stretch.offset, values, lines, static_cast<u32>(stretch.size / lines), tensor->shape[0], first, end - first});
    values += stretch.size;
    largest_ = greater(largest_, matrices.back().size());
  }
  count_ = static_cast<u32>(matrices.size());
  uses_ = on_device(uses, arena, stream);
  matrices_ = on_device(matrices, arena, stream);
  if (matrices.empty()) return;
  directions_ = arena.make_each<float>(values);
  squares_ = arena.make_each<MuonSquares>(slices.size());
  factors_ = arena.make_each<muon::Factors>(count_);
  plan_rounds(matrices, values, plan, arena, stream);
}

void Muon::plan_rounds(const std::vector<MuonMatrix>& matrices, std::size_t values, const Plan& plan, Arena& arena,
                       gpu::Stream& stream) {
  const auto add_stage = [&](Role role, const std::vector<MuonProduct>& products, float factor, float share) {
    u32 tiles = 0;
    for (const MuonProduct& product : products) {
      tiles = greater(
          tiles, ceil_div<u32>(product.rows, kSmallTile.rows) * ceil_div<u32>(product.columns, kSmallTile.columns));
    }
    stages_.push_back({formatted("tiled_muon_{}_{}", role_name(role), name_of(plan.precision())),
                       {{tiles, count_}, kSmallTile.threads, kSmallTile.shared_bytes()},
                       {{}, on_device(products, arena, stream), factor, share}});
  };
  const u32 depth = kLineBytes / bytes_of(plan.storage());
  std::size_t square_values = 0;
  for (const MuonMatrix& matrix : matrices) {
    const std::size_t side = lesser(matrix.lines, matrix.columns);
    square_values += side * side;
  }
  const Tensor grams = arena.make_each(square_values, plan.storage());
  const Tensor polynomials = arena.make_each(square_values, plan.storage());
  first_copy_ = last_copy_ = arena.make_each(values, plan.storage());
  Tensor spare = arena.make_each(values, plan.storage());
  for (int round = 0; round < muon::kRounds; ++round) {
    std::vector<MuonProduct> first;
    std::vector<MuonProduct> second;
    std::vector<MuonProduct> third;
    std::size_t square = 0;
    for (const MuonMatrix& matrix : matrices) {
      const u32 side = lesser(matrix.lines, matrix.columns);
      const u32 length = greater(matrix.lines, matrix.columns);
      const MatrixView x = view_of(last_copy_ + matrix.start, side, length);
      const MatrixView gram = view_of(grams + square, side, side);
      const MatrixView polynomial = view_of(polynomials + square, side, side);
      first.push_back({x, x, {}, gram.tensor, side, side, ceil_div(length, depth)});
      second.push_back({gram, gram, gram.tensor, polynomial.tensor, side, side, ceil_div(side, depth)});
      third.push_back({polynomial, x, x.tensor, spare + matrix.start, side, length, ceil_div(side, depth)});
      square += std::size_t{side} * side;
    }
    add_stage(Role::forward, first, 1, 0);
    add_stage(Role::forward, second, muon::kC, muon::kB);
    add_stage(Role::data, third, 1, muon::kA);
    std::swap(last_copy_, spare);
  }
}

void Muon::run(Operations& operations, const gpu::Launch& launch, const UpdateSlice* slices,
               const WeightUpdate& update) const {
  constexpr u32 kWeightsPerThread = 4;
  operations.run(launch, MuonDirections{{}, slices, uses_, update, directions_, squares_});
  if (count_ == 0) return;
  const auto for_each_matrix = [&](std::size_t threads) {
    gpu::Launch all = launch_for_threads(threads);
    all.blocks.y = count_;
    return all;
  };
  const gpu::Launch over_weights = for_each_matrix(largest_ / kWeightsPerThread);
  operations.run(for_each_matrix(kThreads), MuonNorms{{}, matrices_, squares_, factors_});
  operations.run(over_weights, MuonStart{{}, matrices_, factors_, directions_, first_copy_});
  for (const Stage& stage : stages_) operations.run_named(stage.kernel, stage.launch, stage.arguments);
  operations.run(over_weights, MuonStep{{}, matrices_, factors_, last_copy_, update});
}

}  // namespace snapfit::tiled
