#include "data/table/column_builder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "data/encoding/columns.hpp"
#include "data/table/dates.hpp"
#include "data/table/identifiers.hpp"
#include "data/table/numbers.hpp"

namespace snapfit::table {
namespace {

constexpr double kGap = std::numeric_limits<double>::quiet_NaN();

}  // namespace

void Strays::add(std::size_t more, std::size_t line, std::string_view text) {
  if (count == 0) {
    first_line = line;
    first = text;
  }
  count += more;
}

std::int32_t BlockLevels::code_of(const Cell& cell, std::size_t line) {
  const std::uint32_t hash = hash_of(cell.text);
  const std::int32_t code =
      index_.find_or_add(hash, [&](std::int32_t known) { return levels_[known].cell.text == cell.text; });
  if (code == std::ssize(levels_)) levels_.push_back({cell, line, hash});
  return code;
}

void BlockLevels::clear() {
  levels_.clear();
  index_.clear();
}

void Piece::clear() {
  numbers.clear();
  codes.clear();
  levels.clear();
  strays = {};
  gap_words.clear();
}

ColumnBuilder::ColumnBuilder(std::string name, const ColumnPlan& plan)
    : plan_(plan),
      column_{.name = std::move(name),
              .kind = plan.wanted == Wanted::nothing ? ColumnKind::text : ColumnKind::category},
      settled_(plan.wanted == Wanted::nothing || plan.wanted == Wanted::categories) {}

std::optional<double> ColumnBuilder::value_of(std::string_view text) const {
  if (column_.kind == ColumnKind::date) return parse_date(text).in(column_.spelling.date_order);
  return parse_in_unit(text, column_.spelling);
}

double ColumnBuilder::value_or_gap(const Cell& cell, std::size_t line, Piece& piece) const {
  if (const std::optional<double> value = value_of(cell.text)) return *value;
  if (cell.text.empty()) return kGap;
  const std::string text = clean_text(cell);
  if (is_gap(text)) {
    piece.gap_words.insert(text);
    return kGap;
  }
  if (const std::optional<double> value = value_of(text)) return *value;
  // A column of 0 and 1 in training may be true and false later.
  if (const std::optional<bool> truth = parse_boolean(text);
      truth && text.size() > 1 && plan_.learned && column_.kind == ColumnKind::number) {
    return *truth ? 1 : 0;
  }
  piece.strays.add(1, line, text);
  return kGap;
}

void ColumnBuilder::read_text(const Cell& cell, std::size_t line, Piece& piece) const {
  if (column_.kind != ColumnKind::category) return piece.numbers.push_back(value_or_gap(cell, line, piece));
  piece.codes.push_back(piece.levels.code_of(cell, line));
}

std::int32_t ColumnBuilder::code_of(const BlockLevels::Level& level, std::size_t first_line) {
  std::string text = clean_text(level.cell);
  const std::int32_t code =
      index_.find_or_add(hash_of(text), [&](std::int32_t known) { return column_.levels[known] == text; });
  if (code == std::ssize(column_.levels)) {
    column_.levels.push_back(std::move(text));
    first_lines_.push_back(first_line + level.first_line);
  }
  return code;
}

void ColumnBuilder::append(Piece& piece, std::size_t first_line) {
  if (piece.strays.count > 0) strays_.add(piece.strays.count, first_line + piece.strays.first_line, piece.strays.first);
  gap_words_.merge(piece.gap_words);
  column_.numbers.append(piece.numbers);

  std::vector<std::int32_t> own_codes;
  constexpr std::size_t kAhead = 16;
  const std::vector<BlockLevels::Level>& levels = piece.levels.all();
  for (std::size_t i = 0; i < levels.size(); ++i) {
    if (i + kAhead < levels.size()) index_.prefetch(levels[i + kAhead].hash);
    own_codes.push_back(code_of(levels[i], first_line));
  }
  for (std::int32_t& code : piece.codes) code = own_codes[code];
  column_.codes.append(piece.codes);
}

void ColumnBuilder::settle(ColumnKind kind, Spelling spelling) {
  settled_ = true;
  column_.kind = kind;
  takes_bare_numbers_ = kind == ColumnKind::number && spelling.unit != kPercent;
  other_mark_ = spelling.decimal == '.' ? ',' : '.';
  column_.spelling = std::move(spelling);
  if (kind == ColumnKind::category) return;
  const std::vector<std::size_t> counts = level_counts(column_);
  std::vector<double> values;
  for (std::size_t level = 0; level < counts.size(); ++level) {
    Piece one;
    values.push_back(value_or_gap({column_.levels[level]}, first_lines_[level], one));
    if (one.strays.count > 0) strays_.add(counts[level], one.strays.first_line, one.strays.first);
    gap_words_.merge(one.gap_words);
  }
  for (const std::int32_t code : column_.codes) column_.numbers.push_back(values[code]);
  forget_levels();
}

void ColumnBuilder::drop_if_identifier() {
  // Among fewer rows, the members of a large set of real categories may not have repeated yet.
  constexpr std::size_t kEnoughRows = 200'000;
  constexpr std::size_t kEnoughRowsOfText = 2'000;
  if (!settled_ || plan_.wanted != Wanted::anything || column_.codes.size() < kEnoughRowsOfText) return;
  const ColumnKind kind = kind_of_words(column_);
  if (kind == ColumnKind::category || (kind == ColumnKind::identifier && column_.codes.size() < kEnoughRows)) return;
  column_.kind = kind;
  forget_levels();
}

void ColumnBuilder::forget_levels() {
  column_.codes = decltype(column_.codes)();
  column_.levels = decltype(column_.levels)();
  index_ = decltype(index_)();
  first_lines_ = decltype(first_lines_)();
}

Column ColumnBuilder::take(const GapWords& file_gaps) {
  Column taken = std::exchange(column_, {.name = column_.name, .kind = column_.kind, .spelling = column_.spelling});
  forget_levels();
  if (taken.kind != ColumnKind::category) return taken;
  if (plan_.levels != nullptr) {
    mark_gaps_as_learned(taken, *plan_.levels);
  } else {
    // A class called none is never taken for a gap, since its rows would be dropped.
    mark_gaps(taken, plan_.wanted == Wanted::anything ? file_gaps : GapWords());
  }
  return taken;
}

}  // namespace snapfit::table
