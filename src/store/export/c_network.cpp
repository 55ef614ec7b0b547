// A graph's nodes as C: a plain function for each kind that is used, and a call for each node.
#include <algorithm>
#include <set>

#include "core/format.hpp"
#include "model/image_views.hpp"
#include "model/layer_definition.hpp"
#include "snapfit/names.hpp"
#include "store/export/c_parts.hpp"
#include "store/export/trace.hpp"

namespace snapfit::c99 {
namespace {

std::string step_text(const TracedStep& step, const std::vector<std::string>& texts) {
  const auto operand = [&](std::size_t i) { return texts[step.operands[i]]; };
  if (step.operation == nullptr) return step.constant ? literal(*step.constant) : "z";
  if (step.operands.size() == 1) return formatted("{}({})", step.operation->c, operand(0));
  if (step.operands.size() == 2) return formatted("({} {} {})", operand(0), step.operation->c, operand(1));
  return formatted("({} ? {} : {})", operand(0), operand(1), operand(2));
}

/// Returns the name of the function of `z`. A value that is used twice gets a name too.
std::string define_formula(std::string_view role, const std::vector<TracedStep>& steps, const Node& node, Code& code) {
  std::string body;
  std::vector<std::string> texts;
  for (const TracedStep& step : steps) {
    texts.push_back(step_text(step, texts));
    if (step.operation == nullptr || step.uses < 2) continue;
    body += formatted("  const float v{} = {};\n", texts.size(), texts.back());
    texts.back() = formatted("v{}", texts.size());
  }
  // The argument is part of the formula, so a layer that has one gets a function of its own.
  const std::string own = node.activation.argument == 1 ? "" : formatted("_{}", node.index + 1);
  const std::string name = formatted("{}_{}{}", role, name_of(node.activation.kind), own);
  code.functions.insert(formatted("\nstatic float {}(float z) {{\n{}  return {};\n}}\n", name, body, texts.back()));
  return name;
}

/// Each tensor's slot in the work area, or -1 for the input. A slot is used again once nothing reads it.
std::vector<int> assign_slots(const Graph& graph) {
  std::vector<int> slots = {-1};
  for (const Node& node : graph.nodes) {
    std::set<int> busy = {slots.back()};
    for (const Node& later : std::span(graph.nodes).subspan(node.index)) {
      if (later.operation == Operation::add && later.skip <= node.index) busy.insert(slots[later.skip]);
    }
    int slot = 0;
    while (busy.contains(slot)) ++slot;
    slots.push_back(node.operation == Operation::dropout ? slots.back() : slot);
  }
  return slots;
}

class NetworkWriter {
 public:
  explicit NetworkWriter(const Graph& graph) : graph_(graph), slots_(assign_slots(graph)) {
    std::vector<std::size_t> sizes(std::ranges::max(slots_) + 1);
    for (const Node& node : graph.nodes) {
      const int slot = slots_[node.index + 1];
      if (slot >= 0) sizes[slot] = std::max<std::size_t>(sizes[slot], node.output.size());
    }
    for (std::size_t slot = 0; slot < sizes.size(); ++slot) {
      code_.line(formatted("float *const t{} = work + {};", slot, work_));
      work_ += sizes[slot];
    }
  }

  NetworkCode finish(std::string_view name) && {
    for (const Node& node : graph_.nodes) {
      definition_of(graph_.layers[node.index].kind)
          .to_c({code_, graph_, node, tensor(node.index), tensor(node.index + 1), tensor(node.skip)});
      activate_all(node, tensor(node.index + 1));
    }
    return {formatted("{}\nstatic const float *{}(const float *w, const float *input, float *work) {{\n{}  "
                      "return {};\n}}\n",
                      join({code_.functions.begin(), code_.functions.end()}, ""), name, code_.body,
                      tensor(slots_.size() - 1)),
            work_, code_.functions};
  }

 private:
  [[nodiscard]] std::string tensor(std::size_t index) const {
    return slots_[index] < 0 ? "input" : formatted("t{}", slots_[index]);
  }

  void activate_all(const Node& node, const std::string& y) {
    if (node.activation == Activation::identity) return;
    code_.for_each(node.output.size(), formatted("{0}[i] = {1}({0}[i]);", y, define_activation(node, code_)));
  }

  const Graph& graph_;
  std::vector<int> slots_;
  Code code_;
  std::size_t work_ = 0;
};

constexpr std::string_view kViews = R"(
static const int view_sources[{views}][{pixels}] = {sources};
static const float view_weights[{views}] = {weights};

static void show_view(long view, const float *image, float *shown) {{
  for (long i = 0; i < {inputs}; ++i) shown[i] = image[i - i % {pixels} + view_sources[view][i % {pixels}]];
}}

static const float *forward(const float *w, const float *input, float *work) {{
  float *const shown = work + {work};
  float *const sums = shown + {inputs};
  for (long i = 0; i < {outputs}; ++i) sums[i] = 0;
  for (long view = 0; view < {views}; ++view) {{
    show_view(view, input, shown);
    const float *const outputs = forward_view(w, shown, work);
    for (long i = 0; i < {outputs}; ++i) sums[i] += view_weights[view] * outputs[i];
  }}
  return sums;
}}
)";

}  // namespace

std::string define_activation(const Node& node, Code& code) {
  return define_formula("apply", trace(node.activation), node, code);
}

std::string define_slope(const Node& node, Code& code) {
  return define_formula("slope_of", trace_slope(node.activation), node, code);
}

NetworkCode network_code(const Graph& graph, Tta tta) {
  if (tta == Tta::none) return NetworkWriter(graph).finish("forward");
  NetworkCode code = NetworkWriter(graph).finish("forward_view");
  std::vector<std::string> tables;
  std::vector<float> weights;
  for (const ImageView& view : views_of(tta, graph.input)) {
    std::vector<std::string> sources;
    sources.reserve(view.sources.size());
    for (const int source : view.sources) sources.push_back(std::to_string(source));
    tables.push_back(braced(sources));
    weights.push_back(view.weight);
  }
  using fmt::arg;
  code.text += formatted(fmt::runtime(kViews), arg("views", weights.size()), arg("pixels", graph.input.pixels()),
                         arg("sources", braced(tables)), arg("weights", literals(weights)), arg("work", code.work),
                         arg("inputs", graph.input.size()), arg("outputs", graph.outputs()));
  code.work += graph.input.size() + graph.outputs();
  return code;
}

}  // namespace snapfit::c99
