#include "snapfit/summary.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/display.hpp"
#include "core/format.hpp"
#include "core/parallel.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/fit_parts.hpp"

namespace snapfit {
namespace {

constexpr std::array<std::string_view, 5> kKindNames = {"number", "category", "date", "identifier", "text"};

void summarize_numbers(const Column& column, ColumnSummary& summary) {
  // Summing shares of the whole cannot overflow.
  const double share = 1 / static_cast<double>(column.numbers.size());
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double sum = 0;
  std::size_t count = 0;
  for (const double value : column.numbers) {
    if (std::isnan(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value * share;
    ++count;
  }
  summary.gaps = column.numbers.size() - count;
  if (count == 0) return;
  summary.least = least;
  summary.most = most;
  summary.mean = sum / (static_cast<double>(count) * share);
}

void summarize_categories(const Column& column, ColumnSummary& summary) {
  constexpr std::size_t kShown = 3;
  check_column(column, column.size());
  std::vector<std::size_t> counts(column.levels.size());
  for (const std::int32_t code : column.codes) ++(code < 0 ? summary.gaps : counts[code]);
  std::vector<std::size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t level) { return counts[level] == 0; });
  const auto is_before = [&](std::size_t a, std::size_t b) {
    return counts[a] != counts[b] ? counts[a] > counts[b] : a < b;
  };
  std::ranges::partial_sort(order, order.begin() + std::min<std::ptrdiff_t>(std::ssize(order), kShown), is_before);
  summary.categories = order.size();
  for (std::size_t i = 0; i < std::min(order.size(), kShown); ++i) summary.commonest.push_back(column.levels[order[i]]);
}

ColumnSummary summarize_column(const Column& column, bool is_target) {
  ColumnSummary summary{.name = column.name, .kind = column.kind, .is_target = is_target};
  if (column.kind == ColumnKind::category) {
    summarize_categories(column, summary);
  } else {
    summarize_numbers(column, summary);
  }
  return summary;
}

std::string values_text(const ColumnSummary& column, std::size_t rows) {
  if (column.kind == ColumnKind::identifier || column.kind == ColumnKind::text) return "not used";
  if (column.gaps == rows) return "empty";
  if (column.kind == ColumnKind::date) return formatted("{} to {}", date_text(column.least), date_text(column.most));
  if (column.kind == ColumnKind::number)
    return formatted("{:.6g} to {:.6g}, mean {:.6g}", column.least, column.most, column.mean);
  return formatted("{}: {}{}", counted(column.categories, "category", "categories"), some_of(column.commonest),
                   column.categories > column.commonest.size() ? ", ..." : "");
}

/// A name as it is, unless it would upset a terminal.
std::string shown_name(const std::string& name) {
  const std::string quoted = in_quotes(name);
  return quoted.substr(1, quoted.size() - 2);
}

std::string few_names(std::vector<std::string> names) {
  constexpr std::size_t kShown = 4;
  if (names.size() > kShown) {
    names.resize(kShown);
    names.back() = "...";
  }
  return join(names);
}

std::string rows_text(const DataSummary& summary) {
  return counted(summary.rows, "row") + (summary.shape.empty() ? "" : " of " + shape_text(summary.shape));
}

}  // namespace

std::string_view kind_name(ColumnKind kind) { return kKindNames.at(static_cast<std::size_t>(kind)); }

DataSummary summarize(const Dataset& data) {
  DataSummary summary{.rows = data.rows(), .shape = data.array.shape};
  const std::size_t features = data.columns.size();
  summary.columns.resize(features + data.targets.size());
  parallel_for(summary.columns.size(), threads_for(summary.rows * summary.columns.size(), 0), [&](std::size_t i) {
    summary.columns[i] = summarize_column(i < features ? data.columns[i] : data.targets[i - features], i >= features);
  });
  return summary;
}

std::string brief_text(const DataSummary& summary) {
  std::array<std::vector<std::string>, kKindNames.size()> by_kind;
  std::vector<std::string> targets;
  for (const ColumnSummary& column : summary.columns) {
    (column.is_target ? targets : by_kind.at(static_cast<std::size_t>(column.kind))).push_back(shown_name(column.name));
  }
  const auto& [numbers, categories, dates, identifiers, texts] = by_kind;
  std::vector<std::string> parts = {rows_text(summary)};
  const auto add = [&](const std::vector<std::string>& names, const std::string& what) {
    if (!names.empty()) parts.push_back(formatted("{} ({})", what, few_names(names)));
  };
  add(numbers, counted(numbers.size(), "number"));
  add(categories, counted(categories.size(), "category", "categories"));
  add(dates, counted(dates.size(), "date"));
  add(identifiers, counted(identifiers.size(), "unused identifier"));
  add(texts, counted(texts.size(), "unused text column"));
  if (!targets.empty()) parts.push_back("target " + few_names(targets));
  return join(parts, "; ");
}

std::string full_text(const DataSummary& summary) {
  std::size_t width = std::string_view("column").size();
  for (const ColumnSummary& column : summary.columns) width = std::max(width, shown_name(column.name).size());
  const auto line = [&](std::string_view name, std::string_view kind, std::string_view gaps, std::string_view values) {
    return formatted("{:<{}}  {:<10}  {:>7}  {}\n", name, width, kind, gaps, values);
  };
  std::string text = rows_text(summary) + "\n";
  if (!summary.columns.empty()) text += line("column", "kind", "gaps", "values");
  for (const ColumnSummary& column : summary.columns) {
    text += line(shown_name(column.name), kind_name(column.kind), std::to_string(column.gaps),
                 (column.is_target ? "target; " : "") + values_text(column, summary.rows));
  }
  return text;
}

}  // namespace snapfit
