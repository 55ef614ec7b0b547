#include "data/table/column_builder.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "data/encoding/columns.hpp"
#include "data/pages.hpp"
#include "data/table/dates.hpp"
#include "data/table/identifiers.hpp"
#include "data/table/numbers.hpp"

namespace snapfit::table {
namespace {

constexpr double kGap = std::numeric_limits<double>::quiet_NaN();

/// Capacity that is never written takes no memory, so growing fourfold costs nothing and copies less.
template <class T>
void make_room(std::vector<T>& values, std::size_t more) {
  constexpr std::size_t kLargeBytes = 256 << 20;
  if (values.size() + more <= values.capacity()) return;
  std::vector<T> larger;
  larger.reserve(values.size() * (values.size() * sizeof(T) < kLargeBytes ? 4 : 2) + more);
  prefer_huge_pages(larger.data(), larger.capacity() * sizeof(T));
  larger.assign(values.begin(), values.end());
  values.swap(larger);
}

/// Renames each level by `rename`, which returns nothing for a gap. Levels of one name become one.
template <class Rename>
void rename_levels(Column& column, Rename rename) {
  std::vector<std::string> levels;
  std::vector<std::int32_t> new_codes;
  std::unordered_map<std::string, std::int32_t> index;
  for (const std::string& level : column.levels) {
    const std::optional<std::string> name = rename(level);
    if (name && index.try_emplace(*name, static_cast<std::int32_t>(levels.size())).second) levels.push_back(*name);
    new_codes.push_back(name ? index[*name] : -1);
  }
  for (std::int32_t& code : column.codes) code = new_codes[code];
  column.levels = std::move(levels);
}

/// Beside US or EU, NA is North America or Namibia. Beside other words it is R's gap.
bool has_capital_codes(const std::vector<std::string>& levels) {
  return std::ranges::any_of(levels, [](const std::string& level) {
    const bool capitals = std::ranges::all_of(level, [](char c) { return c >= 'A' && c <= 'Z'; });
    return capitals && level.size() >= 2 && level.size() <= 5 && !is_gap(level) && !parse_boolean(level);
  });
}

void mark_gaps(Column& column) {
  const bool na_is_gap = !has_capital_codes(column.levels);
  const bool all_booleans = std::ranges::all_of(column.levels, [](const std::string& level) {
    return is_gap(level) || (level.size() > 1 && parse_boolean(level));
  });
  std::array<std::string, 2> boolean_names;
  rename_levels(column, [&](const std::string& level) -> std::optional<std::string> {
    if (is_certain_gap(level) || (level == "NA" && na_is_gap)) return std::nullopt;
    const std::optional<bool> truth = all_booleans ? parse_boolean(level) : std::nullopt;
    if (!truth) return level;
    // Yes, yes and YES are one class, under the first spelling.
    std::string& name = boolean_names.at(*truth ? 1 : 0);
    if (name.empty()) name = level;
    return name;
  });
}

/// What training knew as a category stays one, however this file would be read alone.
void mark_gaps_as_learned(Column& column, const std::vector<std::string>& known) {
  const std::vector<int> places = match_levels(column.levels, known);
  const bool known_are_numbers =
      std::ranges::all_of(known, [](const std::string& level) { return level_value(level).has_value(); });
  rename_levels(column, [&](const std::string& level) -> std::optional<std::string> {
    if (places[&level - column.levels.data()] >= 0) return level;
    if (is_gap(level)) return std::nullopt;
    const bool has_decimal_comma = known_are_numbers && !parse_number(level, '.');
    const std::optional<double> value = has_decimal_comma ? parse_number(level, ',') : std::nullopt;
    return value ? number_text(*value) : level;
  });
}

}  // namespace

void Strays::add(std::size_t more, std::size_t line, std::string_view text) {
  if (count == 0) {
    first_line = line;
    first = text;
  }
  count += more;
}

std::int32_t& BlockLevels::slot_for(std::string_view text, std::size_t hash) {
  for (std::size_t place = hash;; ++place) {
    std::int32_t& slot = slots_[place & (slots_.size() - 1)];
    if (slot < 0 || (levels_[slot].hash == hash && levels_[slot].cell.text == text)) return slot;
  }
}

std::int32_t BlockLevels::code_of(const Cell& cell, std::size_t line) {
  if (slots_.size() <= 4 * levels_.size()) {
    slots_.assign(std::max<std::size_t>(16, 2 * slots_.size()), -1);
    for (std::int32_t code = 0; const Level& level : levels_) slot_for(level.cell.text, level.hash) = code++;
  }
  const std::size_t hash = std::hash<std::string_view>()(cell.text);
  std::int32_t& slot = slot_for(cell.text, hash);
  if (slot < 0) {
    slot = static_cast<std::int32_t>(levels_.size());
    levels_.push_back({cell, line, hash});
  }
  return slot;
}

void BlockLevels::clear() {
  levels_.clear();
  slots_.clear();
}

void Piece::clear() {
  numbers.clear();
  codes.clear();
  levels.clear();
  strays = {};
}

ColumnBuilder::ColumnBuilder(std::string name, ColumnPlan plan)
    : plan_(plan),
      column_{.name = std::move(name),
              .kind = plan.wanted == Wanted::nothing ? ColumnKind::text : ColumnKind::category},
      settled_(plan.wanted == Wanted::nothing || plan.wanted == Wanted::categories) {}

std::optional<double> ColumnBuilder::value_of(std::string_view text) const {
  if (column_.kind == ColumnKind::date) return parse_date(text).in(column_.spelling.date_order);
  return parse_number(text, column_.spelling.decimal, unit_);
}

double ColumnBuilder::value_or_gap(const Cell& cell, std::size_t line, Strays& strays) const {
  if (const std::optional<double> value = value_of(cell.text)) return *value;
  if (cell.text.empty()) return kGap;
  const std::string text = clean_text(cell);
  if (is_gap(text)) return kGap;
  if (const std::optional<double> value = value_of(text)) return *value;
  // A column of 0 and 1 in training may be true and false later.
  if (const std::optional<bool> truth = parse_boolean(text);
      truth && text.size() > 1 && plan_.learned && column_.kind == ColumnKind::number) {
    return *truth ? 1 : 0;
  }
  strays.add(1, line, text);
  return kGap;
}

void ColumnBuilder::read_text(const Cell& cell, std::size_t line, Piece& piece) const {
  if (column_.kind != ColumnKind::category) return piece.numbers.push_back(value_or_gap(cell, line, piece.strays));
  piece.codes.push_back(piece.levels.code_of(cell, line));
}

void ColumnBuilder::append(const Piece& piece, std::size_t first_line) {
  if (piece.strays.count > 0) strays_.add(piece.strays.count, first_line + piece.strays.first_line, piece.strays.first);
  make_room(column_.numbers, piece.numbers.size());
  column_.numbers.insert(column_.numbers.end(), piece.numbers.begin(), piece.numbers.end());

  std::vector<std::int32_t> own_codes;
  for (const auto& [cell, line, hash] : piece.levels.all()) {
    const auto [entry, is_new] = index_.try_emplace(clean_text(cell), static_cast<std::int32_t>(index_.size()));
    if (is_new) {
      column_.levels.push_back(entry->first);
      first_lines_.push_back(first_line + line);
    }
    own_codes.push_back(entry->second);
  }
  make_room(column_.codes, piece.codes.size());
  for (const std::int32_t code : piece.codes) column_.codes.push_back(own_codes[code]);
}

std::vector<std::size_t> ColumnBuilder::level_counts() const {
  std::vector<std::size_t> counts(column_.levels.size());
  for (const std::int32_t code : column_.codes) ++counts[code];
  return counts;
}

void ColumnBuilder::settle(ColumnKind kind, Spelling spelling, std::string unit) {
  settled_ = true;
  column_.kind = kind;
  column_.spelling = spelling;
  unit_ = std::move(unit);
  takes_bare_numbers_ = kind == ColumnKind::number && spelling.decimal == '.';
  if (kind == ColumnKind::category) return;
  const std::vector<std::size_t> counts = level_counts();
  std::vector<double> values;
  for (std::size_t level = 0; level < counts.size(); ++level) {
    Strays stray;
    values.push_back(value_or_gap({column_.levels[level]}, first_lines_[level], stray));
    if (stray.count > 0) strays_.add(counts[level], stray.first_line, stray.first);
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

Column ColumnBuilder::take() {
  Column taken = std::exchange(column_, {.name = column_.name, .kind = column_.kind, .spelling = column_.spelling});
  forget_levels();
  if (taken.kind != ColumnKind::category) return taken;
  if (plan_.levels != nullptr) {
    mark_gaps_as_learned(taken, *plan_.levels);
  } else {
    mark_gaps(taken);
  }
  return taken;
}

}  // namespace snapfit::table
