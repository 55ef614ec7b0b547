// The stages of a model's C file.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/encoding/encoding.hpp"
#include "model/layer_export.hpp"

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
/// The same for signals, from `const float *input`.
std::string signal_code(const Encoding& encoding);

/// The constants of either, on a 64-bit processor.
struct TableBytes {
  std::size_t doubles = 0;
  std::size_t rest = 0;
};

TableBytes table_bytes(const Encoding& encoding);

/// `code` with floats for doubles, and "_float" in its names. Nothing if one of its numbers is beyond a float's range.
std::optional<std::string> in_floats(std::string_view code, const std::string& prefix);

struct NetworkCode {
  /// Defines `static const float *forward(const float *w, const float *input, float *work)`.
  std::string text;
  std::size_t work = 0;             ///< The floats that `work` must hold.
  std::set<std::string> functions;  ///< The others that `text` defines.
};

/// With `tta`, that function gives the mean over the views.
NetworkCode network_code(const Graph& graph, Tta tta);

/// Each adds a function of one float to `code`, for the node's activation or its slope, and returns its name.
std::string define_activation(const Node& node, Code& code);
std::string define_slope(const Node& node, Code& code);

struct JacobianCode {
  /// Defines `linearise`, which is `forward` but keeps every layer's values in `work`, and `push(w, input, tangent,
  /// work)`, which then gives the outputs' tangent.
  std::string network;
  /// Defines `input_slopes(input, column, tangent)`, which writes into a tangent of zeros and returns its unit, and
  /// `add_slopes(outputs, tangent, factor, sums)`, which adds to a column of the Jacobian.
  std::string slopes;
  std::size_t work = 0;
};

/// It follows the code of `network`, and that of the encoding and the decoding.
JacobianCode jacobian_code(const Encoding& encoding, const Graph& graph, const NetworkCode& network);

}  // namespace snapfit::c99
