// A file's code round the network, again in floats: a small processor has no unit for doubles.
//
// The code is rewritten word by word, so that each formula is still written once. It must hold no text of the user's.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "store/export/c_parts.hpp"

namespace snapfit::c99 {
namespace {

constexpr auto kFunctions = std::to_array<std::string_view>({"sqrt", "exp", "fmax", "fmod", "sin", "cos"});

/// What that code defines for the whole file.
constexpr auto kDefinitions = std::to_array<std::string_view>(
    {"kind",    "NUMBER",          "BOOLEAN",       "ONE_HOT",      "EMBEDDED",         "LARGEST_INPUT",
     "feature", "features",        "cuts",          "channel",      "channel_scalings", "within",
     "is_gap",  "code_of",         "encode_number", "encode",       "scaling",          "scalings",
     "yes",     "add_predictions", "first_inputs",  "input_slopes", "yes_slope",        "add_slopes"});

/// Those that follow the prefix.
constexpr auto kPublicNames = std::to_array<std::string_view>({"_predict", "_predict_spread", "_jacobian"});

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string renamed(const std::string& name, const std::string& prefix) {
  if (name == "double") return "float";
  for (const std::string_view ending : kPublicNames) {
    const std::string own = prefix + std::string(ending);
    if (name == own || name == own + "_in") return own + "_float" + name.substr(own.size());
  }
  if (std::ranges::count(kDefinitions, name) > 0) return name + "_float";
  return std::ranges::count(kFunctions, name) > 0 ? name + "f" : name;
}

}  // namespace

std::optional<std::string> in_floats(std::string_view code, const std::string& prefix) {
  std::string result;
  while (!code.empty()) {
    std::size_t length = 1;
    if (is_digit(code.front())) {
      double value = 0;
      length = std::from_chars(code.data(), code.data() + code.size(), value).ptr - code.data();
      const std::string_view number = code.substr(0, length);
      const bool is_double =
          number.find_first_of(".e") != std::string_view::npos && !code.substr(length).starts_with('f');
      if (value != 0 && !std::isnormal(static_cast<float>(value))) return {};
      result += is_double ? literal(static_cast<float>(value)) : std::string(number);
    } else if (is_in_name(code.front())) {
      length = std::ranges::find_if_not(code, is_in_name) - code.begin();
      result += renamed(std::string(code.substr(0, length)), prefix);
    } else {
      result += code.front();
    }
    code.remove_prefix(length);
  }
  return result;
}

}  // namespace snapfit::c99
