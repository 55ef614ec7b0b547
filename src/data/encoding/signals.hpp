// Rows of channels x length, in which each channel has a unit of its own.
#pragma once

#include <span>

#include "core/samples.hpp"
#include "data/encoding/encoding.hpp"

namespace snapfit {

/// Makes `encoding` read signals of `shape`, and leave their values alone.
void take_signals_as_given(const Shape& shape, Encoding& encoding);

/// The same, with each channel standardised over `rows` of `data`, or over all if that is empty.
void fit_signals(const Dataset& data, std::span<const u32> rows, Encoding& encoding);

Samples encode_signals(const Encoding& encoding, const Dataset& data, int threads);

}  // namespace snapfit
