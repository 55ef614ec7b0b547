#include "data/table/tokenizer.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/table/characters.hpp"

namespace snapfit::table {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

bool is_padding(char c, char separator) { return c == ' ' || (c == '\t' && separator != '\t'); }

std::size_t skip_padding(std::string_view text, std::size_t at, char separator) {
  while (at < text.size() && is_padding(text[at], separator)) ++at;
  return at;
}

/// Whether only padding lies between `at` and the end of a cell.
bool cell_ends_at(std::string_view text, std::size_t at, char separator) {
  const std::size_t end = skip_padding(text, at, separator);
  return end == text.size() || text[end] == separator || is_line_end(text[end]) || (separator == ' ' && end > at);
}

bool cell_starts_at(std::string_view text, std::size_t at, char separator) {
  std::size_t start = at;
  while (start > 0 && is_padding(text[start - 1], separator)) --start;
  return start == 0 || text[start - 1] == separator || is_line_end(text[start - 1]) || (separator == ' ' && start < at);
}

/// The first quote after `open` that is not doubled.
std::size_t next_single_quote(std::string_view text, std::size_t open) {
  std::size_t at = text.find('"', open + 1);
  while (at != kNone && at + 1 < text.size() && text[at + 1] == '"') at = text.find('"', at + 2);
  return at;
}

struct Closing {
  std::size_t at = kNone;
  bool is_plain_text = false;  ///< Such as "Big" Apple, where the quotes are part of the cell.
};

/// A cell that breaks the rules, with inner quotes bare or after a backslash, must close on its own
/// line. Otherwise a stray quote could swallow whole rows.
Closing find_closing(std::string_view text, std::size_t open, char separator) {
  const std::size_t strict = next_single_quote(text, open);
  if (strict != kNone && cell_ends_at(text, strict + 1, separator)) return {.at = strict};
  bool has_partner = false;
  for (std::size_t at = open + 1; at < text.size() && !is_line_end(text[at]); ++at) {
    if (has_partner && text[at] == separator && separator != ' ') break;
    if (text[at] != '"' || text[at - 1] == '\\') continue;
    if (cell_ends_at(text, at + 1, separator)) return {.at = at};
    has_partner = true;
  }
  return {.is_plain_text = has_partner};
}

/// Up to 15 digits make an exact double, so one division by an exact power of ten rounds correctly.
constexpr int kShortDigits = 15;
constexpr int kShortNumberBytes = kShortDigits + 2;

/// Returns where it stopped, which may be in the middle of a longer number, or null if there is none.
const char* read_short_number(const char* at, double& number) {
  static constexpr std::array<double, kShortDigits + 1> kPowers = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                                   1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  static constexpr std::array<double, 2> kSigns = {1, -1};
  const int minuses = *at == '-' ? 1 : 0;
  at += minuses;
  const char* const first = at;
  std::int64_t digits = 0;
  const auto take_digits = [&](const char* limit) {
    for (; at != limit && is_digit(*at); ++at) digits = digits * 10 + (*at - '0');
  };
  take_digits(first + kShortDigits);
  if (at == first) return nullptr;
  std::ptrdiff_t places = 0;
  if (*at == '.') {
    const char* const fraction = ++at;
    take_digits(first + kShortDigits + 1);
    places = at - fraction;
  }
  number = static_cast<double>(digits) / kPowers[places] * kSigns[minuses];
  return at;
}

std::size_t count_line_ends(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    count += text[i] == '\r' || (text[i] == '\n' && (i == 0 || text[i - 1] != '\r')) ? 1 : 0;
  }
  return count;
}

}  // namespace

Tokenizer::Tokenizer(std::string_view text, char separator) : text_(text), separator_(separator) {
  for (const char end : {'\n', '\r', separator, separator == ' ' ? '\t' : separator}) {
    ends_cell_.at(static_cast<unsigned char>(end)) = true;
  }
}

bool Tokenizer::next(std::vector<Cell>& cells) {
  while (at_ < text_.size()) {
    record_line_ = lines_;
    read_record(cells);
    // A lone "" is how a table of one column writes a gap.
    if (!std::ranges::all_of(cells, is_blank) || (separator_ == kNoSeparator && cells.front().quoted)) return true;
  }
  return false;
}

void Tokenizer::read_record(std::vector<Cell>& cells) {
  cells.clear();
  const std::string_view text = text_;
  while (!read_short_numbers(cells)) {
    const std::size_t padded_start = std::exchange(at_, skip_padding(text, at_, separator_));
    const std::size_t start = separator_ == ' ' ? at_ : padded_start;
    if (separator_ == ' ' && (at_ == text.size() || is_line_end(text[at_]))) break;
    if (at_ == text.size() || text[at_] != '"' || !read_quoted(cells)) {
      read_unquoted(start, cells.emplace_back());
    }
    if (cells.size() > limits::kColumns)
      throw LineError(lines_, formatted("it has more than {} cells", limits::kColumns));
    if (at_ == text.size() || is_line_end(text[at_])) break;
    if (separator_ != ' ') ++at_;
  }
  if (at_ == text.size()) return;
  at_ += text.substr(at_).starts_with("\r\n") ? 2 : 1;
  ++lines_;
}

/// Takes a run of cells such as 12 and -0.5, which fill most files. True if it reaches the record's end.
bool Tokenizer::read_short_numbers(std::vector<Cell>& cells) {
  const char* const last = text_.data() + text_.size();
  const char separator = separator_;
  const char* start = text_.data() + at_;
  // With room ahead for the longest short number, no byte needs its own check against the end.
  while (last - start > kShortNumberBytes && cells.size() < limits::kColumns) {
    double number = 0;
    const char* const end = read_short_number(start, number);
    if (end == nullptr || (*end != separator && !is_line_end(*end))) break;
    Cell& cell = cells.emplace_back();
    cell.text = {start, end};
    cell.is_bare_number = true;
    cell.number = number;
    if (is_line_end(*end)) {
      at_ = end - text_.data();
      return true;
    }
    start = end + 1;
  }
  at_ = start - text_.data();
  return false;
}

void Tokenizer::read_unquoted(std::size_t start, Cell& cell) {
  const char* const last = text_.data() + text_.size();
  const char* const content = text_.data() + at_;
  const auto [after_number, error] = fast_float::from_chars(content, last, cell.number);
  const char* end = error == std::errc() ? after_number : content;
  while (end != last && !ends_cell_[static_cast<unsigned char>(*end)]) ++end;
  cell.is_bare_number = error == std::errc() && end == after_number && std::isfinite(cell.number);
  cell.text = {text_.data() + start, end};
  at_ = end - text_.data();
}

bool Tokenizer::read_quoted(std::vector<Cell>& cells) {
  const Closing closing = find_closing(text_, at_, separator_);
  if (closing.is_plain_text) return false;
  if (closing.at == kNone) throw LineError(lines_, "a quote opens a cell and never closes it");
  cells.push_back({text_.substr(at_ + 1, closing.at - at_ - 1), true});
  lines_ += count_line_ends(cells.back().text);
  at_ = skip_padding(text_, closing.at + 1, separator_);
  return true;
}

std::string_view whole_lines(std::string_view text) {
  take_last(text, "\r");
  return text.substr(0, text.find_last_of("\r\n") + 1);
}

std::size_t whole_records_size(std::string_view text, char separator) {
  text = whole_lines(text);
  std::size_t whole = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t open = text.find('"', at);
    if (open == kNone) break;
    const std::size_t line_end = text.substr(at, open - at).find_last_of("\r\n");
    if (line_end != kNone) whole = at + line_end + 1;
    at = open + 1;
    if (!cell_starts_at(text, open, separator)) continue;
    if (next_single_quote(text, open) == kNone) return whole;
    if (const Closing closing = find_closing(text, open, separator); closing.at != kNone) at = closing.at + 1;
  }
  return text.size();
}

std::string raw_text(const Cell& cell) {
  if (!cell.quoted || cell.text.find('"') == kNone) return as_utf8(std::string(cell.text));
  const std::string_view escape = next_single_quote(formatted("\"{}", cell.text), 0) == kNone ? "\"\"" : "\\\"";
  std::string text;
  for (std::string_view rest = cell.text; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with(escape)) rest.remove_prefix(1);
    text.push_back(rest.front());
  }
  return as_utf8(std::move(text));
}

std::string clean_text(const Cell& cell) {
  const std::string raw = raw_text(cell);
  std::string_view rest = trimmed(raw);
  // Spreadsheets write ="007" to keep the zeros.
  if (rest.size() >= 3 && rest.ends_with('"') && take(rest, "=\"")) rest.remove_suffix(1);
  std::string text;
  for (; !rest.empty(); rest.remove_prefix(1)) {
    if (!rest.starts_with("\r\n")) text.push_back(rest.front() == '\r' ? '\n' : rest.front());
  }
  return with_joined_accents(std::move(text));
}

bool is_blank(const Cell& cell) { return !cell.is_bare_number && trimmed(cell.text).empty(); }

}  // namespace snapfit::table
