// Telling the columns that name or describe rows from those that can be learned from.
#pragma once

#include <string>
#include <vector>

#include "snapfit/dataset.hpp"

namespace snapfit {

/// For a column of categories: identifier if nearly all differ, text if they are sentences.
ColumnKind kind_of_words(const Column& column);

/// Empties the identifier and text columns among `data.columns`, with a notice. Whole numbers that
/// repeat under a name such as store_id become categories. Columns named in `spared` stay as they are.
void drop_identifiers(Dataset& data, const Notify& notify = {}, const std::vector<std::string>& spared = {});

}  // namespace snapfit
