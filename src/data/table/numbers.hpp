// Numbers and gaps as people write them.
#pragma once

#include <optional>
#include <string_view>

namespace snapfit::table {

/// Reads a finite number with `decimal` as its mark. It may have groups of thousands, a currency
/// sign, a percent sign (12% is 0.12), brackets or a last minus for a negative, and `unit` after it.
std::optional<double> parse_number(std::string_view text, char decimal, std::string_view unit = {});

/// What follows the digits in text such as "12.5 kg", or nothing.
std::string_view unit_of(std::string_view text);

/// Whether trimmed text is a gap among numbers or dates: NA, none, a dash and the like.
bool is_gap(std::string_view text);

/// The fewer spellings that are gaps among categories too.
bool is_certain_gap(std::string_view text);

}  // namespace snapfit::table
