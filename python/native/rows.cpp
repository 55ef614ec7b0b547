// Arrays and frames as data sets, by the rules that files are read by.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/array/arrange.hpp"
#include "data/encoding/columns.hpp"
#include "data/table/dates.hpp"
#include "data/table/identifiers.hpp"
#include "module.hpp"
#include "store/model_parts.hpp"

namespace snapfit::python {
namespace {

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
std::vector<T> copy_of(const Vector<T>& values) {
  return {values.data(), values.data() + values.size()};
}

Column number_column(const std::string& name, const Vector<double>& values, bool are_dates) {
  return {.name = name, .kind = are_dates ? ColumnKind::date : ColumnKind::number, .numbers = copy_of(values)};
}

/// As in a file, an empty text is a gap, and equal texts are one category.
Column category_column(const std::string& name, const Vector<std::int32_t>& codes,
                       const std::vector<std::string>& levels) {
  Column column{.name = name, .kind = ColumnKind::category, .codes = copy_of(codes), .levels = levels};
  check_column(column, column.size());
  column.levels.clear();
  std::unordered_map<std::string_view, std::int32_t> known = {{"", -1}};
  std::vector<std::int32_t> places;
  for (const std::string& level : levels) {
    const auto [entry, is_new] = known.try_emplace(level, static_cast<std::int32_t>(column.levels.size()));
    if (is_new) column.levels.push_back(level);
    places.push_back(entry->second);
  }
  for (std::int32_t& code : column.codes) code = code < 0 ? code : places[code];
  return column;
}

/// Turns categories into dates if each of them is one. `order` settles those that read in two ways.
void read_dates(Column& column, DateOrder order) {
  if (column.kind != ColumnKind::category || column.levels.empty()) return;
  std::vector<table::DateReading> dates;
  for (const std::string& level : column.levels) {
    const table::DateReading& date = dates.emplace_back(table::parse_date(level));
    if (!date.is_date()) return;
    if (!date.day_first || !date.month_first) order = date.day_first ? DateOrder::day_first : DateOrder::month_first;
  }
  for (std::size_t i = 0; i < dates.size(); ++i) {
    if (dates[i].in(order)) continue;
    fail("the order of day and month in {} of column {} is unclear: convert it to dates, or name it in categorical",
         in_quotes(column.levels[i]), in_quotes(column.name));
  }
  Column days{.name = column.name, .kind = ColumnKind::date, .spelling = {.date_order = order}};
  for (const std::int32_t code : column.codes) {
    days.numbers.push_back(code < 0 ? std::numeric_limits<double>::quiet_NaN() : *dates[code].in(order));
  }
  column = std::move(days);
}

using Names = std::vector<std::string>;

bool has(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

/// Settles the kinds of a table that a new model will be trained on.
void settle_kinds(Rows& rows, const Names& categorical, const Names& numeric) {
  for (Column& column : rows.data.columns) {
    const bool is_category = column.kind == ColumnKind::category;
    if (has(categorical, column.name)) {
      if (!is_category) column = as_categories(column);
    } else if (has(numeric, column.name)) {
      std::size_t words = 0;
      if (is_category) column = as_numbers(column, &words);
    } else {
      read_dates(column, DateOrder::unknown);
    }
  }
  Names spared = categorical;
  spared.insert(spared.end(), numeric.begin(), numeric.end());
  drop_identifiers(rows.data, collect_into(rows.notices), spared);
}

/// Gives a table's columns the kinds that `like` was trained on, where the library does not.
void settle_like(Rows& rows, const std::vector<Feature>& like) {
  const NameIndex index(names_of(rows.data.columns));
  for (const Feature& feature : like) {
    const auto place = feature.kind == ColumnKind::date ? index.find(feature.name) : std::nullopt;
    if (place) read_dates(rows.data.columns[*place], feature.spelling.date_order);
  }
}

std::vector<Feature> features_of(const Rows& rows) {
  std::vector<Feature> features;
  features.reserve(rows.data.columns.size());
  for (const Column& column : rows.data.columns) {
    features.push_back({.name = column.name, .kind = column.kind, .spelling = column.spelling});
  }
  return features;
}

ElementType type_of(nb::dlpack::dtype type) {
  if (type == nb::dtype<std::uint8_t>()) return ElementType::u8;
  if (type == nb::dtype<float>()) return ElementType::f32;
  if (type != nb::dtype<double>()) fail("an array must hold uint8, float32 or float64");
  return ElementType::f64;
}

/// `known` is the shape of the pixels that were trained on, or empty. `whole` says that X had an integer type.
void set_array(Rows& rows, const decltype(Rows::borrowed)& values, bool whole, const Shape& input_shape,
               const Shape& known) {
  if (values.ndim() < 2) fail("X must have two dimensions or more");
  Array array{
      .data = {std::shared_ptr<void>(), values.data()}, .type = type_of(values.dtype()), .rows = values.shape(0)};
  for (std::size_t axis = 1; axis < values.ndim(); ++axis) {
    const std::size_t size = values.shape(axis);
    if (size < 1 || size > limits::kValuesPerRow) fail("X has a size of {} along axis {}", size, axis);
    array.shape.push_back(static_cast<int>(size));
  }
  rows.borrowed = values;
  const bool pixels = array.shape.size() > 1 || input_shape.size() > 1 || !known.empty();
  if (pixels && whole) array = bytes_if_pixels(array, "X", {});
  if (!input_shape.empty() && std::ranges::min(input_shape) < 1) fail("the sizes in input_shape must be positive");
  rows.data.array = arrange_rows(array, "X", {.input_shape = input_shape}, known);
  if (rows.data.array.rows != array.rows)
    fail("the rows of X are {}, which is not their shape", shape_text(array.shape));
}

Shape pixel_shape(const Rows& rows) { return rows.data.holds_pixels() ? rows.data.array.shape : Shape(); }

}  // namespace

void bind_rows(nb::module_& module) {
  nb::class_<Column>(module, "Column").def_static("numbers", number_column).def_static("categories", category_column);

  nb::class_<Rows>(module, "Rows")
      .def(nb::init())
      .def("set_array", set_array)
      .def("add_column", [](Rows& rows, const Column& column) { rows.data.columns.push_back(column); })
      .def("add_target", [](Rows& rows, const Column& column) { rows.data.targets.push_back(column); })
      .def("set_groups", [](Rows& rows, const Column& column) { rows.data.groups = column; })
      .def("set_weights", [](Rows& rows, const Vector<float>& weights) { rows.data.weights = copy_of(weights); })
      .def("settle_kinds", settle_kinds)
      .def("settle_like", [](Rows& rows, const Model& model) { settle_like(rows, model.parts().encoding.features); })
      .def("settle_like", [](Rows& rows, const Rows& other) { settle_like(rows, features_of(other)); })
      .def("__len__", [](const Rows& rows) { return rows.data.rows(); })
      .def_prop_ro("is_table", [](const Rows& rows) { return rows.data.array.shape.empty(); })
      .def_prop_ro("pixel_shape", pixel_shape)
      .def_ro("notices", &Rows::notices);
}

}  // namespace snapfit::python
