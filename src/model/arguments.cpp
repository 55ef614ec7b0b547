#include "model/arguments.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"

namespace snapfit {

double Arguments::number(std::string_view name, std::optional<double> usual) {
  const auto found = std::ranges::find_if(
      given_, [&](const Argument& argument) { return argument.name.empty() || argument.name == name; });
  if (found == given_.end()) {
    if (!usual) fail("the argument '{}' is missing", name);
    return *usual;
  }
  const double value = found->value;
  given_.erase(found);
  return value;
}

int Arguments::integer(std::string_view name, std::optional<double> usual) {
  const double value = number(name, usual);
  if (value != std::trunc(value)) fail("'{}' must be a whole number, not {}", name, value);
  if (std::abs(value) > 2e9) fail("'{}' is out of range: {}", name, value);
  return static_cast<int>(value);
}

double Arguments::option(std::string_view name, double usual) {
  const auto found = std::ranges::find(given_, name, &Argument::name);
  if (found == given_.end()) return usual;
  const double value = found->value;
  given_.erase(found);
  return value;
}

bool Arguments::flag(std::string_view name, bool usual) {
  const double value = option(name, usual ? 1 : 0);
  if (value != 0 && value != 1) fail("'{}' must be true or false, not {}", name, value);
  return value != 0;
}

void Arguments::require_all_used() const {
  if (given_.empty()) return;
  if (given_.front().name.empty()) fail("there are too many arguments");
  fail("the argument '{}' is unknown or repeated", given_.front().name);
}

int checked_argument(int value, std::string_view what, int least, int most) {
  if (value < least || value > most) fail("{} must be from {} to {}, not {}", what, least, most, value);
  return value;
}

std::string named_argument(std::string_view name, int value, int usual) {
  return value == usual ? "" : formatted(",{}={}", name, value);
}

}  // namespace snapfit
