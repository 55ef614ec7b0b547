// Numbers and gaps as people write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "snapfit/dataset.hpp"

namespace snapfit::table {

inline constexpr std::string_view kPercent = "%";

struct Amount {
  double value = 0;
  std::string_view sign;  ///< Its currency or percent sign in UTF-8, if it had one.
};

/// Reads a finite number with `decimal` as its mark. It may have groups of thousands, a currency
/// sign, a percent sign (12% is 0.12), brackets or a last minus for a negative, and `unit` after it.
std::optional<Amount> parse_amount(std::string_view text, char decimal, std::string_view unit = {});

/// The value of `parse_amount`, whatever its sign.
std::optional<double> parse_number(std::string_view text, char decimal, std::string_view unit = {});

/// Nothing for a number in another unit than the column's. One may leave out the unit, but not a
/// percent sign: beside 12%, 15 could mean 15% or 1500%.
std::optional<double> parse_in_unit(std::string_view text, const Spelling& spelling);

/// What follows the digits in text such as "12.5 kg", or nothing. A sign does not count.
std::string_view unit_of(std::string_view text);

/// The unit of a column with `counts` cells of each of `levels`: a word that nearly all end in, the
/// commonest currency, or the percent sign if most have it.
std::string usual_unit(const std::vector<std::string>& levels, const std::vector<std::size_t>& counts);

/// Whether trimmed text is a gap among numbers or dates: NA, none, a dash and the like.
bool is_gap(std::string_view text);

/// The fewer spellings that are gaps among categories too.
bool is_certain_gap(std::string_view text);

}  // namespace snapfit::table
