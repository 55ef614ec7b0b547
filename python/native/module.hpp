// The native half of the Python package. It only converts values: python/snapfit gives them their shape.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "snapfit/snapfit.hpp"

namespace snapfit::python {

namespace nb = nanobind;

/// Rows for the library, with the arrays that they borrow and the notices that reading them gave.
struct Rows {
  Dataset data;
  nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu> borrowed;
  std::vector<std::string> notices;
};

/// Taking the GIL from a busy thread costs milliseconds, so Python is visited no more often than this.
inline constexpr std::chrono::milliseconds kTimeBetweenVisits(50);

/// Spells an option as Python's argument.
std::string as_argument(std::string_view option);

/// An error or a notice as Python shows it, which is often on a terminal.
inline std::string shown(const Message& message) { return printable(message.spelled(as_argument)); }

inline Notify collect_into(std::vector<std::string>& notices) {
  return [&notices](const Message& notice) { notices.push_back(shown(notice)); };
}

/// Runs `work` while other Python threads may run.
template <class Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

/// A NumPy array that takes over `values`.
template <class T>
nb::object array_of(std::vector<T> values, const std::vector<std::size_t>& shape) {
  values.reserve(1);  // NumPy wants an address even for no rows
  auto* const kept = new std::vector(std::move(values));
  const nb::capsule owner(kept, [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  return nb::ndarray<nb::numpy, T>(kept->data(), shape.size(), shape.data(), owner).cast();
}

/// These read an estimator's parameters. An absent one, or None, keeps its default.
Runtime runtime_from(const nb::dict& parameters);
TrainOptions options_from(const nb::dict& parameters);

/// `model` is a network's text, or a preset's name, which goes to `options`, or empty.
Network network_or_preset(const std::string& model, TrainOptions& options);

nb::dict describe(const EngineInfo& engine);

void bind_options(nb::module_& module);
void bind_rows(nb::module_& module);
void bind_model(nb::module_& module);
void bind_derivatives(nb::module_& module);
void bind_weights(nb::module_& module);
void bind_training(nb::module_& module);
void bind_trainer(nb::module_& module);

}  // namespace snapfit::python
