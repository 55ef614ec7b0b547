#include "snapfit/weights.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/signals.hpp"
#include "snapfit/names.hpp"
#include "trained/model_parts.hpp"

namespace snapfit {
namespace {

void take_inputs_as_given(const Shape& input, Encoding& encoding) {
  if (input.size() == 1) {
    encoding.source = Source::array;
    for (int i = 0; i < input.front(); ++i) encoding.features.push_back({.name = formatted("column_{}", i + 1)});
    return;
  }
  encoding.source = Source::pixels;
  encoding.pixel_shape = input;
  // Nothing is known of the training images, so no scale is guessed from the values of later ones.
  encoding.large_pixels = true;
}

void choose_loss(const Network& network, const ImportOptions& options, Encoding& encoding) {
  const bool has_sigmoids =
      options.task == Task::multilabel || encoding.outputs == 1 || network.layers().back() == layers::sigmoid();
  const Loss for_classes = has_sigmoids ? Loss::binary_cross_entropy : Loss::cross_entropy;
  encoding.loss = options.loss.value_or(options.task == Task::regression ? Loss::mse : for_classes);
  const bool are_labels = encoding.loss == Loss::binary_cross_entropy && encoding.outputs > 1;
  encoding.task = options.task == Task::classification && are_labels ? Task::multilabel : options.task;
  if (!loss_suits(encoding.loss, encoding.task)) {
    fail("the loss {} does not suit {}", name_of(encoding.loss), name_of(encoding.task));
  }
  encoding.loss_argument = argument_for(encoding.loss, options.loss_argument);
  encoding.quantiles = options.quantiles;
  if (encoding.loss != Loss::quantile) {
    if (!options.quantiles.empty()) fail("quantiles need the quantile loss, not {}", name_of(encoding.loss));
    return;
  }
  if (encoding.quantiles.empty()) encoding.quantiles = {0.5F};
  check_quantiles(encoding.quantiles);
}

void name_targets(const ImportOptions& options, Encoding& encoding) {
  if (encoding.task == Task::regression) {
    if (!options.classes.empty()) fail("regression has no classes");
    const int each = encoding.loss == Loss::gaussian ? 2 : std::max(1, static_cast<int>(encoding.quantiles.size()));
    if (encoding.outputs % each != 0) {
      fail("the {} loss needs {} outputs for each target, but the network has {}", name_of(encoding.loss), each,
           encoding.outputs);
    }
    const int count = encoding.outputs / each;
    for (int i = 0; i < count; ++i) encoding.targets.push_back({count == 1 ? "target" : formatted("target_{}", i)});
    return;
  }
  const bool are_labels = encoding.task == Task::multilabel;
  if (encoding.outputs == 1 && encoding.loss == Loss::cross_entropy) fail("cross-entropy needs two outputs or more");
  const std::size_t count = are_labels ? encoding.outputs : std::max(encoding.outputs, 2);
  std::vector<std::string> names = options.classes;
  for (std::size_t i = 0; options.classes.empty() && i < count; ++i) {
    names.push_back(formatted("{}{}", are_labels ? "target_" : "", i));
  }
  if (const std::size_t different = std::set(names.begin(), names.end()).size();
      names.size() != count || different != count) {
    fail("a network with {} needs {} different {}, but {} were given", counted(encoding.outputs, "output"), count,
         are_labels ? "labels" : "classes", some_of(names));
  }
  if (!are_labels) {
    encoding.targets.push_back({.name = "label", .classes = names, .spelling = {.type = options.class_type}});
    return;
  }
  for (const std::string& name : names) encoding.targets.push_back({.name = name, .classes = {"0", "1"}});
}

void check_tensors(const Design& design, const StateDict& given) {
  const std::vector<ParameterTensor> tensors = design.graph.stored_tensors();
  for (const ParameterTensor& wanted : tensors) {
    const auto found = given.find(wanted.name);
    const std::string& label = design.graph.labels[wanted.node];
    if (found == given.end()) fail("the weights lack '{}', which {} needs", wanted.name, label);
    const auto& [shape, values] = found->second;
    if (!shape.empty() && shape != wanted.shape) {
      fail("the tensor '{}' is {}, but on rows of {} its layer, {}, needs {}", wanted.name, shape_text(shape),
           shape_text(input_shape(design.encoding)), label, shape_text(wanted.shape));
    }
    if (const std::size_t size = shape.empty() ? 1 : wanted.size; values.size() != size) {
      fail("the tensor '{}' has {}, but its shape needs {}", wanted.name, counted(values.size(), "value"), size);
    }
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      fail("the tensor '{}' has a value that is NaN or infinite", wanted.name);
    }
    if (wanted.role == ParameterRole::running_variance && std::ranges::min(values) < 0) {
      fail("the tensor '{}' has a negative variance", wanted.name);
    }
  }
  for (const auto& [key, tensor] : given) {
    if (std::ranges::count(tensors, key, &ParameterTensor::name) == 0) {
      fail("the tensor {} belongs to no layer of \"{}\"", in_quotes(key), design.network.text());
    }
  }
}

}  // namespace

StateDict state_dict(const Model& model, std::size_t member) {
  if (member >= model.members())
    fail("the model has {}, so none is number {}", counted(model.members(), "member"), member);
  StateDict tensors;
  for (const ParameterTensor& tensor : model.parts().graph.stored_tensors()) {
    const auto first = model.parts().members[member].begin() + tensor.offset;
    tensors[tensor.name] = {tensor.shape, {first, first + tensor.size}};
  }
  return tensors;
}

Model import_model(const Network& network, const Shape& input, const StateDict& weights, const ImportOptions& options) {
  Encoding encoding{.outputs = build_graph(network, input).outputs()};
  if (input.size() == 1 && std::cmp_greater(input.front(), limits::kColumns)) {
    fail("there are {} features, and the limit is {}", input.front(), limits::kColumns);
  }
  if (takes_signals(network)) {
    take_signals_as_given(input, encoding);
  } else {
    take_inputs_as_given(input.size() == 2 ? Shape{1, input[0], input[1]} : input, encoding);
  }
  encoding.overrides.missing = options.missing;
  choose_loss(network, options, encoding);
  name_targets(options, encoding);
  // A model must load again once it is saved, so it passes the checks of a file.
  Design design = make_design(network, encoding_from_json(encoding_to_json(encoding)));
  check_tensors(design, weights);
  std::vector<Weights> members(1, Weights(design.graph.parameters));
  for (const ParameterTensor& tensor : design.graph.stored_tensors()) {
    const std::vector<float>& values = weights.at(tensor.name).values;
    for (int i = 0; i < tensor.size; ++i) members.front()[tensor.offset + i] = values[values.size() == 1 ? 0 : i];
  }
  return Model(make_parts(std::move(design), std::move(members)));
}

}  // namespace snapfit
