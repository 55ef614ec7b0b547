#include "data/table/numbers.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string>

#include "data/encoding/columns.hpp"
#include "data/table/characters.hpp"

namespace snapfit::table {
namespace {

using Words = std::initializer_list<std::string_view>;

const Words kCurrencies = {"US$", "R$", "A$", "C$", "HK$", "NZ$", "$", "€", "£", "¥", "₹", "₩", "₽", "₺", "₪"};
/// These count only with a space after them: INR5 is more likely a code. After a number they are units like any other.
const Words kCurrencyCodes = {"USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD",
                              "BRL", "SEK", "NOK", "DKK", "PLN", "Rs.", "Rs",  "kr"};
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kWindowsCurrencies = {
    {{"\x80", "€"}, {"\xA3", "£"}, {"\xA5", "¥"}}};
const Words kSpaces = {" ", "\u00A0", "\u202F", "\u2009", "\xA0"};
const Words kApostrophes = {"'", "’", "\x92"};

bool take_any(std::string_view& text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return take(text, word); });
}

bool take_any_last(std::string_view& text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return take_last(text, word); });
}

/// The currency that `taker` removes from `text`, or nothing.
std::string_view take_currency(std::string_view& text, bool (*taker)(std::string_view&, std::string_view)) {
  for (const std::string_view sign : kCurrencies) {
    if (taker(text, sign)) return sign;
  }
  for (const auto& [written, sign] : kWindowsCurrencies) {
    if (taker(text, written)) return sign;
  }
  return {};
}

std::string_view take_first_currency(std::string_view& text) {
  if (text.empty() || is_digit(text.front())) return {};
  for (const std::string_view code : kCurrencyCodes) {
    std::string_view rest = text;
    if (!take(rest, code) || !take_any(rest, kSpaces)) continue;
    text = rest;
    return code;
  }
  return take_currency(text, take);
}

bool is_sign(std::string_view text) { return text == kPercent || (!take_currency(text, take).empty() && text.empty()); }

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

std::optional<Amount> parse_dressed(std::string_view text, char decimal, std::string_view unit) {
  text = trimmed(text);
  if (!unit.empty() && !is_sign(unit) && take_last(text, unit)) take_any_last(text, kSpaces);
  int minuses = 0;
  if (text.ends_with(')') && take(text, "(") && take_last(text, ")")) ++minuses;
  const auto take_sign = [&] { minuses += !take(text, "+") && take_any(text, {"-", "−", "–"}) ? 1 : 0; };
  take_sign();
  const std::string_view before = take_first_currency(text);
  if (!before.empty()) {
    take_any(text, kSpaces);
    take_sign();
  }
  const bool percent = take_last(text, "%");
  const bool ends_in_digit = !text.empty() && is_digit(text.back());
  const std::string_view after = percent ? kPercent : ends_in_digit ? "" : take_currency(text, take_last);
  if (!after.empty()) take_any_last(text, kSpaces);
  if (take_last(text, "-")) ++minuses;
  std::optional<std::string> digits = without_groups(text, decimal);
  if (!digits || minuses > 1 || (!before.empty() && !after.empty())) return std::nullopt;
  // Moving the point in the text gives exactly the double that 0.12 would.
  const std::optional<double> value = parse_plain(percent ? *digits + "e-2" : *digits, decimal);
  if (!value) return std::nullopt;
  return Amount{minuses > 0 ? -*value : *value, before.empty() ? after : before};
}

bool is_one_of(std::string_view text, Words words) {
  constexpr std::size_t kLongest = 10;
  return text.size() <= kLongest && std::ranges::find(words, lower_case(text)) != words.end();
}

}  // namespace

std::optional<Amount> parse_amount(std::string_view text, char decimal, std::string_view unit) {
  if (const auto plain = parse_plain(text.starts_with(' ') ? trimmed(text) : text, decimal)) return Amount{*plain};
  return text.empty() ? std::nullopt : parse_dressed(text, decimal, unit);
}

std::optional<double> parse_number(std::string_view text, char decimal, std::string_view unit) {
  const std::optional<Amount> amount = parse_amount(text, decimal, unit);
  return amount ? std::optional(amount->value) : std::nullopt;
}

std::optional<double> parse_in_unit(std::string_view text, const Spelling& spelling) {
  const std::optional<Amount> amount = parse_amount(text, spelling.decimal, spelling.unit);
  if (!amount) return std::nullopt;
  const bool fits = amount->sign.empty() ? spelling.unit != kPercent : amount->sign == spelling.unit;
  return fits || amount->value == 0 ? std::optional(amount->value) : std::nullopt;
}

std::string_view unit_of(std::string_view text) {
  constexpr std::size_t kLongest = 12;
  const std::size_t end = text.find_first_not_of("0123456789+-.,' ");
  if (end == 0 || end == std::string_view::npos || text.size() - end > kLongest) return {};
  std::string_view unit = text.substr(end);
  const bool spaced = take_any(unit, kSpaces) || text[end - 1] == ' ';
  // 3B and 4a are more likely codes than measures.
  if (unit.empty() || is_digit(unit.front()) || (!spaced && unit.size() < 2) || is_sign(unit)) return {};
  return unit;
}

std::string usual_unit(const std::vector<std::string>& levels, const std::vector<std::size_t>& counts) {
  std::map<std::string_view, std::size_t> words;
  std::map<std::string_view, std::size_t> signs;
  std::size_t filled = 0;
  std::size_t bare = 0;
  for (std::size_t level = 0; level < levels.size(); ++level) {
    const std::string& text = levels[level];
    std::optional<Amount> amount = parse_amount(text, '.');
    if (!amount) amount = parse_amount(text, ',');
    if (!amount && is_gap(text)) continue;
    filled += counts[level];
    if (!amount) {
      words[unit_of(text)] += counts[level];
    } else if (!amount->sign.empty()) {
      signs[amount->sign] += counts[level];
    } else if (amount->value != 0) {
      bare += counts[level];
    }
  }
  for (const auto& [word, count] : words) {
    if (10 * count >= 9 * filled) return std::string(word);
  }
  if (signs[kPercent] < std::max<std::size_t>(bare, 1)) signs.erase(kPercent);
  if (signs.empty()) return {};
  return std::string(std::ranges::max_element(signs, {}, [](const auto& entry) { return entry.second; })->first);
}

bool is_certain_gap(std::string_view text) {
  return text.empty() || text == "NaN" || text == "nan" ||
         is_one_of(text, {"?", "n/a", "#n/a", "null", "\\n", "<na>", "#value!", "#div/0!", "#ref!", "#num!", "#null!",
                          "#name?", "(null)", "[null]", "n.a.", "#na"});
}

bool is_gap(std::string_view text) {
  return is_certain_gap(text) || is_one_of(text, {"na", "nan", "-nan", "nat", "none", "nil", "missing", "unknown",
                                                  "undefined", "-", "--", "---", "–", "—", ".", "..", "0000-00-00"});
}

}  // namespace snapfit::table
