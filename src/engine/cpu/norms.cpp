// Batch and layer normalisation.
#include <algorithm>

#include "core/normalization.hpp"
#include "engine/cpu/operations.hpp"

namespace snapfit::cpu {

/// Calls `add(block, offset, sums)` for each part of the batch, and totals the two lines of sums that
/// it adds to at the start of the layer's `sums`.
template <class Add>
void Operations::sum_columns(const Node& node, const Add& add) const {
  const Block whole = plan_.layer(node).input.block(rows_);
  float* sums = layers_[node.index].sums;
  const i64 size = 2 * whole.width;
  const i64 parts = lesser(kSumParts, ceil_div<i64>(whole.rows, 64));
  pass_.team.run(parts, 4 * whole.rows * whole.width / kernels_.lanes, [&](i64 part, int /*worker*/) {
    const i64 first = whole.rows * part / parts;
    std::fill_n(sums + part * size, size, 0.F);
    add(Block{whole.rows * (part + 1) / parts - first, whole.width, whole.pitch}, first * whole.pitch,
        sums + part * size);
  });
  kernels_.add_column_sums({parts - 1, size, size}, sums + size, sums);
}

void Operations::measure_batch(const Node& node) const {
  const LayerPlan& layer = plan_.layer(node);
  const Tensors& tensors = layers_[node.index];
  const auto count = static_cast<float>(rows_ * layer.input.lines());
  sum_columns(node, [&](const Block& block, i64 offset, float* sums) {
    kernels_.add_column_sums(block, tensors.input + offset, sums);
  });
  for (i64 i = 0; i < layer.input.columns(); ++i) tensors.means[i] = tensors.sums[i] / count;
  sum_columns(node, [&](const Block& block, i64 offset, float* sums) {
    kernels_.add_centered_products(block, tensors.input + offset, tensors.means, tensors.input + offset, true, sums);
  });
  float* running = pass_.parameters + layer.statistics;
  for (i64 i = 0; i < layer.input.columns(); ++i) {
    const float variance = tensors.sums[i] / count;
    tensors.inverses[i] = inverse_deviation(variance, node.epsilon);
    update_running_statistics(tensors.means[i], variance, count, running[i], running[layer.input.width() + i],
                              node.momentum);
  }
}

ColumnNorm Operations::column_norm(const Node& node) const {
  const LayerPlan& layer = plan_.layer(node);
  const Tensors& tensors = layers_[node.index];
  return {tensors.means, tensors.inverses, pass_.parameters + layer.weights, pass_.parameters + layer.biases};
}

void Operations::batchnorm(const Node& node, Mode mode) {
  stage(node);
  const LayerPlan& layer = plan_.layer(node);
  const Tensors& tensors = layers_[node.index];
  if (mode == Mode::training) {
    measure_batch(node);
  } else {
    const float* running = pass_.parameters + layer.statistics;
    for (i64 i = 0; i < layer.input.columns(); ++i) {
      tensors.means[i] = running[i];
      tensors.inverses[i] = inverse_deviation(running[layer.input.width() + i], node.epsilon);
    }
  }
  for_rows(node, 3, [&](const Rows& rows) {
    kernels_.normalize_columns(layer.input.block(rows.count), column_norm(node), tensors.input + rows.input,
                               tensors.before_activation + rows.output);
    finish(node, rows);
  });
}

/// Leaves the two means of `normalization_gradient` in the layer's `sums`.
void Operations::batchnorm_parameter_gradients(const Node& node) const {
  const LayerPlan& layer = plan_.layer(node);
  const Tensors& tensors = layers_[node.index];
  const ColumnNorm norm = column_norm(node);
  sum_columns(node, [&](const Block& block, i64 offset, float* sums) {
    const float* gradient = tensors.output_gradient + offset;
    kernels_.add_column_sums(block, gradient, sums);
    kernels_.add_centered_products(block, tensors.input + offset, norm.means, gradient, false, sums + block.width);
  });
  float* gradients = tensors.sums;
  float* products = tensors.sums + layer.input.width();
  const auto count = static_cast<float>(rows_ * layer.input.lines());
  for (i64 i = 0; i < layer.input.columns(); ++i) {
    products[i] *= norm.inverses[i];
    pass_.gradients[layer.biases + i] += gradients[i];
    pass_.gradients[layer.weights + i] += products[i];
    gradients[i] *= norm.scales[i] / count;
    products[i] *= norm.scales[i] / count;
  }
}

void Operations::batchnorm_backward(const Node& node) {
  // Running statistics do not depend on the rows, so in inference the sums stay zero.
  if (pass_.gradients != nullptr) batchnorm_parameter_gradients(node);
  if (!node.passes_gradient) return;
  const LayerPlan& layer = plan_.layer(node);
  const Tensors& tensors = layers_[node.index];
  const ColumnNorm norm = column_norm(node);
  for_rows(node, 4, [&](const Rows& rows) {
    kernels_.normalize_columns_backward(layer.input.block(rows.count), norm, tensors.sums,
                                        tensors.sums + layer.input.width(), tensors.input + rows.input,
                                        tensors.output_gradient + rows.output, tensors.input_gradient + rows.input);
    pass_back(node, rows);
  });
}

RowNorm Operations::row_norm(const Node& node, i64 first_row) const {
  const LayerPlan& layer = plan_.layer(node);
  const Tensors& tensors = layers_[node.index];
  return {.mask = layer.mask.data(),
          .count = static_cast<float>(node.input.size()),
          .scales = pass_.parameters + layer.weights,
          .biases = pass_.parameters + layer.biases,
          .means = tensors.means + first_row,
          .inverses = tensors.inverses + first_row};
}

void Operations::layernorm(const Node& node) {
  const Tensors& tensors = layers_[node.index];
  const i64 size = plan_.layer(node).input.row_size();
  for_rows(node, 6, [&](const Rows& rows) {
    kernels_.normalize_rows({rows.count, size, size}, row_norm(node, rows.first), tensors.input + rows.input,
                            tensors.before_activation + rows.output);
    finish(node, rows);
  });
}

void Operations::layernorm_parameter_gradients(const Node& node) const {
  const LayerPlan& layer = plan_.layer(node);
  const Tensors& tensors = layers_[node.index];
  const i64 size = layer.input.row_size();
  const i64 vectors = size / kernels_.lanes;
  pass_.team.split(vectors, 4 * rows_ * vectors, [&](i64 first, i64 count) {
    const i64 column = first * kernels_.lanes;
    const Block block{rows_, count * kernels_.lanes, size};
    kernels_.add_column_sums(block, tensors.output_gradient + column, pass_.gradients + layer.biases + column);
    kernels_.add_row_scale_gradients(block, row_norm(node, 0), tensors.input + column, tensors.output_gradient + column,
                                     pass_.gradients + layer.weights + column);
  });
}

void Operations::layernorm_backward(const Node& node) {
  if (pass_.gradients != nullptr) layernorm_parameter_gradients(node);
  if (!node.passes_gradient) return;
  const Tensors& tensors = layers_[node.index];
  const i64 size = plan_.layer(node).input.row_size();
  for_rows(node, 6, [&](const Rows& rows) {
    kernels_.normalize_rows_backward({rows.count, size, size}, row_norm(node, rows.first), tensors.input + rows.input,
                                     tensors.output_gradient + rows.output, tensors.input_gradient + rows.input);
    pass_back(node, rows);
  });
}

}  // namespace snapfit::cpu
