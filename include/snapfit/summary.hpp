// What a data set holds, as snapfit understood it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "snapfit/dataset.hpp"

namespace snapfit {

struct ColumnSummary {
  std::string name;
  ColumnKind kind = ColumnKind::number;
  bool is_target = false;
  std::size_t gaps = 0;
  double least = 0;  ///< These three are for numbers and dates.
  double mean = 0;
  double most = 0;
  std::size_t categories = 0;
  std::vector<std::string> commonest;  ///< A few categories, the commonest first.
};

struct DataSummary {
  std::size_t rows = 0;
  Shape shape;                         ///< A row's, if the features are an array.
  std::vector<ColumnSummary> columns;  ///< A table's features, then any data set's targets.
};

DataSummary summarize(const Dataset& data);

/// One line with no line end, such as "1000 rows; 8 numbers; 1 category (city); target price".
std::string brief_text(const DataSummary& summary);

/// A line for each column, under a heading.
std::string full_text(const DataSummary& summary);

/// "number", "category", "date", "identifier" or "text".
std::string_view kind_name(ColumnKind kind);

}  // namespace snapfit
