#include <cmath>

#include "core/format.hpp"
#include "store/export/c_parts.hpp"

namespace snapfit::c99 {
namespace {

template <class Real>
std::string real_literal(Real value, std::string_view suffix) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value > 0 ? "INFINITY" : "-INFINITY";
  std::string text = formatted("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text.append(suffix);
}

}  // namespace

std::string literal(double value) { return real_literal(value, ""); }
std::string literal(float value) { return real_literal(value, "f"); }

std::string literal(std::string_view text) {
  constexpr std::string_view kActive = "\"\\?*/";
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = byte >= ' ' && byte <= '~' && kActive.find(c) == std::string_view::npos;
    quoted += plain ? std::string(1, c) : formatted("\\{:03o}", static_cast<int>(byte));
  }
  return quoted + '"';
}

std::string braced(const std::vector<std::string>& items) {
  constexpr std::size_t kLineLength = 116;
  std::string text = "{";
  std::size_t length = kLineLength;
  for (const std::string& item : items) {
    if (length + item.size() + 2 > kLineLength) {
      text += "\n ";
      length = 1;
    }
    text.append(" ").append(item).append(",");
    length += item.size() + 2;
  }
  return text + "\n}";
}

}  // namespace snapfit::c99
