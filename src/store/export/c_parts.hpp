// The stages of a model's C file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/encoding/encoding.hpp"
#include "model/graph.hpp"

namespace snapfit::c99 {

/// Literals that read back as exactly the same value.
std::string literal(double value);
std::string literal(float value);
/// Anything but plain ASCII is escaped, so no text can end the literal, or form a trigraph or a comment.
std::string literal(std::string_view text);

/// `items` in braces, on lines of moderate length. C has no empty arrays, so there must be one at least.
std::string braced(const std::vector<std::string>& items);

template <class Values>
std::string literals(const Values& values) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (const auto& value : values) items.push_back(literal(value));
  return braced(items);
}

/// Defines `static void encode(const double *input, float *encoded)`, and with categories PREFIX_category.
std::string feature_code(const Encoding& encoding, const std::string& prefix);
bool has_categories(const Encoding& encoding);

struct NetworkCode {
  /// Defines `static const float *forward(const float *w, const float *input, float *work)`.
  std::string text;
  std::size_t work = 0;  ///< The floats that `work` must hold.
};

NetworkCode network_code(const Graph& graph);

}  // namespace snapfit::c99
