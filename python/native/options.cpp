// An estimator's parameters as the library's options. They go as text, which the library reads and checks.
#include <algorithm>
#include <utility>

#include "module.hpp"

namespace snapfit::python {
namespace {

std::string parameter_name(std::string_view option) {
  constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {
      {"group", "groups"}, {"seed", "random_state"}, {"spread", "return_std"},
      {"target", "y"},     {"targets", "y"},         {"weight", "sample_weight"}};
  std::string name(option);
  for (const auto& [flag, argument] : kRenamed) {
    if (flag == option) name = argument;
  }
  std::ranges::replace(name, '-', '_');
  return name;
}

/// Numbers are printed with all their digits, and a sequence has commas between its items.
std::string option_text(nb::object value) {
  if (nb::hasattr(value, "tolist")) value = value.attr("tolist")();
  const bool is_range = nb::isinstance(value, nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type)));
  if (!nb::isinstance<nb::tuple>(value) && !nb::isinstance<nb::list>(value) && !is_range)
    return nb::cast<std::string>(nb::str(value));
  std::string text;
  for (const nb::handle item : value) text += (text.empty() ? "" : ",") + option_text(nb::borrow(item));
  return text;
}

std::vector<std::string> recipe_parameters() {
  std::vector<std::string> names;
  for (const OptionInfo& option : list_options()) {
    if (option.identifies_run) names.push_back(parameter_name(option.name));
  }
  return names;
}

}  // namespace

std::string as_argument(std::string_view option) { return '`' + parameter_name(option) + '`'; }

TrainOptions options_from(const nb::dict& parameters) {
  static const auto kNames = [] {
    std::vector<std::pair<std::string_view, std::string>> names;
    for (const OptionInfo& option : list_options()) names.emplace_back(option.name, parameter_name(option.name));
    return names;
  }();
  TrainOptions options;
  for (const auto& [option, parameter] : kNames) {
    if (!parameters.contains(parameter.c_str())) continue;
    const nb::object value = parameters[parameter.c_str()];
    if (!value.is_none()) set_option(options, option, option_text(value));
  }
  options.runtime.keep_gpu = false;  // An estimator always has a `gpu`, so its 0 is no choice.
  options.runtime.on_compile = [](const Message& /*no_cause_for_a_warning*/) {};
  return options;
}

Network network_or_preset(const std::string& model, TrainOptions& options) {
  const bool names_preset = std::ranges::count(preset_names(), model) > 0;
  if (names_preset) options.preset = model;
  return names_preset || model.empty() ? Network() : Network::parse(model);
}

Runtime runtime_from(const nb::dict& parameters) { return options_from(parameters).runtime; }

void bind_options(nb::module_& module) {
  module.def("option_text", option_text, nb::arg().none());
  module.def("parameter_name", parameter_name);
  module.def("recipe_parameters", recipe_parameters);
}

}  // namespace snapfit::python
