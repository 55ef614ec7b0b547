#include "data/table/numbers.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "data/encoding/columns.hpp"
#include "data/table/characters.hpp"

namespace snapfit::table {
namespace {

using Words = std::initializer_list<std::string_view>;

/// The single bytes are Windows-1252's forms of the signs before them.
const Words kCurrencies = {"$", "€", "£", "¥", "₹", "\x80", "\xA3", "\xA5"};
const Words kSpaces = {" ", "\u00A0", "\u202F", "\u2009", "\xA0"};
const Words kApostrophes = {"'", "’", "\x92"};

bool take_any(std::string_view& text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return take(text, word); });
}

bool take_any_last(std::string_view& text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return take_last(text, word); });
}

std::optional<double> parse_plain(std::string_view text, char decimal) {
  double value = 0;
  const fast_float::parse_options options(fast_float::chars_format::general, decimal);
  const auto [end, error] = fast_float::from_chars_advanced(text.data(), text.data() + text.size(), value, options);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

/// `text` without its thousands separators, or nothing if the groups are not 1,234,567 or 12,34,567.
std::optional<std::string> without_groups(std::string_view text, char decimal) {
  const std::string_view mark = decimal == '.' ? "," : ".";
  std::string digits(take_digits(text));
  const bool may_group = !digits.empty() && digits.size() <= 3 && digits.front() != '0';
  std::size_t last_group = 3;
  for (bool comma = text.starts_with(',');
       take(text, mark) || take_any(text, kSpaces) || take_any(text, kApostrophes);) {
    const std::string_view group = take_digits(text);
    last_group = group.size();
    if (!may_group || (last_group != 3 && !(comma && last_group == 2))) return std::nullopt;
    digits += group;
  }
  if (last_group != 3 || (digits.empty() && !text.starts_with(decimal))) return std::nullopt;
  return digits.append(text);
}

std::optional<double> parse_dressed(std::string_view text, char decimal, std::string_view unit) {
  text = trimmed(text);
  if (!unit.empty() && take_last(text, unit)) take_any_last(text, kSpaces);
  int minuses = 0;
  if (text.ends_with(')') && take(text, "(") && take_last(text, ")")) ++minuses;
  const auto take_sign = [&] { minuses += !take(text, "+") && take_any(text, {"-", "−", "–"}) ? 1 : 0; };
  take_sign();
  if (take_any(text, kCurrencies)) {
    take_any(text, kSpaces);
    take_sign();
  }
  const bool percent = take_last(text, "%");
  if (percent || take_any_last(text, kCurrencies)) take_any_last(text, kSpaces);
  if (take_last(text, "-")) ++minuses;
  std::optional<std::string> digits = without_groups(text, decimal);
  if (!digits || minuses > 1) return std::nullopt;
  // Moving the point in the text gives exactly the double that 0.12 would.
  const std::optional<double> value = parse_plain(percent ? *digits + "e-2" : *digits, decimal);
  return value && minuses > 0 ? -*value : value;
}

bool is_one_of(std::string_view text, Words words) {
  constexpr std::size_t kLongest = 10;
  return text.size() <= kLongest && std::ranges::find(words, lower_case(text)) != words.end();
}

}  // namespace

std::optional<double> parse_number(std::string_view text, char decimal, std::string_view unit) {
  const std::optional<double> plain = parse_plain(text.starts_with(' ') ? trimmed(text) : text, decimal);
  return plain || text.empty() ? plain : parse_dressed(text, decimal, unit);
}

std::string_view unit_of(std::string_view text) {
  constexpr std::size_t kLongest = 12;
  const std::size_t end = text.find_first_not_of("0123456789+-.,' ");
  if (end == 0 || end == std::string_view::npos || text.size() - end > kLongest) return {};
  std::string_view unit = text.substr(end);
  const bool spaced = take_any(unit, kSpaces) || text[end - 1] == ' ';
  // 3B and 4a are more likely codes than measures.
  if (unit.empty() || is_digit(unit.front()) || (!spaced && unit.size() < 2)) return {};
  return unit;
}

bool is_certain_gap(std::string_view text) {
  return text.empty() || text == "NaN" || text == "nan" ||
         is_one_of(text, {"?", "n/a", "#n/a", "null", "\\n", "<na>", "#value!", "#div/0!", "#ref!", "#num!", "#null!",
                          "#name?"});
}

bool is_gap(std::string_view text) {
  return is_certain_gap(text) ||
         is_one_of(text, {"na", "n.a.", "nan", "-nan", "nat", "none", "nil", "missing", "unknown", "undefined", "-",
                          "--", "---", "–", "—", ".", "..", "#na"});
}

}  // namespace snapfit::table
