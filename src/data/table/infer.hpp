// Deciding each column's kind and spelling from the cells read so far.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "data/table/column_builder.hpp"
#include "snapfit/load.hpp"

namespace snapfit::table {

class Inference {
 public:
  Inference(const LoadOptions& options, char separator)
      : decimal_(options.decimal), date_order_(options.date_order), separator_(separator) {}

  /// Settles the columns that leave no doubt. If `now`, it settles all, and throws LineError for one
  /// that can be read in two ways. Returns notices.
  std::vector<std::string> settle(std::vector<ColumnBuilder>& columns, bool now, int threads);

 private:
  struct Survey;

  [[nodiscard]] Survey survey_of(const ColumnBuilder& builder) const;
  static ColumnKind kind_of(const ColumnBuilder& builder, const Survey& survey);
  void settle_numbers(ColumnBuilder& builder, const Survey& survey, bool now);
  std::string settle_unit(const ColumnBuilder& builder, const Survey& survey);
  void settle_dates(ColumnBuilder& builder, const Survey& survey, bool now);

  std::optional<char> decimal_;
  DateOrder date_order_;
  char separator_;
  /// What the file's plain cases show. One column's 2,5 settles another's 1,234.
  std::set<char> decimals_seen_;
  std::set<DateOrder> orders_seen_;
  std::vector<std::string> notices_;
};

}  // namespace snapfit::table
