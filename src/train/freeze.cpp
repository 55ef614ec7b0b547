#include "train/freeze.hpp"

#include <set>

#include "core/format.hpp"

namespace snapfit {

std::vector<bool> frozen_nodes(const Design& design, const std::vector<int>& places) {
  if (places.empty()) return {};
  const std::string text = design.network.text();
  const auto count = static_cast<int>(design.network.layers().size());
  std::set<int> chosen;
  for (const int place : places) {
    if (place < -count || place >= count)
      fail("{} takes layers from {} to {} for \"{}\", not {}", "freeze"_option, -count, count - 1, text, place);
    chosen.insert(place < 0 ? place + count : place);
  }
  std::vector<bool> frozen(design.graph.nodes.size());
  std::set<int> with_weights;
  std::size_t held = 0;
  for (const ParameterTensor& tensor : design.graph.tensors) {
    if (!design.graph.learns(tensor)) continue;
    const int place = std::stoi(tensor.name);
    frozen[tensor.node] = chosen.contains(place);
    if (with_weights.insert(place).second && chosen.contains(place)) ++held;
  }
  if (held == with_weights.size()) fail("{} leaves nothing of \"{}\" to learn", "freeze"_option, text);
  if (held > 0) return frozen;
  std::vector<std::string> choices;
  choices.reserve(with_weights.size());
  for (const int place : with_weights) choices.push_back(std::to_string(place));
  fail("{} names no layer with weights; in \"{}\" those are {}", "freeze"_option, text, join(choices));
}

}  // namespace snapfit
