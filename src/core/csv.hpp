// Writing CSV.
#pragma once

#include <string>
#include <string_view>

namespace snapfit {

/// `text`, quoted if a reader would otherwise split or trim it.
inline std::string csv_cell(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos && !text.starts_with(' ') && !text.ends_with(' ')) {
    return std::string(text);
  }
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace snapfit
