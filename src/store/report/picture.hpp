// A row of pixels as a picture inside a page.
#pragma once

#include <cstddef>
#include <string>

#include "snapfit/dataset.hpp"

namespace snapfit::report {

/// A data: address of a small PNG. Rows have two or three sizes. Three channels are shown as colour,
/// and of any other number the first as grey. Values other than bytes are stretched to their range.
std::string picture_address(const Array& images, std::size_t row);

/// One value of an array of any type.
double value_at(const Array& array, std::size_t row, std::size_t index);

}  // namespace snapfit::report
