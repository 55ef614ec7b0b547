// Text formatting that ignores the locale. Only fmt's small core header is included here; the rest
// of it is compiled once.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "snapfit/error.hpp"

namespace snapfit {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
std::string formatted(fmt::string_view pattern, const Arguments&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

template <class Exception = InputError, class... Arguments>
[[noreturn]] void fail(fmt::string_view pattern, const Arguments&... arguments) {
  throw Exception(formatted(pattern, arguments...));
}

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// Such as "3x32x32".
std::string shape_text(const std::vector<int>& shape);

/// Such as "1.5 GiB".
std::string bytes_text(std::size_t bytes);

}  // namespace snapfit
