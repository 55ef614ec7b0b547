#include "engine/cpu/field_layers.hpp"

#include <algorithm>
#include <array>

#include "model/fields.hpp"

namespace snapfit::cpu {
namespace {

/// For one corner of one level: most of it is waiting for the cache.
constexpr i64 kCornerCycles = 8;

/// Calls `visit(Known<inputs>, Known<features>)`.
template <class Visit>
void with_grid_sizes(const GridShape& grid, const Visit& visit) {
  with_grid_inputs(grid.inputs, [&](auto inputs) {
    with_grid_features(grid.features, [&](auto features) { visit(inputs, features); });
  });
}

/// One level's part in some rows.
struct LevelRows {
  GridLevel level;
  i64 count;
  const float* points;
  i64 point_pitch;
  i64 output_pitch;
};

template <int kInputs, int kFeatures>
void interpolate(const LevelRows rows, const float* table, float* outputs) {
  for (i64 row = 0; row < rows.count; ++row) {
    const GridCell<kInputs> cell(rows.level, [&](int i) { return rows.points[row * rows.point_pitch + i]; });
    std::array<float, kFeatures> sums{};
#pragma GCC unroll 16
    for (int corner = 0; corner < 1 << kInputs; ++corner) {
      const float* vector = table + i64{rows.level.first + cell.entry(corner)} * kFeatures;
      for (int i = 0; i < kFeatures; ++i) sums[i] += cell.weight(corner) * vector[i];
    }
    std::ranges::copy(sums, outputs + row * rows.output_pitch);
  }
}

template <int kInputs, int kFeatures>
void scatter(const LevelRows rows, const float* gradients, float* table) {
  for (i64 row = 0; row < rows.count; ++row) {
    const GridCell<kInputs> cell(rows.level, [&](int i) { return rows.points[row * rows.point_pitch + i]; });
    std::array<float, kFeatures> own{};
    std::copy_n(gradients + row * rows.output_pitch, kFeatures, own.begin());
#pragma GCC unroll 16
    for (int corner = 0; corner < 1 << kInputs; ++corner) {
      float* vector = table + i64{rows.level.first + cell.entry(corner)} * kFeatures;
      for (int i = 0; i < kFeatures; ++i) vector[i] += cell.weight(corner) * own[i];
    }
  }
}

}  // namespace

template <class ForSlopes>
void FieldLayers::pull(const Operations& engine, const Node& node, ForSlopes for_slopes) {
  const Operations::Tensors& tensors = engine.layers_[node.index];
  std::fill_n(tensors.input_gradient, engine.rows_ * engine.plan_.layer(node).input.row_size(), 0.F);
  for_slopes([&](i64 input, i64 output, float slope) {
    tensors.input_gradient[input] += slope * tensors.output_gradient[output];
  });
  engine.pass_back(node, engine.rows_of(node, 0, engine.rows_));
}

template <class ForSlopes>
void FieldLayers::push(const Operations& engine, const Node& node, ForSlopes for_slopes) {
  const Operations::Tensors& tensors = engine.layers_[node.index];
  std::fill_n(tensors.output, engine.rows_ * engine.plan_.layer(node).output.row_size(), 0.F);
  for_slopes([&](i64 input, i64 output, float slope) { tensors.output[output] += slope * tensors.input[input]; });
}

void FieldLayers::fourier(const Operations& engine, const Node& node, Mode /*mode*/) {
  const LayerPlan& layer = engine.plan_.layer(node);
  const Operations::Tensors& tensors = engine.layers_[node.index];
  const float* frequencies = engine.pass_.parameters + layer.statistics;
  const int inputs = node.input.size();
  const i64 waves = node.output.size() / 2;
  engine.for_rows(node, i64{inputs + 4} * engine.kernels_.lanes, [&](const Operations::Rows& share) {
    for (i64 row = share.first; row < share.first + share.count; ++row) {
      const Operations::Rows rows = engine.rows_of(node, row, 1);
      float* angles = tensors.output + rows.output;
      for (i64 wave = 0; wave < waves; ++wave) {
        const float turns = wave_turns(frequencies + wave * inputs, tensors.input + rows.input, inputs);
        angles[wave] = wave_angle(turns, false);
        angles[waves + wave] = wave_angle(turns, true);
      }
      engine.kernels_.activate(Activation::sin, layer.output.block(1), angles, angles);
    }
  });
}

template <class Visit>
void FieldLayers::for_fourier_slopes(const Operations& point, const Node& node, Visit visit) {
  const float* frequencies = point.pass_.parameters + point.plan_.layer(node).statistics;
  const float* outputs = point.layers_[node.index].output;
  const i64 inputs = node.input.size();
  const i64 waves = node.output.size() / 2;
  for (i64 row = 0; row < point.rows_; ++row) {
    const Operations::Rows rows = point.rows_of(node, row, 1);
    for (i64 wave = 0, sine = rows.output; wave < waves; ++wave, ++sine) {
      for (i64 i = 0; i < inputs; ++i) {
        const float speed = 2 * kPi * frequencies[wave * inputs + i];
        visit(rows.input + i, sine, speed * outputs[sine + waves]);
        visit(rows.input + i, sine + waves, -speed * outputs[sine]);
      }
    }
  }
}

void FieldLayers::fourier_backward(const Operations& engine, const Node& node) {
  if (node.passes_gradient) pull(engine, node, [&](auto visit) { for_fourier_slopes(engine, node, visit); });
}

void FieldLayers::fourier_tangent(const Operations& engine, const Node& node, const Operations& point) {
  push(engine, node, [&](auto visit) { for_fourier_slopes(point, node, visit); });
}

void FieldLayers::grid(const Operations& engine, const Node& node, Mode /*mode*/) {
  const GridShape grid = grid_at(engine.plan_.graph(), node);
  const LayerPlan& layer = engine.plan_.layer(node);
  const Operations::Tensors& tensors = engine.layers_[node.index];
  const float* table = engine.pass_.parameters + layer.weights;
  const i64 cycles = engine.rows_ * grid.level_count * (kCornerCycles << grid.inputs);
  engine.pass_.team.split(engine.rows_, cycles, [&](i64 first, i64 count) {
    const Operations::Rows rows = engine.rows_of(node, first, count);
    for (i64 i = 0; i < grid.level_count; ++i) {
      const LevelRows own{grid.levels[i], count, tensors.input + rows.input, layer.input.row_size(),
                          layer.output.row_size()};
      with_grid_sizes(grid, [&](auto inputs, auto features) {
        interpolate<inputs.kCount, features.kCount>(own, table, tensors.output + rows.output + i * grid.features);
      });
    }
  });
}

template <class Visit>
void FieldLayers::for_grid_slopes(const Operations& point, const Node& node, Visit visit) {
  const GridShape grid = grid_at(point.plan_.graph(), node);
  const float* table = point.pass_.parameters + point.plan_.layer(node).weights;
  const float* points = point.layers_[node.index].input;
  with_grid_inputs(grid.inputs, [&](auto inputs) {
    for (i64 row = 0; row < point.rows_; ++row) {
      const Operations::Rows rows = point.rows_of(node, row, 1);
      for (i64 level = 0; level < grid.level_count; ++level) {
        const GridCell<inputs.kCount> cell(grid.levels[level], [&](int i) { return points[rows.input + i]; });
        for (int corner = 0; corner < cell.kCorners; ++corner) {
          const float* vector = table + i64{grid.levels[level].first + cell.entry(corner)} * grid.features;
          for (int i = 0; i < inputs.kCount; ++i) {
            const float slope = cell.slope(corner, i);
            for (int j = 0; j < grid.features; ++j)
              visit(rows.input + i, rows.output + level * grid.features + j, slope * vector[j]);
          }
        }
      }
    }
  });
}

void FieldLayers::grid_backward(const Operations& engine, const Node& node) {
  if (node.passes_gradient) pull(engine, node, [&](auto visit) { for_grid_slopes(engine, node, visit); });
  if (engine.pass_.gradients == nullptr) return;
  const GridShape grid = grid_at(engine.plan_.graph(), node);
  const LayerPlan& layer = engine.plan_.layer(node);
  const Operations::Tensors& tensors = engine.layers_[node.index];
  float* table = engine.pass_.gradients + layer.weights;
  const i64 cycles = engine.rows_ * grid.level_count * (kCornerCycles << grid.inputs);
  // Threads share out the levels, so each sum has one order.
  engine.pass_.team.run(grid.level_count, cycles, [&](i64 i, int /*worker*/) {
    const LevelRows own{grid.levels[i], engine.rows_, tensors.input, layer.input.row_size(), layer.output.row_size()};
    with_grid_sizes(grid, [&](auto inputs, auto features) {
      scatter<inputs.kCount, features.kCount>(own, tensors.output_gradient + i * grid.features, table);
    });
  });
}

void FieldLayers::grid_tangent(const Operations& engine, const Node& node, const Operations& point) {
  push(engine, node, [&](auto visit) { for_grid_slopes(point, node, visit); });
}

}  // namespace snapfit::cpu
