#include "trained/model_parts.hpp"

#include "core/format.hpp"

namespace snapfit {

Design make_design(const Network& network, Encoding encoding) {
  if (takes_signals(network) == encoding.channels.empty())
    fail("a model needs layers for signals if its rows are encoded as signals, and only then");
  Design design{.network = with_embeddings(network, encoding)};
  design.graph = build_graph(design.network, input_shape(encoding), encoding.loss);
  if (design.graph.outputs() != encoding.outputs) {
    fail("the model has {} outputs, but its targets need {}", design.graph.outputs(), encoding.outputs);
  }
  design.encoding = std::move(encoding);
  return design;
}

std::shared_ptr<const ModelParts> make_parts(Design design, std::vector<Weights> members,
                                             std::optional<TrainingRecord> training) {
  for (const Weights& weights : members) {
    if (std::cmp_not_equal(weights.size(), design.graph.parameters)) {
      fail("the model needs {} weights, not {}", design.graph.parameters, weights.size());
    }
  }
  auto parts = std::make_shared<ModelParts>();
  static_cast<Design&>(*parts) = std::move(design);
  parts->members = std::move(members);
  parts->class_names = class_names(parts->encoding);
  parts->training = std::move(training);
  return parts;
}

}  // namespace snapfit
