// Batch and layer normalisation. They differ only in which values are normalised together (a
// channel, or a row) and in which share a weight (a channel, or a feature).
#pragma once

#include "core/normalization.hpp"
#include "engine/element/layer_body.hpp"

namespace snapfit::element {

/// Splits a tensor into `sets` sets, in runs of `run` neighbouring values dealt round in turn.
struct Partition {
  i64 sets;
  i64 run;
  i64 values;

  [[nodiscard]] SNAPFIT_SHARED i64 set_of(i64 index) const { return index / run % sets; }

  template <class Term>
  [[nodiscard]] SNAPFIT_SHARED float sum(i64 set, Term term) const {
    float total = 0;
    for (i64 start = set * run; start < values; start += sets * run) {
      float part = 0;
      for (i64 index = start; index < start + run; ++index) part += term(index);
      total += part;
    }
    return total;
  }

  [[nodiscard]] SNAPFIT_SHARED float set_size() const { return static_cast<float>(values) / static_cast<float>(sets); }
};

struct GroupStatistics {
  float mean;
  float inverse;
  float mean_gradient;
  float mean_product;
};

struct NormView : NodeView {
  GroupStatistics* statistics;

  [[nodiscard]] SNAPFIT_SHARED Partition groups() const {
    if (node.operation == Operation::layernorm) return {rows, node.input.size(), input_count()};
    return {node.input.channels, node.input.pixels(), input_count()};
  }
  [[nodiscard]] SNAPFIT_SHARED Partition sharing() const {
    return node.operation == Operation::layernorm ? Partition{node.input.size(), 1, input_count()} : groups();
  }
  [[nodiscard]] SNAPFIT_SHARED float normalized(i64 index) const {
    const GroupStatistics& group = statistics[groups().set_of(index)];
    return (input[index] - group.mean) * group.inverse;
  }
  [[nodiscard]] SNAPFIT_SHARED float weight(i64 index) const {
    return parameters[node.weights + sharing().set_of(index)];
  }
  [[nodiscard]] SNAPFIT_SHARED float normalized_gradient(i64 index) const {
    return output_gradient[index] * weight(index);
  }
};

struct NormStatistics : NormView {
  bool use_running;

  [[nodiscard]] i64 count() const { return groups().sets; }
  SNAPFIT_SHARED void operator()(i64 group) const {
    float* running = parameters + node.statistics + group;
    if (use_running) {
      statistics[group] = {running[0], inverse_deviation(running[node.input.channels], node.epsilon), 0, 0};
      return;
    }
    const float size = groups().set_size();
    const float mean = groups().sum(group, [&](i64 i) { return input[i]; }) / size;
    const float variance = groups().sum(group, [&](i64 i) { return (input[i] - mean) * (input[i] - mean); }) / size;
    statistics[group] = {mean, inverse_deviation(variance, node.epsilon), 0, 0};
    if (node.operation == Operation::batchnorm) {
      update_running_statistics(mean, variance, size, running[0], running[node.input.channels], node.momentum);
    }
  }
};

struct NormForward : NormView {
  [[nodiscard]] i64 count() const { return output_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    finish(index, normalized(index) * weight(index) + parameters[node.biases + sharing().set_of(index)]);
  }
};

struct NormGradientMeans : NormView {
  [[nodiscard]] i64 count() const { return groups().sets; }
  SNAPFIT_SHARED void operator()(i64 group) const {
    const float size = groups().set_size();
    statistics[group].mean_gradient = groups().sum(group, [&](i64 i) { return normalized_gradient(i); }) / size;
    statistics[group].mean_product =
        groups().sum(group, [&](i64 i) { return normalized_gradient(i) * normalized(i); }) / size;
  }
};

struct NormParameterGradient : NormView {
  [[nodiscard]] i64 count() const { return sharing().sets; }
  SNAPFIT_SHARED void operator()(i64 set) const {
    parameter_gradients[node.weights + set] =
        sharing().sum(set, [&](i64 i) { return output_gradient[i] * normalized(i); });
    parameter_gradients[node.biases + set] = sharing().sum(set, [&](i64 i) { return output_gradient[i]; });
  }
};

struct NormInputGradient : NormView {
  [[nodiscard]] i64 count() const { return input_count(); }
  SNAPFIT_SHARED void operator()(i64 index) const {
    const GroupStatistics& group = statistics[groups().set_of(index)];
    input_gradient[index] = normalization_gradient(normalized_gradient(index), normalized(index), group.mean_gradient,
                                                   group.mean_product, group.inverse);
  }
};

template <LayerKind kLayer>
struct Norm : LayerBody<kLayer> {
  static constexpr bool kOverBatch = kLayer == LayerKind::batchnorm;

  static std::size_t scratch_bytes(const Node& node, std::size_t rows) {
    return (kOverBatch ? node.input.channels : rows) * sizeof(GroupStatistics);
  }
  static NormView view(const NodePass& at) { return {at.view, static_cast<GroupStatistics*>(at.scratch)}; }
  static void forward(const NodePass& at, auto& runner) {
    runner.run(NormStatistics{view(at), kOverBatch && !at.training});
    runner.run(NormForward{view(at)});
  }
  static void backward(const NodePass& at, auto& runner) {
    runner.run(NormParameterGradient{view(at)});
    if (!at.view.node.passes_gradient) return;
    runner.run(NormGradientMeans{view(at)});
    runner.run(NormInputGradient{view(at)});
  }
};

using NormLayers = Definitions<Norm<LayerKind::batchnorm>, Norm<LayerKind::layernorm>>;

#define SNAPFIT_NORM_BODIES(X) \
  X(NormStatistics) X(NormForward) X(NormGradientMeans) X(NormParameterGradient) X(NormInputGradient)

}  // namespace snapfit::element
