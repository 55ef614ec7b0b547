#include "values.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>

#include "core/format.hpp"
#include "snapfit/train.hpp"

namespace snapfit::cli {
namespace {

using Units = std::map<std::string, double>;

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

template <class Number>
std::optional<Number> read_whole(std::string_view text) {
  text = trimmed(text);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  return value;
}

/// A number of at least 0 followed by one of `units`, in either case.
std::optional<double> as_quantity(std::string_view text, const Units& units) {
  const std::size_t digits = text.find_last_of("0123456789.") + 1;
  std::string unit(trimmed(text.substr(digits)));
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const std::optional<double> amount = as_number(text.substr(0, digits));
  if (!amount || *amount < 0 || !units.contains(unit)) return {};
  return *amount * units.at(unit);
}

}  // namespace

std::optional<double> as_number(std::string_view text) {
  const std::optional<double> value = read_whole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

double parse_number(std::string_view text) {
  if (const std::optional<double> value = as_number(text)) return *value;
  fail("expected a number, not '{}'", text);
}

float parse_float(std::string_view text) {
  const double value = parse_number(text);
  if (std::abs(value) > std::numeric_limits<float>::max()) fail("{} is too large", text);
  return static_cast<float>(value);
}

int parse_integer(std::string_view text, int least) {
  if (const std::optional<int> value = read_whole<int>(text); value && *value >= least) return *value;
  fail("expected a whole number from {} to {}, not '{}'", least, std::numeric_limits<int>::max(), text);
}

std::uint64_t parse_seed(std::string_view text) {
  if (const auto value = read_whole<std::uint64_t>(text)) return *value;
  fail("expected a whole number of at least 0, not '{}'", text);
}

int parse_batch(std::string_view text) {
  if (text == "full") return kFullBatch;
  if (const std::optional<int> rows = read_whole<int>(text); rows && *rows >= 1) return *rows;
  fail("expected a whole number of at least 1, or 'full', not '{}'", text);
}

double parse_duration(std::string_view text) {
  const Units units = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  if (const std::optional<double> seconds = as_quantity(text, units)) return *seconds;
  fail("expected a time such as 90, 90s, 5m or 2h, not '{}'", text);
}

std::size_t parse_bytes(std::string_view text) {
  constexpr double kMostBytes = 0x1p60;
  Units units = {{"", 1}, {"b", 1}};
  double scale = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    scale *= 1024;
    for (const char* ending : {"", "b", "ib"}) units[prefix + ending] = scale;
  }
  const std::optional<double> bytes = as_quantity(text, units);
  if (!bytes || *bytes < 1 || *bytes > kMostBytes) fail("expected a size such as 512M or 4G, not '{}'", text);
  return static_cast<std::size_t>(*bytes);
}

Shape parse_shape(std::string_view text) {
  std::string with_commas(text);
  std::ranges::replace(with_commas, 'x', ',');
  Shape shape;
  for (const std::string& part : parse_list(with_commas)) shape.push_back(read_whole<int>(part).value_or(0));
  if (shape.size() > 3 || std::ranges::min(shape) < 1) {
    fail("expected one to three sizes, such as 50, 28x28 or 3x32x32, not '{}'", text);
  }
  return shape;
}

char parse_character(std::string_view text) {
  const std::map<std::string_view, char> names = {{"tab", '\t'},  {"\\t", '\t'},      {"space", ' '}, {"comma", ','},
                                                  {"point", '.'}, {"semicolon", ';'}, {"dot", '.'}};
  if (names.contains(text)) return names.at(text);
  if (text.size() != 1) fail("expected one character, or tab, space, comma, semicolon or point, not '{}'", text);
  return text.front();
}

std::vector<std::string> parse_list(std::string_view text) {
  std::vector<std::string> parts(1);
  bool quoted = false;
  for (const char letter : text) {
    if (letter == '"' && (quoted || parts.back().empty())) {
      quoted = !quoted;
    } else if (letter == ',' && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

}  // namespace snapfit::cli
