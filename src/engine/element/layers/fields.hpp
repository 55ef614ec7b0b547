// Fourier features and hash grids. Both are only ever the first layer, so they pass no gradient on.
#pragma once

#include "engine/element/layer_body.hpp"
#include "model/fields.hpp"

namespace snapfit::element {

struct FourierForward : NodeView {
  [[nodiscard]] i64 count() const { return output_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const int inputs = node.input.size();
    const i64 waves = node.output.size() / 2;
    const float turns =
        wave_turns(parameters + node.statistics + index % waves * inputs, input + index / (2 * waves) * inputs, inputs);
    finish(index, sin_of(wave_angle(turns, index / waves % 2 == 1)));
  }
};

/// One level of a grid.
struct LevelView : NodeView {
  GridLevel level;
  int features;
  int first_output;

  /// Calls `visit(parameter, weight)` for one feature of each corner round a row's point.
  template <class Visit>
  SNAPFIT_SHARED void for_corners(i64 row, int feature, Visit visit) const {
    with_grid_inputs(node.input.size(), [&](auto inputs) SNAPFIT_INLINE_LAMBDA {
      constexpr int kInputs = decltype(inputs)::kCount;
      const GridCell<kInputs> cell(level, [&](int i) SNAPFIT_INLINE_LAMBDA { return input[row * kInputs + i]; });
      for (int corner = 0; corner < 1 << kInputs; ++corner)
        visit(node.weights + (level.first + cell.entry(corner)) * features + feature, cell.weight(corner));
    });
  }
  [[nodiscard]] SNAPFIT_SHARED i64 output_index(i64 row, int feature) const {
    return row * node.output.size() + first_output + feature;
  }
};

struct GridForward : LevelView {
  [[nodiscard]] i64 count() const { return i64{rows} * features; }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const auto feature = static_cast<int>(index % features);
    float sum = 0;
    for_corners(index / features, feature, [&](int parameter, float weight) { sum += weight * parameters[parameter]; });
    finish(output_index(index / features, feature), sum);
  }
};

/// An element is one feature, in every vector of the level.
struct GridWeightGradient : LevelView {
  [[nodiscard]] i64 count() const { return features; }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const auto feature = static_cast<int>(index);
    for (int entry = level.first; entry < level.first + level.entries; ++entry)
      parameter_gradients[node.weights + entry * features + feature] = 0;
    for (i64 row = 0; row < rows; ++row) {
      const float gradient = output_gradient[output_index(row, feature)];
      for_corners(row, feature,
                  [&](int parameter, float weight) { parameter_gradients[parameter] += weight * gradient; });
    }
  }
};

struct Fourier : LayerBody<LayerKind::fourier> {
  static void forward(const NodePass& at, auto& runner) { runner.run(FourierForward{at.view}); }
  static void backward(const NodePass& /*at*/, auto& /*runner*/) {}
};

struct Grid : LayerBody<LayerKind::hashgrid> {
  template <class Body>
  static void run_levels(const NodePass& at, auto& runner) {
    const GridShape grid = grid_at(at.graph, at.view.node);
    for (int i = 0; i < grid.level_count; ++i)
      runner.run(Body{{at.view, grid.levels[i], grid.features, i * grid.features}});
  }
  static void forward(const NodePass& at, auto& runner) { run_levels<GridForward>(at, runner); }
  static void backward(const NodePass& at, auto& runner) { run_levels<GridWeightGradient>(at, runner); }
};

using FieldLayers = Definitions<Fourier, Grid>;

#define SNAPFIT_FIELD_BODIES(X) X(FourierForward) X(GridForward) X(GridWeightGradient)

}  // namespace snapfit::element
