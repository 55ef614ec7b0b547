#include "module.hpp"

namespace snapfit::python {
namespace {

/// A matrix that takes over `values`.
nb::object matrix_of(std::vector<double> values, std::size_t columns) {
  const std::size_t rows = values.size() / columns;
  return array_of(std::move(values), {rows, columns});
}

nb::tuple predict(const Model& model, Rows& rows, const nb::dict& parameters, bool spread) {
  const PredictOptions options{runtime_from(parameters), spread, collect_into(rows.notices)};
  Predictions predictions = without_gil([&] { return model.predict(rows.data, options); });
  const std::size_t columns = predictions.names.size();
  return nb::make_tuple(matrix_of(std::move(predictions.values), columns),
                        matrix_of(std::move(predictions.spread), columns));
}

/// Each row's likeliest class, without the memory for all probabilities.
nb::object likeliest(const Model& model, Rows& rows, const nb::dict& parameters) {
  const PredictOptions options{.runtime = runtime_from(parameters), .notify = collect_into(rows.notices)};
  std::vector<double> classes;
  without_gil([&] {
    model.predict_in_blocks(rows.data, options, [&](std::size_t, const Predictions& block) {
      classes.insert(classes.end(), block.classes.begin(), block.classes.end());
    });
  });
  return matrix_of(std::move(classes), 1);
}

Metrics evaluate_rows(const Model& model, Rows& rows, const nb::dict& parameters) {
  const PredictOptions options{.runtime = runtime_from(parameters), .notify = collect_into(rows.notices)};
  return without_gil([&] { return model.evaluate(rows.data, options); });
}

std::vector<std::string> export_onnx(const Model& model, const nb::bytes& path, bool float64) {
  std::vector<std::string> notices;
  save_export(path.c_str(), to_onnx(model, {float64, collect_into(notices)}));
  return notices;
}

void export_c(const Model& model, const nb::bytes& path, const std::string& prefix, bool jacobian, bool spread) {
  save_export(path.c_str(), to_c(model, prefix, {jacobian, spread}));
}

nb::bytes pickled(const Model& model) {
  const std::string bytes = model.to_bytes();
  return nb::bytes(bytes.data(), bytes.size());
}

void unpickle(Model& model, const nb::bytes& bytes) {
  new (&model) Model(Model::from_bytes({bytes.c_str(), bytes.size()}));
}

std::map<std::string, std::vector<std::string>> overrides_of(const Model& model) {
  const Overrides overrides = model.summary().overrides;
  return {{"categorical", overrides.categorical},
          {"numeric", overrides.numeric},
          {"ignore", overrides.ignore},
          {"missing", overrides.missing}};
}

using Texts = std::map<std::string, std::string>;

std::optional<std::pair<Texts, Texts>> training_of(const Model& model) {
  if (!model.training()) return {};
  return std::pair(model.training()->options, model.training()->settings);
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("load", [](const nb::bytes& path) { return Model::load(path.c_str()); })
      .def("save", [](const Model& model, const nb::bytes& path) { model.save(path.c_str()); })
      .def("export_onnx", export_onnx)
      .def("export_c", export_c)
      .def("predict", predict)
      .def("likeliest", likeliest)
      .def("evaluate", evaluate_rows)
      .def("__getstate__", pickled)
      .def("__setstate__", unpickle)
      .def_prop_ro("text", [](const Model& model) { return model.network().text(); })
      .def_prop_ro("task", [](const Model& model) { return name_of(model.task()); })
      .def_prop_ro("loss", [](const Model& model) { return name_of(model.summary().loss); })
      .def_prop_ro("loss_arguments",
                   [](const Model& model) {
                     const ModelSummary summary = model.summary();
                     return summary.loss_argument ? std::vector{*summary.loss_argument} : summary.quantiles;
                   })
      .def_prop_ro("training", training_of)
      .def_prop_ro("members", &Model::members)
      .def_prop_ro("is_table", [](const Model& model) { return !model.summary().features.empty(); })
      .def_prop_ro("label_type", [](const Model& model) { return model.summary().label_type; })
      .def_prop_ro("overrides", overrides_of)
      .def_prop_ro("feature_count", [](const Model& model) { return model.summary().values_per_row; })
      .def_prop_ro("feature_names", [](const Model& model) { return model.summary().features; })
      .def_prop_ro("target_names", [](const Model& model) { return model.summary().targets; })
      .def_prop_ro("output_names", [](const Model& model) { return model.summary().outputs; });
}

}  // namespace snapfit::python
