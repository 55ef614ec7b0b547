#include "engine/fused/planner/row_lowering.hpp"

#include <algorithm>

#include "core/format.hpp"

namespace snapfit::fused {
namespace {

bool is_pooling(const Op& op) { return op.kind == Operation::maxpool || op.kind == Operation::avgpool; }

/// A pooling with a window of one pixel.
Op copy_of(const Extent& extent, bool passes_gradient) {
  return {.input = extent, .output = extent, .passes_gradient = static_cast<int>(passes_gradient)};
}

class RowLowering {
 public:
  explicit RowLowering(const Program& program) : ops_(program.ops) {
    plan_.masks = static_cast<int>(program.dropout.size());
    plan_.features = program.row_words();
    plan_.field.grid = program.grid;
    plan_.embedded_columns = program.categories();
    for (int i = 0; i < count(); ++i) {
      const bool follows_map = i > 0 && i == first_plain_ && ops_[i].input.pixels() > 1;
      if (ops_[i].needs_maps() || (follows_map && ops_[i].kind == Operation::identity)) first_plain_ = i + 1;
    }
    // On maps of one pixel, the end of a residual block looks like an operation on plain rows.
    while (first_plain_ > 0 && first_plain_ < count() && ends_block_of_maps()) ++first_plain_;
  }

  RowProgram run() && {
    Refusal refusal = add_stages();
    if (!refusal) refusal = add_plain_ops();
    plan_.op_count = static_cast<int>(plan_.ops.size());
    return {std::move(plan_), std::move(refusal)};
  }

 private:
  [[nodiscard]] int count() const { return static_cast<int>(ops_.size()); }
  [[nodiscard]] bool is_skipped(int tensor) const { return std::ranges::find(ops_, tensor, &Op::skip) != ops_.end(); }

  [[nodiscard]] bool ends_block_of_maps() const {
    const Op& next = ops_[first_plain_];
    const auto adds_map = [&](const Op& op) { return op.skip >= 0 && op.skip < first_plain_; };
    return (next.kind == Operation::batchnorm || next.kind == Operation::identity) &&
           ops_[first_plain_ - 1].output.pixels() == 1 &&
           std::any_of(ops_.begin() + first_plain_, ops_.end(), adds_map);
  }

  Refusal add_stages() {
    if (first_plain_ == 0) return {};
    ImagePlan& images = plan_.images;
    images.unfolding.image = images.maps[0].extent = ops_[0].input;
    for (int i = 0; i < first_plain_; ++i) {
      maps_.resize(i + 1, images.stage_count);
      const Op& op = ops_[i];
      if (op.kind == Operation::layernorm) return "it has no layernorm of feature maps";
      const bool pools_next =
          op.is_norm() && op.skip < 0 && i + 1 < first_plain_ && is_pooling(ops_[i + 1]) && !is_skipped(i + 1);
      if (Refusal reason = add_stage(pools_next ? ops_[++i] : op)) return reason;
      if (op.is_norm()) normalize_last_stage(op, pools_next);
    }
    if (!is_skipped(0)) unfold_first();
    // A convolution's map has gaps, which a plain operation cannot step over.
    const Op& last = ops_[first_plain_ - 1];
    return last.kind == Operation::conv ? add_stage(copy_of(last.output, true)) : Refusal();
  }

  Refusal add_stage(const Op& op) {
    ImagePlan& images = plan_.images;
    const Window& window = op.window;
    if (images.stage_count == kMaxStages)
      return formatted("it takes up to {} convolutions, normalisations and poolings", kMaxStages - 1);
    if (greater(op.input.channels, op.output.channels) > kMaxChannels)
      return formatted("it takes up to {} channels", kMaxChannels);
    if (op.kind != Operation::avgpool && window.height * window.width > kMaxTaps)
      return formatted("it takes windows of up to {} pixels", kMaxTaps);
    // A window that has nowhere to slide may as well step by its own size: then no two of them overlap.
    const bool still = op.kind != Operation::conv && op.output.pixels() == 1;
    const bool slides = op.kind == Operation::conv || is_pooling(op);
    images.stages[images.stage_count] = {.operation = slides ? op.kind : Operation::avgpool,
                                         .window_height = window.height,
                                         .window_width = window.width,
                                         .y_step = still ? window.height : window.stride,
                                         .x_step = still ? window.width : window.stride,
                                         .y_pad = window.y_pad,
                                         .x_pad = window.x_pad,
                                         .dilation = window.dilation,
                                         .passes_gradient = op.passes_gradient,
                                         .weights = op.weights,
                                         .biases = op.biases};
    images.maps[++images.stage_count] = {op.output, op.skip < 0 ? -1 : maps_[op.skip], op.chain};
    return {};
  }

  /// A chain that directly follows the normalisation is worked out again going back, and so needs no slopes kept.
  void normalize_last_stage(const Op& op, bool pools) {
    ImagePlan& images = plan_.images;
    StagePlan& stage = images.stages[images.stage_count - 1];
    stage.norm = norm_of(op, op.input.channels);
    stage.passes_gradient = op.passes_gradient;
    if (op.skip >= 0) return;
    stage.after_norm = op.chain;
    if (!pools) images.maps[images.stage_count].chain = {};
  }

  /// Lets the first convolution read whole rows of its window as channels, if that takes few tiles.
  void unfold_first() {
    ImagePlan& images = plan_.images;
    StagePlan& first = images.stages[0];
    Extent& extent = images.maps[0].extent;
    if (first.operation != Operation::conv || first.dilation > 1 || first.window_width * extent.channels > 32) return;
    images.unfolding = {extent, first.window_width, first.x_step, first.x_pad};
    extent = {first.window_width * extent.channels, extent.height, images.maps[1].extent.width};
    first.window_width = first.x_step = 1;
    first.x_pad = 0;
  }

  Refusal add_plain_ops() {
    if (count() - first_plain_ > kMaxOps) return formatted("it takes up to {} layers", kMaxOps);
    const Extent& last_map = plan_.images.maps[plan_.images.stage_count].extent;
    // The loss needs an operation to read from.
    if (first_plain_ == count()) ops_.push_back(copy_of(last_map, true));
    i64 weights = 0;
    for (int i = first_plain_; i < count(); ++i) {
      OpPlan op{ops_[i]};
      if (op.skip >= 0 && op.skip < first_plain_)
        return "it has no residual block that mixes feature maps and plain rows";
      if (op.skip >= 0) op.skip -= first_plain_;
      // A map has its values pixel by pixel, and only a dense layer can make up for that order.
      const int pixels = i == first_plain_ ? last_map.pixels() : 1;
      if ((pixels > 1 && !op.is_dense()) || (op.skip == 0 && last_map.pixels() > 1))
        return "it needs a dense layer after feature maps";
      op.matrix.input_pixels = pixels;
      op.input_tiles = pixels * ceil_div(op.inputs() / pixels, 16);
      op.unit_tiles = ceil_div(op.units(), 16);
      if (op.is_norm()) op.norm = norm_of(op, op.units());
      if (op.is_dense()) weights += i64{256} * op.input_tiles * op.unit_tiles;
      plan_.ops.push_back(op);
    }
    return weights > kMaxWeights ? Refusal(formatted("it takes up to {} weights", kMaxWeights)) : Refusal();
  }

  NormPlan norm_of(const Op& op, int features) {
    const NormPlan norm{.features = features,
                        .scales = op.weights,
                        .shifts = op.biases,
                        .running = op.kind == Operation::batchnorm ? op.statistics : -1,
                        .first_column = plan_.vector_columns};
    plan_.vector_columns += norm.columns();
    return norm;
  }

  std::vector<Op> ops_;
  int first_plain_ = 0;
  std::vector<int> maps_;  ///< The map that holds each tensor.
  RowPlan plan_;
};

}  // namespace

RowProgram lower_to_rows(const Program& program) {
  return program.refusal ? RowProgram{.refusal = program.refusal} : RowLowering(program).run();
}

}  // namespace snapfit::fused
