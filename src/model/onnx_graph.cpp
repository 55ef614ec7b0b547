#include "model/onnx_graph.hpp"

#include <bit>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "core/format.hpp"

namespace snapfit::onnx {
namespace {

using protozero::pbf_writer;

static_assert(std::endian::native == std::endian::little, "tensors are copied as they lie in memory");

constexpr int kIrVersion = 7;
constexpr int kOpset = 13;
constexpr int kMlOpset = 2;
constexpr const char* kMlDomain = "ai.onnx.ml";
constexpr std::size_t kMostBytes = (std::size_t{1} << 31) - (1 << 16);

// The field numbers of onnx.proto.
struct ModelField {
  enum { ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, metadata_props = 14 };
};
struct OpsetField {
  enum { domain = 1, version = 2 };
};
struct EntryField {
  enum { key = 1, value = 2 };
};
struct GraphField {
  enum { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
};
struct NodeField {
  enum { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7 };
};
struct AttributeField {
  enum { name = 1, f = 2, i = 3, ints = 8, strings = 9, type = 20 };
};
struct AttributeType {
  enum { f = 1, i = 2, ints = 7, strings = 8 };
};
struct TensorField {
  enum { dims = 1, data_type = 2, name = 8, raw_data = 9 };
};
/// Of ValueInfoProto and the messages nested in it, from the outside in.
struct InfoField {
  enum { name = 1, type = 2, tensor_type = 1, elem_type = 1, shape = 2, dim = 1, dim_value = 1, dim_param = 2 };
};

void write_attribute(pbf_writer&& message, const Attribute& attribute) {
  message.add_string(AttributeField::name, attribute.name);
  if (const auto* integer = std::get_if<std::int64_t>(&attribute.value)) {
    message.add_int64(AttributeField::i, *integer);
    message.add_enum(AttributeField::type, AttributeType::i);
  } else if (const auto* number = std::get_if<float>(&attribute.value)) {
    message.add_float(AttributeField::f, *number);
    message.add_enum(AttributeField::type, AttributeType::f);
  } else if (const auto* integers = std::get_if<Integers>(&attribute.value)) {
    for (const std::int64_t value : *integers) message.add_int64(AttributeField::ints, value);
    message.add_enum(AttributeField::type, AttributeType::ints);
  } else {
    for (const std::string& text : std::get<std::vector<std::string>>(attribute.value)) {
      message.add_bytes(AttributeField::strings, text);
    }
    message.add_enum(AttributeField::type, AttributeType::strings);
  }
}

void import_opset(pbf_writer& model, const char* domain, int version) {
  pbf_writer opset(model, ModelField::opset_import);
  opset.add_string(OpsetField::domain, domain);
  opset.add_int64(OpsetField::version, version);
}

void check_size(std::size_t bytes) {
  if (bytes > kMostBytes) fail("the model is too large for ONNX, whose files hold at most 2 GiB");
}

template <class T>
Shape length_of(const std::vector<T>& values) {
  return {static_cast<int>(values.size())};
}

}  // namespace

Value GraphWriter::claim(std::string name) {
  while (name.empty() || !names_.insert(name).second) name += '_';
  return name;
}

Value GraphWriter::fresh(std::string_view stem) { return claim(formatted("{}_{}", stem, names_.size())); }

void GraphWriter::declare(int field, const Value& name, Type type, const Shape& row) {
  pbf_writer graph(graph_);
  pbf_writer info(graph, field);
  info.add_string(InfoField::name, name);
  pbf_writer any_type(info, InfoField::type);
  pbf_writer tensor_type(any_type, InfoField::tensor_type);
  tensor_type.add_int32(InfoField::elem_type, static_cast<int>(type));
  pbf_writer shape(tensor_type, InfoField::shape);
  pbf_writer(shape, InfoField::dim).add_string(InfoField::dim_param, "batch");
  for (const int size : row) pbf_writer(shape, InfoField::dim).add_int64(InfoField::dim_value, size);
}

Value GraphWriter::input(std::string name, Type type, const Shape& row) {
  Value value = claim(std::move(name));
  declare(GraphField::input, value, type, row);
  return value;
}

void GraphWriter::output(std::string name, const Value& value, Type type, const Shape& row) {
  const Value named = claim(std::move(name));
  add_node("", "Identity", {value}, {}, named);
  declare(GraphField::output, named, type, row);
}

void GraphWriter::add_node(std::string_view domain, std::string_view operation, const std::vector<Value>& inputs,
                           const std::vector<Attribute>& attributes, const Value& output) {
  pbf_writer graph(graph_);
  pbf_writer node(graph, GraphField::node);
  for (const Value& input : inputs) node.add_string(NodeField::input, input);
  node.add_string(NodeField::output, output);
  node.add_string(NodeField::name, output);
  node.add_string(NodeField::op_type, operation.data(), operation.size());
  for (const Attribute& attribute : attributes) write_attribute({node, NodeField::attribute}, attribute);
  if (!domain.empty()) node.add_string(NodeField::domain, domain.data(), domain.size());
}

Value GraphWriter::apply(std::string_view operation, const std::vector<Value>& inputs,
                         const std::vector<Attribute>& attributes) {
  Value output = fresh(operation);
  add_node("", operation, inputs, attributes, output);
  return output;
}

Value GraphWriter::encode_labels(const Value& labels, Attribute keys, Integers codes) {
  has_encoders_ = true;
  Value output = fresh("LabelEncoder");
  add_node(kMlDomain, "LabelEncoder", {labels},
           {std::move(keys), {"values_int64s", std::move(codes)}, {"default_int64", 0}}, output);
  return output;
}

Value GraphWriter::look_up(const Value& texts, std::vector<std::string> keys, Integers codes) {
  return encode_labels(texts, {"keys_strings", std::move(keys)}, std::move(codes));
}

Value GraphWriter::find(const Value& numbers, Integers keys) {
  Integers places(keys.size());
  std::iota(places.begin(), places.end(), 1);
  return encode_labels(numbers, {"keys_int64s", std::move(keys)}, std::move(places));
}

Value GraphWriter::cast(const Value& value, Type type) {
  return apply("Cast", {value}, {{"to", static_cast<std::int64_t>(type)}});
}

Value GraphWriter::concatenate(const std::vector<Value>& matrices) {
  return matrices.size() == 1 ? matrices.front() : apply("Concat", matrices, {{"axis", 1}});
}

Value GraphWriter::pick_columns(const Value& matrix, const Integers& columns) {
  return apply("Gather", {matrix, integers(columns)}, {{"axis", 1}});
}

Value GraphWriter::constant(Type type, const Shape& shape, std::span<const std::byte> bytes) {
  check_size(graph_.size() + bytes.size());
  Value name = fresh("constant");
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, GraphField::initializer);
  for (const int size : shape) tensor.add_int64(TensorField::dims, size);
  tensor.add_int32(TensorField::data_type, static_cast<int>(type));
  tensor.add_string(TensorField::name, name);
  tensor.add_bytes(TensorField::raw_data, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return name;
}

Value GraphWriter::tensor(std::span<const float> values, const Shape& shape) {
  return constant(Type::f32, shape, std::as_bytes(values));
}

Value GraphWriter::floats(const std::vector<double>& values) {
  return tensor(std::vector<float>(values.begin(), values.end()), length_of(values));
}

Value GraphWriter::doubles(const std::vector<double>& values) {
  return constant(Type::f64, length_of(values), std::as_bytes(std::span(values)));
}

Value GraphWriter::integers(const Integers& values) {
  return constant(Type::i64, length_of(values), std::as_bytes(std::span(values)));
}

Value GraphWriter::scalar(double value, Type type) {
  if (type == Type::f64) return constant(type, {}, std::as_bytes(std::span(&value, 1)));
  const auto narrow = static_cast<float>(value);
  return tensor({&narrow, 1}, {});
}

std::string GraphWriter::bytes() const {
  std::string file;
  pbf_writer model(file);
  model.add_int64(ModelField::ir_version, kIrVersion);
  model.add_string(ModelField::producer_name, "snapfit");
  std::string name;
  pbf_writer(name).add_string(GraphField::name, "snapfit");
  model.add_bytes_vectored(ModelField::graph, name, graph_);
  import_opset(model, "", kOpset);
  if (has_encoders_) import_opset(model, kMlDomain, kMlOpset);
  for (const auto& [key, value] : metadata_) {
    pbf_writer entry(model, ModelField::metadata_props);
    entry.add_string(EntryField::key, key);
    entry.add_string(EntryField::value, value);
  }
  check_size(file.size());
  return file;
}

}  // namespace snapfit::onnx
