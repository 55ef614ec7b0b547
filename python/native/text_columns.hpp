// A frame's columns of text, read as a file's cells would be.
#pragma once

#include "data/encoding/encoding.hpp"
#include "data/table/levels.hpp"
#include "snapfit/dataset.hpp"

namespace snapfit::python {

/// For training: turns a column of text into dates or numbers, if that is what it spells, and then adds
/// its spellings of a gap to `gaps`.
void infer_kind(Column& column, table::GapWords& gaps, const Notify& notify);

/// Turns a column of text into numbers. Words are gaps, with a notice.
void force_numbers(Column& column, const Notify& notify);

/// Reads a column of text as `feature` was read in training.
void read_like(Column& column, const Feature& feature, bool words_are_gaps, const Notify& notify);

}  // namespace snapfit::python
