// The kinds of value that options take: how each is read and written, and its range.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/format.hpp"
#include "snapfit/names.hpp"

namespace snapfit {

/// What a sweep may draw from a range.
enum class Numbers { none, real, whole, share_or_whole };

template <class T>
struct ValueKind {
  std::string expected;  ///< Completes "it must be ...".
  std::function<std::optional<T>(std::string_view)> read;
  std::function<std::string(const T&)> write;
  std::function<bool(const T&)> allows = [](const T&) { return true; };
  Numbers numbers = Numbers::none;
};

namespace values {

/// From 0 up.
ValueKind<float> amount();
/// From 0 to below 1. `T` is float or double.
template <class T>
ValueKind<T> share();
ValueKind<double> share_or_steps();
ValueKind<int> whole(int least, int most);
ValueKind<int> batch();
ValueKind<std::uint64_t> seed();
/// "90", "90s", "5m" or "2h".
ValueKind<double> seconds();
/// "1000", "512M", "4GB" or "1.5GiB". All units are powers of 1,024.
ValueKind<std::size_t> bytes();
ValueKind<bool> either(const std::string& yes = "true", const std::string& no = "false");
ValueKind<std::string> path();
ValueKind<std::string> column();
ValueKind<std::string> word(const std::vector<std::string>& words);
ValueKind<Augment> augment();
/// "0,2,-1", where "0..3" stands for 0, 1, 2 and 3.
ValueKind<std::vector<int>> places();

template <class Kind>
ValueKind<Kind> named() {
  const ValueKind<std::string> names = word(all_names<Kind>());
  return {names.expected,
          [read = names.read](std::string_view text) {
            return read(text) ? std::optional(from_name<Kind>(text)) : std::nullopt;
          },
          [](const Kind& kind) { return std::string(name_of(kind)); }};
}

}  // namespace values
}  // namespace snapfit
