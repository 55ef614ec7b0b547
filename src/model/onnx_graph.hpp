// Writes an ONNX file of opset 13, one operator at a time. Values are known by their names.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "snapfit/network.hpp"

namespace snapfit::onnx {

/// With the numbers of TensorProto.DataType.
enum class Type { f32 = 1, i64 = 7, text = 8, f64 = 11 };

using Integers = std::vector<std::int64_t>;
using Value = std::string;

struct Attribute {
  std::string name;
  std::variant<std::int64_t, float, Integers, std::vector<std::string>> value;
};

class GraphWriter {
 public:
  /// `row` is the shape after the free batch size. A name that is taken gets underscores added.
  Value input(std::string name, Type type, const Shape& row);
  void output(std::string name, const Value& value, Type type, const Shape& row);

  /// An operator with one output.
  Value apply(std::string_view operation, const std::vector<Value>& inputs,
              const std::vector<Attribute>& attributes = {});
  /// For a column of texts: the code beside each in `keys`, or 0.
  Value look_up(const Value& texts, std::vector<std::string> keys, Integers codes);
  /// For a column of whole numbers: 1 + the index of each in `keys`, or 0.
  Value find(const Value& numbers, Integers keys);
  Value cast(const Value& value, Type type);
  /// Matrices side by side.
  Value concatenate(const std::vector<Value>& matrices);
  Value pick_columns(const Value& matrix, const Integers& columns);

  Value tensor(std::span<const float> values, const Shape& shape);
  Value floats(const std::vector<double>& values);
  Value doubles(const std::vector<double>& values);
  Value integers(const Integers& values);
  Value scalar(double value, Type type = Type::f32);

  void add_metadata(std::string key, std::string value) { metadata_.emplace_back(std::move(key), std::move(value)); }
  /// Throws InputError if the file would be larger than a protobuf may be.
  [[nodiscard]] std::string bytes() const;

 private:
  Value encode_labels(const Value& labels, Attribute keys, Integers codes);
  Value claim(std::string name);
  Value fresh(std::string_view stem);
  Value constant(Type type, const Shape& shape, std::span<const std::byte> bytes);
  void add_node(std::string_view domain, std::string_view operation, const std::vector<Value>& inputs,
                const std::vector<Attribute>& attributes, const Value& output);
  void declare(int field, const Value& name, Type type, const Shape& row);

  std::string graph_;  ///< The fields of a GraphProto.
  std::set<std::string> names_;
  std::vector<std::pair<std::string, std::string>> metadata_;
  bool has_encoders_ = false;
};

}  // namespace snapfit::onnx
