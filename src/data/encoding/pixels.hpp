// What the numbers in images mean. Training settles that, and their type plays no part in it.
#pragma once

#include <span>

#include "core/samples.hpp"
#include "data/encoding/encoding.hpp"

namespace snapfit {

/// From `rows` of `data`, or from all if it is empty.
Pixels fit_pixels(const Dataset& data, std::span<const u32> rows, const Notify& notify);

/// Throws InputError unless the rows of `array` can be taken for rows of `shape`.
void check_shape(const Shape& shape, const Array& array);

/// Throws InputError, naming the row of `data`, unless all the floats of `samples` are finite.
void check_finite(const Samples& samples, const Dataset& data);

/// The images of `data` on the scale of training. They are shared, not copied, where engines can take them as they are.
Samples encode_pixels(const Encoding& encoding, const Dataset& data, int threads, const Notify& notify);

}  // namespace snapfit
