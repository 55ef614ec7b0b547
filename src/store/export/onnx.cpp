// A whole model as ONNX: the encoding, each member, and `decode_outputs` averaged over them.
#include <cmath>

#include "core/format.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/output_scaling.hpp"
#include "snapfit/export.hpp"
#include "store/export/onnx_parts.hpp"
#include "store/export/probability.hpp"
#include "store/safetensors.hpp"
#include "trained/model_parts.hpp"

namespace snapfit {
namespace onnx {
namespace {

Value yes_probabilities(GraphWriter& out, Loss loss, const Value& outputs) {
  if (loss != Loss::binary_cross_entropy) {
    return out.apply("Clip", {outputs, out.scalar(least_probability()), out.scalar(most_probability())});
  }
  // ONNX Runtime's Sigmoid rounds small values to 0, which would spoil their ratios.
  const Value odds_against = out.apply("Exp", {out.apply("Neg", {outputs})});
  return out.apply("Reciprocal", {out.apply("Add", {odds_against, out.scalar(1)})});
}

Value probabilities(GraphWriter& out, const Encoding& encoding, const Value& outputs) {
  if (encoding.loss == Loss::cross_entropy) return out.apply("Softmax", {outputs}, {{"axis", 1}});
  Value yes = yes_probabilities(out, encoding.loss, outputs);
  if (encoding.task == Task::multilabel) return yes;
  if (encoding.outputs == 1) return out.concatenate({out.apply("Sub", {out.scalar(1), yes}), yes});
  return out.apply("Div", {yes, out.apply("ReduceSum", {yes, out.integers({1})})});
}

Value without_logarithms(GraphWriter& out, const Encoding& encoding, const Value& outputs) {
  Integers marks;
  std::vector<double> rates;
  for (int i = 0; i < encoding.outputs; ++i) {
    marks.push_back(output_scaling(encoding, i).is_logarithm ? 1 : 0);
    rates.push_back(output_scaling(encoding, i).rate);
  }
  if (marks == Integers(marks.size(), 0)) return outputs;
  const Value is_logarithm = out.apply("Equal", {out.integers(marks), out.integers({1})});
  return out.apply("Where",
                   {is_logarithm, out.apply("Exp", {out.apply("Mul", {outputs, out.floats(rates)})}), outputs});
}

/// Takes and gives doubles.
Value in_target_units(GraphWriter& out, const Encoding& encoding, const Value& values) {
  std::vector<double> centers;
  std::vector<double> scales;
  for (int i = 0; i < encoding.outputs; ++i) {
    centers.push_back(output_scaling(encoding, i).center);
    scales.push_back(output_scaling(encoding, i).scale);
  }
  return out.apply("Add", {out.apply("Mul", {values, out.doubles(scales)}), out.doubles(centers)});
}

void write_model(GraphWriter& out, const ModelParts& model, Type numbers) {
  const Encoding& encoding = model.encoding;
  const bool regression = encoding.task == Task::regression;
  const EncodedInputs encoded = write_features(out, encoding, numbers);
  std::vector<Value> members;
  for (const Weights& weights : model.members) {
    const Value outputs = encoding.tta == Tta::none
                              ? write_network(out, model.graph, weights, encoded.features, input_shape(encoding))
                              : write_views(out, model.graph, weights, encoded.features, encoding.tta);
    members.push_back(regression ? without_logarithms(out, encoding, outputs) : probabilities(out, encoding, outputs));
  }
  const Value mean = members.size() == 1 ? members.front() : out.apply("Mean", members);
  Value values = regression ? in_target_units(out, encoding, out.cast(mean, Type::f64)) : mean;
  if (encoding.offset) values = out.apply("Mul", {values, encoded.exposures});
  if (numbers != (regression ? Type::f64 : Type::f32)) values = out.cast(values, numbers);

  const std::vector<std::string> names = prediction_names(encoding);
  out.output("predictions", values, numbers, {static_cast<int>(names.size())});
  if (encoding.task == Task::classification) {
    out.output("class_index", out.apply("ArgMax", {mean}, {{"axis", 1}, {"keepdims", 0}}), Type::i64, {});
  }
  out.add_metadata("predictions", list_text(names));
  if (encoding.source == Source::table) out.add_metadata("features", list_text(names_of(encoding.features)));
}

/// Whether rounding a typical value to a float moves it by over 1e-4 of its spread.
bool outgrows_floats(double center, double scale) {
  return std::abs(center) > 1500 * scale || scale > 1e36 || scale < 1e-36;
}

void tell_of_rounding(const Encoding& encoding, const Notify& notify) {
  std::vector<std::string> names;
  for (const Feature& feature : encoding.features) {
    if (feature.kind == ColumnKind::number && outgrows_floats(feature.center, feature.scale)) {
      names.push_back(feature.name);
    }
  }
  for (std::size_t i = 0; i < encoding.channels.size(); ++i) {
    const auto [center, scale] = encoding.channels[i];
    if (outgrows_floats(center, scale)) names.push_back(formatted("channel {}", i + 1));
  }
  for (const Target& target : encoding.targets) {
    if (outgrows_floats(target.center, target.scale)) names.push_back(target.name);
  }
  if (!names.empty())
    notify(formatted("32-bit floats are too coarse for {}: {} uses doubles", some_of(names), "float64"_option));
}

}  // namespace
}  // namespace onnx

std::string to_onnx(const Model& model, const OnnxOptions& options) {
  if (options.notify && !options.float64) onnx::tell_of_rounding(model.parts().encoding, options.notify);
  onnx::GraphWriter out;
  onnx::write_model(out, model.parts(), options.float64 ? onnx::Type::f64 : onnx::Type::f32);
  return out.bytes();
}

}  // namespace snapfit
