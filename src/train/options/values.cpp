#include "train/options/values.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "snapfit/train.hpp"
#include "train/option_text.hpp"

namespace snapfit::values {
namespace {

using Units = std::map<std::string, double>;

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

template <class T>
std::string plain_text(const T& value) {
  return formatted("{}", value);
}

/// A float is read as a double first, so that one too small for it is 0 and not a mistake.
template <class T>
std::optional<T> read_real(std::string_view text) {
  const std::optional<double> value = number_in<double>(text);
  if (!value || !(std::abs(*value) <= std::numeric_limits<T>::max())) return {};
  return static_cast<T>(*value);
}

/// A number followed by one of `units`, in either case.
std::optional<double> read_quantity(std::string_view text, const Units& units) {
  const std::size_t digits = text.find_last_of("0123456789.") + 1;
  const auto unit = units.find(lower_case(trimmed(text.substr(digits))));
  const std::optional<double> count = read_real<double>(text.substr(0, digits));
  if (!count || unit == units.end()) return {};
  return *count * unit->second;
}

std::optional<std::size_t> read_bytes(std::string_view text) {
  constexpr double kMostBytes = 0x1p60;
  Units units = {{"", 1}, {"b", 1}};
  double scale = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    scale *= 1024;
    for (const char* ending : {"", "b", "ib"}) units[prefix + ending] = scale;
  }
  const std::optional<double> count = read_quantity(text, units);
  if (!(count == 0 || (count >= 1 && count <= kMostBytes))) return {};
  return static_cast<std::size_t>(*count);
}

std::string augment_text(const Augment& changes) {
  std::vector<std::string> parts;
  if (changes.flip) parts.emplace_back(changes.alternate ? "flip=alternate" : "flip");
  if (changes.shift != 0) parts.push_back(formatted("shift={}", changes.shift));
  if (changes.shift != 0 && changes.reflect) parts.emplace_back("reflect");
  return parts.empty() ? "none" : join(parts, ",");
}

}  // namespace

ValueKind<float> amount() {
  return {"a number from 0 up", read_real<float>, plain_text<float>,
          [](float value) { return value >= 0 && std::isfinite(value); }, Numbers::real};
}

template <class T>
ValueKind<T> share() {
  return {"a number from 0 to below 1", read_real<T>, plain_text<T>, [](T value) { return value >= 0 && value < 1; },
          Numbers::real};
}
template ValueKind<float> share();
template ValueKind<double> share();

ValueKind<double> share_or_steps() {
  return {"a share below 1 or a whole number of steps", read_real<double>, plain_text<double>,
          [](double value) { return value >= 0 && (value < 1 || (value == std::trunc(value) && value <= 1e15)); },
          Numbers::share_or_whole};
}

ValueKind<int> whole(int least, int most) {
  return {most == std::numeric_limits<int>::max() ? formatted("a whole number from {} up", least)
                                                  : formatted("a whole number from {} to {}", least, most),
          number_in<int>, plain_text<int>, [=](int value) { return value >= least && value <= most; }, Numbers::whole};
}

ValueKind<int> batch() {
  return {"a whole number from 1 up or 'full'",
          [](std::string_view text) { return text == "full" ? kFullBatch : number_in<int>(text); },
          [](int rows) { return rows == kFullBatch ? "full" : std::to_string(rows); },
          [](int rows) { return rows >= 1 || rows == kFullBatch; }, Numbers::whole};
}

ValueKind<std::uint64_t> seed() {
  return {.expected = "a whole number from 0 up",
          .read = number_in<std::uint64_t>,
          .write = plain_text<std::uint64_t>,
          .numbers = Numbers::whole};
}

ValueKind<double> seconds() {
  const auto read = [](std::string_view text) {
    return read_quantity(text, {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  };
  return {"a time such as 90, 90s, 5m or 2h", read, plain_text<double>, [](double value) { return value >= 0; }};
}

ValueKind<std::size_t> bytes() { return {"a size such as 512M or 4G", read_bytes, plain_text<std::size_t>}; }

ValueKind<bool> either(const std::string& yes, const std::string& no) {
  const auto read = [=](std::string_view text) {
    const std::string lower = lower_case(text);
    return lower == yes || lower == no ? std::optional(lower == yes) : std::nullopt;
  };
  return {formatted("{} or {}", yes, no), read, [=](bool on) { return on ? yes : no; }};
}

ValueKind<std::string> path() {
  return {"a file's name",
          [](std::string_view text) { return text.empty() ? std::nullopt : std::optional(std::string(text)); },
          plain_text<std::string>};
}

ValueKind<std::string> column() {
  ValueKind<std::string> kind = path();
  kind.expected = "a column's name";
  return kind;
}

ValueKind<std::string> word(const std::vector<std::string>& words) {
  const auto read = [=](std::string_view text) {
    return std::ranges::count(words, text) > 0 ? std::optional(std::string(text)) : std::nullopt;
  };
  return {"one of " + join(words), read, plain_text<std::string>,
          [=](const std::string& text) { return text.empty() || read(text).has_value(); }};
}

ValueKind<Augment> augment() {
  return {"flip or flip=alternate, shift=PIXELS and reflect, or none", parse_augment, augment_text,
          [](const Augment& changes) { return changes.shift >= 0; }};
}

ValueKind<std::vector<int>> places() {
  const auto read = [](std::string_view text) -> std::optional<std::vector<int>> {
    constexpr long kLongestRange = 10'000;
    std::vector<int> all;
    for (const std::string_view part : comma_separated(text)) {
      const std::size_t dots = part.find("..");
      const std::optional<int> first = number_in<int>(part.substr(0, dots));
      const std::optional<int> last = dots == std::string_view::npos ? first : number_in<int>(part.substr(dots + 2));
      if (!first || !last || *last < *first || long{*last} - *first > kLongestRange) return {};
      for (long place = *first; place <= *last; ++place) all.push_back(static_cast<int>(place));
    }
    return all;
  };
  const auto write = [](const std::vector<int>& all) {
    std::string text;
    for (const int place : all) text += (text.empty() ? "" : ",") + std::to_string(place);
    return text;
  };
  return {"places of layers, such as 0,2 or 0..3", read, write};
}

}  // namespace snapfit::values
