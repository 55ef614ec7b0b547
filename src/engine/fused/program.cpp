#include "engine/fused/program.hpp"

#include <algorithm>

#include "core/format.hpp"

namespace snapfit::fused {
namespace {

class Lowering {
 public:
  explicit Lowering(const Graph& graph)
      : graph_(graph), program_{.input = graph.input, .embedded = graph.embedded}, skipped_(graph.nodes.size()) {
    for (const Node& node : graph.nodes) {
      if (node.operation == Operation::add) skipped_[node.skip] = true;
    }
  }

  Program run() && {
    for (const Node& node : graph_.nodes) {
      tensors_.push_back(static_cast<int>(program_.ops.size()));
      sealed_ = sealed_ || skipped_[node.index];
      add(node);
      if (node.activation != Activation::identity) add_link(node, {node.activation});
    }
    if (program_.dropout.size() > kMaxMasks)
      program_.refusal = formatted("it takes up to {} dropout layers", kMaxMasks);
    return std::move(program_);
  }

 private:
  void add(const Node& node) {
    switch (node.operation) {
      case Operation::identity: return;
      case Operation::dropout:
        program_.dropout.push_back({node.index, node.rate});
        return add_link(node, {.mask = static_cast<int>(program_.dropout.size()) - 1});
      case Operation::add:
        if (sealed_ || program_.ops.empty() || chain().count > 0 || program_.ops.back().skip >= 0) start_copy(node);
        program_.ops.back().skip = tensors_[node.skip];
        return;
      case Operation::dense:
      case Operation::conv:
      case Operation::maxpool:
      case Operation::avgpool:
      case Operation::batchnorm:
      case Operation::layernorm:
      case Operation::embed: return start(node);
      case Operation::other: return add_other(node);
    }
  }

  void add_other(const Node& node) {
    const LayerKind kind = graph_.layers[node.index].kind;
    if (kind != LayerKind::fourier && kind != LayerKind::hashgrid) {
      program_.refusal = formatted("it has no kernel for {}", graph_.labels[node.index]);
      return;
    }
    start(node);
    program_.ops.back().field = kind == LayerKind::fourier ? Field::fourier : Field::grid;
    if (kind == LayerKind::hashgrid) program_.grid = grid_at(graph_, node);
  }

  void start(const Node& node) {
    program_.ops.push_back({.kind = node.operation,
                            .input = node.input,
                            .output = node.output,
                            .window = node.window,
                            .weights = node.weights,
                            .biases = node.biases,
                            .statistics = node.statistics,
                            .passes_gradient = static_cast<int>(!program_.ops.empty() && last_has_deltas())});
    sealed_ = false;
  }

  void start_copy(const Node& node) {
    start({.operation = Operation::identity, .input = node.output, .output = node.output});
  }

  void add_link(const Node& node, Pointwise link) {
    if (sealed_ || chain().count == kMaxChain) start_copy(node);
    Chain& last = chain();
    last.links[last.count++] = link;
  }

  Chain& chain() { return program_.ops.empty() ? program_.input_chain : program_.ops.back().chain; }
  [[nodiscard]] bool last_has_deltas() const { return program_.ops.back().has_deltas(); }

  const Graph& graph_;
  Program program_;
  std::vector<bool> skipped_;  ///< By the graph's tensors.
  std::vector<int> tensors_;   ///< The program's tensor for each of the graph's.
  bool sealed_ = false;        ///< A residual block will read the last tensor as it now is.
};

}  // namespace

Scope Program::scope() const { return std::ranges::max(ops, {}, &Op::scope).scope(); }

bool Program::has(Operation kind) const { return std::ranges::find(ops, kind, &Op::kind) != ops.end(); }

bool Program::needs_maps() const { return std::ranges::any_of(ops, &Op::needs_maps); }

Program lower(const Graph& graph) { return Lowering(graph).run(); }

}  // namespace snapfit::fused
