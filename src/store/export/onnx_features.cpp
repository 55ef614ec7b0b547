// The formulas beside `Feature`, as operators. Each kind of input is worked out for all columns at once,
// and one Gather then puts the inputs in the network's order.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/encoding/missing.hpp"
#include "store/export/onnx_parts.hpp"

namespace snapfit::onnx {
namespace {

/// Inputs that one formula gives: for each, the column that it reads and its place among all inputs.
struct Block {
  Integers columns;
  Integers places;
  std::vector<double> first;  ///< The formula's constants.
  std::vector<double> second;
  std::vector<double> gains;

  void add(std::int64_t column, std::int64_t place, double a = 0, double b = 0, double gain = 1) {
    columns.push_back(column);
    places.push_back(place);
    first.push_back(a);
    second.push_back(b);
    gains.push_back(gain);
  }
  [[nodiscard]] bool empty() const { return places.empty(); }
};

/// A category's code is 1 + its index in `levels`, 0 if it is unseen, or this.
constexpr std::int64_t kGapCode = -1;

struct Blocks {
  std::vector<double> fills;
  std::vector<double> softness;  ///< 1 / soft_clip^2, or 0.
  Block scaled;                  ///< The center and the scale.
  Block bins;                    ///< The lower edge and half the width.
  Block waves;                   ///< The period and the phase.
  Block gaps;
  Block one_hot;  ///< The code.
  Block embedded;

  std::vector<std::int64_t> columns;  ///< Each feature's, among the numbers or among the categories.
  std::int64_t first_statistic = 0;
  /// The features that are numbers with a code, and their codes' places.
  std::vector<std::pair<std::size_t, std::int64_t>> ranked;

  explicit Blocks(const Encoding& encoding) {
    std::int64_t categories = 0;
    for (const Feature& feature : encoding.features) {
      const bool is_category = feature.kind == ColumnKind::category;
      columns.push_back(is_category ? categories++ : std::ssize(fills));
      is_category ? add_category(feature, columns.back()) : add_number(feature, columns.back());
    }
    first_statistic = next_;
    next_ += CategoryStatistic::kWidth * std::ssize(encoding.statistics);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (encoding.features[i].embedded()) {
        embedded.add(columns[i], next_++);
      } else if (encoding.features[i].has_code()) {
        ranked.emplace_back(i, next_++);
      }
    }
  }

 private:
  void add_number(const Feature& feature, std::int64_t column) {
    fills.push_back(feature.fill);
    softness.push_back(feature.soft_clip > 0 ? 1 / (feature.soft_clip * feature.soft_clip) : 0);
    scaled.add(column, next_++, feature.center, feature.scale, feature.gain);
    for (std::size_t i = 1; i < feature.edges.size(); ++i) {
      bins.add(column, next_++, feature.edges[i - 1], feature.edges[i] / 2 - feature.edges[i - 1] / 2,
               feature.bin_gain);
    }
    for (const double period : feature.periods) {
      waves.add(column, next_++, period, 0);
      waves.add(column, next_++, period, std::numbers::pi / 2);
    }
    if (feature.marks_gaps) gaps.add(column, next_++);
  }

  void add_category(const Feature& feature, std::int64_t column) {
    if (feature.embedded()) return;
    for (int code = 1; code <= std::ssize(feature.levels); ++code) one_hot.add(column, next_++, code, 0, feature.gain);
    if (feature.marks_gaps) one_hot.add(column, next_++, kGapCode);
  }

  std::int64_t next_ = 0;
};

/// A float would hold today's date to within three minutes only.
Type input_type(const Feature& feature, Type numbers) {
  return feature.kind == ColumnKind::category ? Type::text : feature.kind == ColumnKind::date ? Type::f64 : numbers;
}

class FeatureWriter {
 public:
  FeatureWriter(GraphWriter& out, const Encoding& encoding, const MissingValues& missing, Type numbers)
      : out_(out), encoding_(encoding), numbers_(numbers), blocks_(encoding) {
    std::size_t column = 0;
    for (const Feature& feature : encoding.features) {
      if (feature.kind == ColumnKind::category) continue;
      if (&feature - encoding.features.data() == encoding.offset) offset_column_ = static_cast<std::int64_t>(column);
      const std::vector<double> values = feature.boolean ? std::vector<double>() : missing.values_for(feature.kind);
      if (missing_.size() < values.size())
        missing_.resize(values.size(), std::vector<double>(blocks_.fills.size(), NAN));
      for (std::size_t i = 0; i < values.size(); ++i) missing_[i][column] = as_input(feature, values[i]);
      ++column;
    }
  }

  /// `given` has a column of doubles for each number and date.
  void add_numbers(const Value& given) {
    // Only NaN differs from itself, and older runtimes have no IsNaN for doubles.
    Value present = out_.apply("Equal", {given, given});
    for (const std::vector<double>& gaps : missing_)
      present = out_.apply("And", {present, out_.apply("Not", {out_.apply("Equal", {given, out_.doubles(gaps)})})});
    const Value filled = out_.apply("Where", {present, given, out_.doubles(blocks_.fills)});
    add(blocks_.scaled, scaled(filled));
    if (!blocks_.bins.empty()) add(blocks_.bins, bins(filled));
    if (!blocks_.waves.empty()) add(blocks_.waves, waves(filled));
    if (!blocks_.gaps.empty()) add(blocks_.gaps, out_.apply("Not", {out_.pick_columns(present, blocks_.gaps.columns)}));
    for (const auto& [feature, place] : blocks_.ranked) add({.places = {place}}, rank(filled, feature));
    if (!offset_column_) return;
    const Value offsets = out_.pick_columns(out_.apply("Where", {present, given, number(NAN)}), {*offset_column_});
    exposures_ = out_.apply("Exp", {out_.apply("Sub", {offsets, number(blocks_.scaled.first[*offset_column_])})});
  }

  /// `codes` has a column for each category.
  void add_categories(const Value& codes) {
    if (const Block& block = blocks_.one_hot; !block.empty()) {
      const Value wanted = out_.integers({block.first.begin(), block.first.end()});
      add(block, out_.apply("Equal", {out_.pick_columns(codes, block.columns), wanted}));
    }
    // The embed layer takes a gap's negative code for 0.
    if (!blocks_.embedded.empty()) add(blocks_.embedded, out_.pick_columns(codes, blocks_.embedded.columns));
    std::int64_t place = blocks_.first_statistic;
    for (const CategoryStatistic& statistic : encoding_.statistics) {
      add({.places = {place, place + 1}}, statistic_inputs(codes, statistic));
      place += CategoryStatistic::kWidth;
    }
  }

  EncodedInputs finish() {
    const Value all = out_.concatenate(parts_);
    if (std::ranges::is_sorted(places_)) return {all, exposures_};
    Integers order(places_.size());
    for (std::int64_t i = 0; i < std::ssize(places_); ++i) order[places_[i]] = i;
    return {out_.pick_columns(all, order), exposures_};
  }

 private:
  void add(const Block& block, const Value& values) {
    Value part = out_.cast(values, Type::f32);
    if (std::ranges::count(block.gains, 1.) < std::ssize(block.gains)) {
      part = out_.apply("Mul", {part, out_.floats(block.gains)});
    }
    parts_.push_back(part);
    places_.insert(places_.end(), block.places.begin(), block.places.end());
  }

  /// What `value` becomes on its way in. A constant must be rounded alike to equal it still.
  [[nodiscard]] double as_input(const Feature& feature, double value) const {
    return input_type(feature, numbers_) == Type::f32 ? static_cast<float>(value) : value;
  }

  Value number(double value) { return out_.scalar(value, Type::f64); }

  Value clip(const Value& value, double bound) { return out_.apply("Clip", {value, number(-bound), number(bound)}); }

  Value shift_and_divide(const Value& values, const Block& block) {
    const Value shifted = out_.apply("Sub", {values, out_.doubles(block.first)});
    return out_.apply("Div", {shifted, out_.doubles(block.second)});
  }

  Value scaled(const Value& filled) {
    Value z = clip(shift_and_divide(filled, blocks_.scaled), kLargestInput);
    if (std::ranges::max(blocks_.softness) == 0) return z;
    const Value square = out_.apply("Mul", {out_.apply("Mul", {z, z}), out_.doubles(blocks_.softness)});
    return out_.apply("Div", {z, out_.apply("Sqrt", {out_.apply("Add", {square, number(1)})})});
  }

  Value bins(const Value& filled) {
    const Value halves = shift_and_divide(out_.pick_columns(filled, blocks_.bins.columns), blocks_.bins);
    return clip(out_.apply("Sub", {halves, number(1)}), 1);
  }

  Value rank(const Value& filled, std::size_t index) {
    const Feature& feature = encoding_.features[index];
    const auto rounded = [&](const Value& values) { return out_.cast(values, input_type(feature, numbers_)); };
    const Value edges = rounded(out_.doubles({feature.edges.begin(), feature.edges.end() - 1}));
    const Value is_below = out_.apply("Less", {edges, rounded(out_.pick_columns(filled, {blocks_.columns[index]}))});
    return out_.apply("ReduceSum", {out_.cast(is_below, Type::f32), out_.integers({1})});
  }

  Value statistic_inputs(const Value& codes, const CategoryStatistic& statistic) {
    Value key;
    for (const int feature : statistic.features) {
      const Value code = out_.apply("Max", {out_.pick_columns(codes, {blocks_.columns[feature]}), out_.integers({0})});
      const Value factor = key.empty() ? "" : out_.integers({encoding_.features[feature].codes()});
      key = key.empty() ? code : out_.apply("Add", {out_.apply("Mul", {key, factor}), code});
    }
    const Shape shape = {static_cast<int>(statistic.keys.size()) + 1, CategoryStatistic::kWidth};
    const Value table = out_.tensor(statistic.input_table(), shape);
    return out_.apply("Flatten", {out_.apply("Gather", {table, out_.find(key, statistic.keys)})});
  }

  Value waves(const Value& filled) {
    const Block& block = blocks_.waves;
    const Value periods = out_.doubles(block.first);
    const Value rest = out_.apply("Mod", {out_.pick_columns(filled, block.columns), periods}, {{"fmod", 1}});
    const Value angle = out_.apply("Mul", {out_.apply("Div", {rest, periods}), number(2 * std::numbers::pi)});
    return out_.apply("Sin", {out_.apply("Add", {angle, out_.doubles(block.second)})});
  }

  GraphWriter& out_;
  const Encoding& encoding_;
  Type numbers_;
  Blocks blocks_;
  std::vector<std::vector<double>> missing_;  ///< Each has a value that is a gap for every number and date, or NaN.
  std::vector<Value> parts_;
  Integers places_;
  std::optional<std::int64_t> offset_column_;  ///< Among the numbers and dates.
  Value exposures_;
};

Value category_codes(GraphWriter& out, const Feature& feature, const MissingValues& missing, const Value& texts) {
  std::vector<std::string> keys = feature.levels;
  Integers codes;
  for (std::int64_t code = 1; code <= std::ssize(keys); ++code) codes.push_back(code);
  for (std::string& gap : missing.gap_texts_for(feature)) {
    keys.push_back(std::move(gap));
    codes.push_back(kGapCode);
  }
  return out.look_up(texts, std::move(keys), std::move(codes));
}

EncodedInputs write_columns(GraphWriter& out, const Encoding& encoding, const MissingValues& missing, Type numbers) {
  const std::vector<Feature>& features = encoding.features;
  // All inputs come first, so that no other value takes a column's name.
  std::vector<Value> inputs;
  inputs.reserve(features.size());
  for (const Feature& feature : features) inputs.push_back(out.input(feature.name, input_type(feature, numbers), {1}));
  std::vector<Value> doubles;
  std::vector<Value> codes;
  for (std::size_t i = 0; i < features.size(); ++i) {
    if (features[i].kind == ColumnKind::category) {
      codes.push_back(category_codes(out, features[i], missing, inputs[i]));
    } else {
      doubles.push_back(out.cast(inputs[i], Type::f64));
    }
  }
  FeatureWriter writer(out, encoding, missing, numbers);
  if (!doubles.empty()) writer.add_numbers(out.concatenate(doubles));
  if (!codes.empty()) writer.add_categories(out.concatenate(codes));
  return writer.finish();
}

Value standardised(GraphWriter& out, const std::vector<Channel>& channels, const Value& signals) {
  const auto down_channels = [&](double Channel::* field) {
    std::vector<double> values;
    values.reserve(channels.size());
    for (const Channel& channel : channels) values.push_back(channel.*field);
    return out.apply("Reshape", {out.doubles(values), out.integers({-1, 1})});
  };
  const Value centred = out.apply("Sub", {out.cast(signals, Type::f64), down_channels(&Channel::center)});
  return out.cast(out.apply("Div", {centred, down_channels(&Channel::scale)}), Type::f32);
}

}  // namespace

EncodedInputs write_features(GraphWriter& out, const Encoding& encoding, Type numbers) {
  if (encoding.source == Source::pixels) {
    const Value pixels = out.input("input", numbers, encoding.pixel_shape);
    if (!encoding.channels.empty()) return {standardised(out, encoding.channels, pixels)};
    return {numbers == Type::f32 ? pixels : out.cast(pixels, Type::f32)};
  }
  const std::vector<Feature>& features = encoding.features;
  const MissingValues missing(encoding.overrides.missing);
  if (std::ranges::count(features, ColumnKind::number, &Feature::kind) < std::ssize(features)) {
    return write_columns(out, encoding, missing, numbers);
  }
  FeatureWriter writer(out, encoding, missing, numbers);
  writer.add_numbers(out.cast(out.input("input", numbers, {static_cast<int>(features.size())}), Type::f64));
  return writer.finish();
}

}  // namespace snapfit::onnx
