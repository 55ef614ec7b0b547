// Giving an array's rows the shape that they are meant to have.
#pragma once

#include <string>

#include "snapfit/load.hpp"

namespace snapfit {

/// Images become {channels, height, width}, and then `options.input_shape` and `options.resize` apply.
/// `known` is the shape of a model's or a training set's rows, which the result must have, or empty.
Array arrange_rows(Array array, const std::string& name, const LoadOptions& options, const Shape& known);

/// A table of numbers as one array.
Array array_from_columns(const std::vector<Column>& columns, const std::string& name);

/// For images whose type does not say that they are bytes: bytes, if all values are whole numbers
/// from 0 to 255 and some are above 1. Any other array comes back as it is.
Array bytes_if_pixels(Array array, const std::string& name, const Notify& notify);

/// The greatest size of a pixel as a network sees it, which for bytes is taken to be 1.
double largest_pixel(const Array& array);

}  // namespace snapfit
