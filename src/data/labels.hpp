// Making target columns.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "snapfit/dataset.hpp"

namespace snapfit {

/// A category column named "label", whose levels are the distinct labels in rising order.
Column label_column(std::span<const int> labels);
Column label_column(std::span<const std::string> labels);

/// A number column for each value of a row, named "target", or target_0, target_1...
std::vector<Column> columns_of(const Array& array);

/// Calls `visit` with a span of all the values, in their own type.
template <class Visit>
decltype(auto) visit_values(const Array& array, Visit visit) {
  const std::size_t count = array.rows * array.width();
  if (array.type == ElementType::u8) return visit(std::span(static_cast<const std::uint8_t*>(array.data.get()), count));
  if (array.type == ElementType::f32) return visit(std::span(static_cast<const float*>(array.data.get()), count));
  return visit(std::span(static_cast<const double*>(array.data.get()), count));
}

}  // namespace snapfit
