// Weights in and out, and the formulas round them, as plain Python values.
#include <array>

#include "module.hpp"

namespace snapfit::python {
namespace {

using Arrays = std::map<std::string, nb::ndarray<const float, nb::c_contig, nb::device::cpu>>;

// In the order of their enumerations.
constexpr std::array kInputKinds = {"scaled", "bin", "wave", "equals", "gap", "rank", "lookup"};
constexpr std::array kDivisions = {"none", "all", "bytes", "typed"};
constexpr std::array kOutputKinds = {"scaled", "softmax", "sigmoid", "clipped"};

nb::dict arrays_of(const Model& model, std::size_t member) {
  nb::dict arrays;
  for (auto& [key, tensor] : state_dict(model, member)) {
    arrays[key.c_str()] = array_of(std::move(tensor.values), {tensor.shape.begin(), tensor.shape.end()});
  }
  return arrays;
}

Model import_arrays(const std::string& network, const Shape& input, const Arrays& arrays, const nb::dict& parameters,
                    const std::vector<std::string>& classes, ValueType class_type,
                    const std::vector<std::string>& missing) {
  StateDict weights;
  for (const auto& [key, array] : arrays) {
    weights[key] = {{array.shape_ptr(), array.shape_ptr() + array.ndim()}, {array.data(), array.data() + array.size()}};
  }
  const TrainOptions given = options_from(parameters);
  return import_model(
      Network::parse(network), input, weights,
      {given.task.value(), given.loss, given.quantiles, given.loss_argument, classes, class_type, missing});
}

nb::list describe_layers(const std::vector<Layer>& layers) {
  nb::list all;
  for (const Layer& layer : layers) {
    const std::string text = to_text(layer);
    nb::dict fields;
    fields["norm"] = nb::make_tuple(layer.norm.eps, layer.norm.momentum, layer.norm.scale);
    fields["name"] = text.substr(0, text.find('('));
    fields["kernel"] = layer.kernel;
    fields["stride"] = layer.stride;
    fields["pad"] = layer.pad;
    fields["dilation"] = layer.dilation;
    const HashGrid& grid = layer.grid;
    fields["grid"] = nb::make_tuple(grid.levels, grid.features, grid.entries, grid.base, grid.growth);
    fields["rate"] = layer.rate;
    fields["argument"] = layer.argument;
    fields["tables"] = layer.embeddings.size();
    fields["body"] = describe_layers(layer.body);
    all.append(fields);
  }
  return all;
}

nb::dict describe_formulas(const Model& model) {
  const Formulas formulas = formulas_of(model);
  nb::list columns;
  for (const ColumnFormula& column : formulas.columns) {
    const nb::object categories = column.categorical ? nb::cast(column.categories) : nb::none();
    columns.append(nb::make_tuple(column.name, column.missing, column.fill, categories));
  }
  nb::list inputs;
  for (const auto& [kind, column, a, b, c, gain] : formulas.inputs) {
    inputs.append(nb::make_tuple(kInputKinds.at(static_cast<std::size_t>(kind)), column, a, b, c, gain));
  }
  nb::list lookups;
  for (const auto& [keys, values] : formulas.lookups) lookups.append(nb::make_tuple(keys, values));
  nb::list views;
  for (const auto& [sources, weight] : formulas.views) views.append(nb::make_tuple(sources, weight));
  nb::dict fields;
  fields["views"] = views;
  fields["lookups"] = lookups;
  fields["columns"] = columns;
  fields["inputs"] = inputs;
  fields["largest_input"] = formulas.largest_input;
  fields["division"] = kDivisions.at(static_cast<std::size_t>(formulas.division));
  fields["channels_last"] = formulas.channels_last;
  fields["channel_centers"] = formulas.channel_centers;
  fields["channel_scales"] = formulas.channel_scales;
  fields["input"] = formulas.input;
  fields["layers"] = describe_layers(formulas.network.layers());
  fields["output"] = kOutputKinds.at(static_cast<std::size_t>(formulas.output));
  fields["centers"] = formulas.centers;
  fields["scales"] = formulas.scales;
  fields["rates"] = formulas.rates;
  fields["offset"] = nb::none();
  if (formulas.offset) fields["offset"] = std::pair(formulas.offset->column, formulas.offset->center);
  fields["probabilities"] = std::pair(formulas.least_probability, formulas.most_probability);
  return fields;
}

}  // namespace

void bind_weights(nb::module_& module) {
  module.def("state_dict", arrays_of);
  module.def("import_model", import_arrays);
  module.def("formulas_of", describe_formulas);
}

}  // namespace snapfit::python
