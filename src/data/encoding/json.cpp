// An encoding as JSON. Fields that hold their default are left out, so the defaults never change.
#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/output_scaling.hpp"
#include "data/encoding/transforms.hpp"
#include "snapfit/names.hpp"

namespace snapfit {
namespace {

using Json = nlohmann::json;
constexpr auto kSources = std::to_array<std::string_view>({"pixels", "array", "table"});
constexpr auto kPixelScales = std::to_array<std::string_view>({"bytes", "divided_bytes", "other"});
constexpr auto kKinds = std::to_array<std::string_view>({"number", "category", "date"});
constexpr auto kDateOrders = std::to_array<std::string_view>({"unknown", "dmy", "mdy", "ymd"});
constexpr auto kTypes = std::to_array<std::string_view>({"unstated", "duration", "text", "real"});

void require(bool holds, std::string_view what) {
  if (!holds) fail("{}", what);
}

/// Calls `field(key, value, default)` for each plain field, so that writing and reading share one list.
template <class SomeFeature, class Field>
void feature_fields(SomeFeature& feature, Field field) {
  static const Feature kDefault;
  field("marks_gaps", feature.marks_gaps, kDefault.marks_gaps);
  field("gain", feature.gain, kDefault.gain);
  field("fill", feature.fill, kDefault.fill);
  field("center", feature.center, kDefault.center);
  field("scale", feature.scale, kDefault.scale);
  field("soft_clip", feature.soft_clip, kDefault.soft_clip);
  field("edges", feature.edges, kDefault.edges);
  field("bin_gain", feature.bin_gain, kDefault.bin_gain);
  field("periods", feature.periods, kDefault.periods);
  field("range", feature.range, kDefault.range);
  field("zone_offsets", feature.zone.offsets, kDefault.zone.offsets);
  field("zone_changes", feature.zone.changes, kDefault.zone.changes);
  field("zone_is_complete", feature.zone.is_complete, kDefault.zone.is_complete);
  field("zone_is_mixed", feature.zone.is_mixed, kDefault.zone.is_mixed);
  field("boolean", feature.boolean, kDefault.boolean);
  field("levels", feature.levels, kDefault.levels);
  field("embedding_size", feature.embedding_size, kDefault.embedding_size);
}

template <class SomeStatistic, class Field>
void statistic_fields(SomeStatistic& statistic, Field field) {
  field("features", statistic.features);
  field("keys", statistic.keys);
  field("sums", statistic.sums);
  field("counts", statistic.counts);
  field("mean_scale", statistic.mean_scale);
  field("count_center", statistic.count_center);
  field("count_scale", statistic.count_scale);
}

template <class SomeOverrides, class Field>
void override_fields(SomeOverrides& overrides, Field field) {
  field("categorical", overrides.categorical);
  field("numeric", overrides.numeric);
  field("ignore", overrides.ignore);
  field("missing", overrides.missing);
}

void write_spelling(const Spelling& spelling, Json& json) {
  if (spelling.decimal == ',') json["decimal_comma"] = true;
  if (spelling.date_order != DateOrder::unknown)
    json["date_order"] = kDateOrders.at(static_cast<std::size_t>(spelling.date_order));
  if (!spelling.unit.empty()) json["unit"] = spelling.unit;
  if (spelling.type != ValueType::unstated) json["type"] = kTypes.at(static_cast<std::size_t>(spelling.type));
}

Json write_feature(const Feature& feature) {
  Json json = {{"name", feature.name}, {"kind", kKinds.at(static_cast<std::size_t>(feature.kind))}};
  feature_fields(feature, [&](const char* key, const auto& value, const auto& usual) {
    if (value != usual) json[key] = value;
  });
  write_spelling(feature.spelling, json);
  return json;
}

/// Reads an object's fields, and refuses any that it was not asked for.
class Fields {
 public:
  explicit Fields(const Json& json) : json_(json) { require(json.is_object(), "an object was expected"); }

  const Json& at(const char* key) {
    if (!json_.contains(key)) fail("'{}' is missing", key);
    ++used_;
    return json_.at(key);
  }

  template <class T>
  void optional(const char* key, T& value) {
    if (json_.contains(key)) read(at(key), value);
  }

  template <class Kind>
  Kind choice(const char* key, std::span<const std::string_view> names) {
    const auto found = std::ranges::find(names, at(key).get<std::string>());
    if (found == names.end()) fail("'{}' has an unknown value", key);
    return static_cast<Kind>(found - names.begin());
  }

  void finish() const { require(used_ == json_.size(), "it has a field that this version does not know"); }

  static void read(const Json& json, int& value) {
    require(json.is_number_unsigned() && json.get<std::uint64_t>() <= limits::kValuesPerRow, "a size is out of range");
    value = json.get<int>();
  }

  static void read(const Json& json, std::int16_t& minutes) {
    require(json.is_number_integer() && std::abs(json.get<double>()) < -kNoZone,
            "a time zone's offset is out of range");
    minutes = json.get<std::int16_t>();
  }

  template <class T>
  static void read(const Json& json, std::vector<T>& values) {
    require(json.is_array(), "a list was expected");
    values.resize(json.size());
    for (std::size_t i = 0; i < values.size(); ++i) read(json[i], values[i]);
  }

  template <class T>
  static void read(const Json& json, T& value) {
    json.get_to(value);
  }

  static void read(const Json& json, Feature& feature) {
    Fields fields(json);
    read(fields.at("name"), feature.name);
    feature.kind = fields.choice<ColumnKind>("kind", kKinds);
    feature_fields(feature, [&](const char* key, auto& value, const auto&) { fields.optional(key, value); });
    fields.read_spelling(feature.spelling);
    fields.finish();
  }

  static void read(const Json& json, std::int64_t& key) {
    require(json.is_number_integer(), "a key is not a whole number");
    json.get_to(key);
  }

  static void read(const Json& json, CategoryStatistic& statistic) {
    Fields fields(json);
    statistic_fields(statistic, [&](const char* key, auto& value) { read(fields.at(key), value); });
    fields.finish();
  }

  static void read(const Json& json, std::optional<Pixels>& pixels) {
    Fields fields(json);
    pixels = Pixels{.scale = fields.choice<PixelScale>("scale", kPixelScales)};
    read(fields.at("least"), pixels->least);
    read(fields.at("most"), pixels->most);
    fields.optional("channels_last", pixels->channels_last);
    fields.optional("resized", pixels->resized);
    fields.finish();
  }

  static void read(const Json& json, Channel& channel) {
    Fields fields(json);
    read(fields.at("center"), channel.center);
    read(fields.at("scale"), channel.scale);
    fields.finish();
  }

  static void read(const Json& json, std::optional<LogScaling>& log) {
    Fields fields(json);
    log = LogScaling{};
    read(fields.at("shift"), log->shift);
    read(fields.at("center"), log->center);
    read(fields.at("scale"), log->scale);
    fields.finish();
  }

  static void read(const Json& json, Target& target) {
    Fields fields(json);
    read(fields.at("name"), target.name);
    fields.optional("center", target.center);
    fields.optional("scale", target.scale);
    fields.optional("classes", target.classes);
    fields.optional("log", target.log);
    fields.read_spelling(target.spelling);
    fields.finish();
  }

 private:
  void read_spelling(Spelling& spelling) {
    bool decimal_comma = false;
    optional("decimal_comma", decimal_comma);
    if (decimal_comma) spelling.decimal = ',';
    optional("unit", spelling.unit);
    if (json_.contains("date_order")) spelling.date_order = choice<DateOrder>("date_order", kDateOrders);
    if (json_.contains("type")) spelling.type = choice<ValueType>("type", kTypes);
  }

  const Json& json_;
  std::size_t used_ = 0;
};

bool all_differ(std::vector<std::string> names) {
  std::ranges::sort(names);
  return std::ranges::adjacent_find(names) == names.end();
}

void check_feature(const Feature& feature, Source source) {
  const TimeZone& zone = feature.zone;
  const bool has_rules = zone.is_complete || (!zone.is_mixed && !zone.offsets.empty());
  require(std::ranges::is_sorted(zone.changes) &&
              (has_rules ? zone.offsets.size() == zone.changes.size() + 1 : zone.changes.empty()),
          "a time zone's changes do not suit its offsets");
  require(feature.range.empty() || (feature.range.size() == 2 && feature.range[0] <= feature.range[1]),
          "a feature's range does not rise");
  require(feature.scale > 0 && feature.soft_clip >= 0, "a feature's scale is not positive");
  require(feature.soft_clip == 0 || feature.soft_clip >= 1 / kLargestInput, "a feature's clip is too small");
  require(std::max(std::abs(feature.gain), std::abs(feature.bin_gain)) <= kLargestInput,
          "a feature's gain is too large");
  require(feature.edges.size() != 1 &&
              std::ranges::adjacent_find(feature.edges, std::greater_equal()) == feature.edges.end(),
          "a feature's edges do not rise");
  require(std::ranges::all_of(feature.periods, [](double period) { return period > 0; }), "a period is not positive");
  require(feature.embedding_size <= limits::kLayerUnits, "an embedding is too large");
  if (feature.kind != ColumnKind::category)
    return require(feature.levels.empty() && !(feature.has_code() && feature.edges.empty()), "a number has categories");
  require(source == Source::table && feature.edges.empty() && feature.periods.empty(),
          "a category has a number's fields");
  require(feature.levels.size() <= limits::kEmbeddedCategories, "a feature has too many categories");
  require(all_differ(feature.levels), "a category is listed twice");
}

void check_statistic(const CategoryStatistic& statistic, const std::vector<Feature>& features) {
  const auto is_category = [&](int i) { return i < std::ssize(features) && features[i].kind == ColumnKind::category; };
  require(!statistic.features.empty() && statistic.features.size() <= 2 &&
              std::ranges::all_of(statistic.features, is_category),
          "a statistic is not of one or two categories");
  const std::vector<std::int64_t>& keys = statistic.keys;
  require(!keys.empty() && keys.front() > 0 && std::ranges::adjacent_find(keys, std::greater_equal()) == keys.end() &&
              keys.back() <= statistic.key_of(features, [&](int i) { return features[i].codes() - 1; }),
          "a statistic's keys do not rise, or are out of range");
  require(statistic.sums.size() == keys.size() && statistic.counts.size() == keys.size(),
          "a statistic's lists differ in length");
  const auto is_modest = [](double value) { return std::abs(value) <= kLargestInput * kLargestInput; };
  require(std::min(statistic.mean_scale, statistic.count_scale) >= 1 / kLargestInput &&
              is_modest(statistic.count_center) && std::ranges::all_of(statistic.sums, is_modest),
          "a statistic's values are out of range");
}

void check_inputs(const Encoding& encoding) {
  const bool pixels = encoding.source == Source::pixels;
  require(encoding.features.empty() == pixels && encoding.pixel_shape.empty() != pixels && (pixels || !encoding.pixels),
          "its source and its features disagree");
  require(encoding.pixel_shape.size() <= 3 && encoding.features.size() <= limits::kColumns, "it has too many features");
  const std::vector<Channel>& channels = encoding.channels;
  require(channels.empty() || (encoding.pixel_shape.size() == 2 && encoding.pixel_shape[0] == std::ssize(channels)),
          "its channels do not suit its rows");
  require(std::ranges::all_of(channels, [](const Channel& channel) { return channel.scale > 0; }),
          "a channel's scale is not positive");
  double width = pixels ? 1 : 0;
  for (const int size : encoding.pixel_shape) width *= size;
  for (const Feature& feature : encoding.features) {
    check_feature(feature, encoding.source);
    width += feature.width() + (feature.has_code() ? 1 : 0);
  }
  for (const CategoryStatistic& statistic : encoding.statistics) {
    check_statistic(statistic, encoding.features);
    width += CategoryStatistic::kWidth;
  }
  require(width >= 1 && width <= limits::kValuesPerRow, "its rows are empty or too wide");
  require(all_differ(names_of(encoding.features)), "a feature is listed twice");
}

void check_outputs(const Encoding& encoding) {
  require(!encoding.targets.empty() && encoding.targets.size() <= limits::kColumns, "it has no targets, or too many");
  require(loss_suits(encoding.loss, encoding.task), "its loss does not suit its task");
  if (encoding.loss == Loss::quantile) check_quantiles(encoding.quantiles);
  require(encoding.loss == Loss::quantile || encoding.quantiles.empty(), "it has quantiles without their loss");
  require(argument_for(encoding.loss, encoding.loss_argument) == encoding.loss_argument, "its loss lacks its argument");
  require(!encoding.soft_labels || (encoding.task == Task::classification && encoding.targets.size() > 1),
          "its soft labels are not of several classes");
  const bool are_numbers = encoding.task == Task::regression || encoding.soft_labels;
  const bool are_labels = encoding.task == Task::multilabel || encoding.targets.size() > 1;
  for (const Target& target : encoding.targets) {
    const std::size_t count = target.classes.size();
    const bool fits = are_numbers ? count == 0 : count >= 2 && count <= (are_labels ? 2 : limits::kClasses);
    require(fits && all_differ(target.classes), "a target's classes do not suit its task");
    require(target.scale > 0, "a target's scale is not positive");
  }
  require(outputs_fit(encoding), "its outputs do not suit its targets");
}

void check_adjustments(const Encoding& encoding) {
  for (const Target& target : encoding.targets) {
    require(target.log.has_value() == encoding.targets.front().log.has_value(), "only some targets have a logarithm");
    require(!target.log || (target.log->scale > 0 && target.center == 0), "a logarithm's scaling is out of range");
  }
  if (const std::optional<int> offset = encoding.offset) {
    require(*offset < std::ssize(encoding.features) && encoding.features[*offset].kind == ColumnKind::number,
            "its offset is no feature of numbers");
  }
  require(encoding.quantile_shifts.empty() ||
              (encoding.loss == Loss::quantile && std::ssize(encoding.quantile_shifts) == encoding.outputs),
          "its shifts do not suit its quantiles");
  check_transforms(encoding);
  for (int i = 0; adjusts_outputs(encoding) && i < encoding.outputs; ++i) {
    const OutputScaling scaling = output_scaling(encoding, i);
    require(std::isfinite(scaling.center) && std::isfinite(scaling.scale), "an output's scaling is too large");
  }
}

Encoding read_encoding(std::string_view text) {
  require(text.size() <= limits::kEncodingBytes, "it is too long");
  const Json json = Json::parse(text);
  Fields fields(json);
  Encoding encoding{.version = 1};
  fields.optional("version", encoding.version);
  require(encoding.version >= 1 && encoding.version <= kEncodingVersion, "its version is unknown");
  override_fields(encoding.overrides, [&](const char* key, auto& names) { fields.optional(key, names); });
  encoding.source = fields.choice<Source>("source", kSources);
  fields.optional("pixel_shape", encoding.pixel_shape);
  fields.optional("pixels", encoding.pixels);
  fields.optional("large_pixels", encoding.large_pixels);
  fields.optional("channels", encoding.channels);
  fields.optional("features", encoding.features);
  encoding.task = from_name<Task>(fields.at("task").get<std::string>());
  encoding.loss = from_name<Loss>(fields.at("loss").get<std::string>());
  fields.optional("quantiles", encoding.quantiles);
  if (json.contains("loss_argument")) Fields::read(fields.at("loss_argument"), encoding.loss_argument.emplace());
  fields.optional("soft_labels", encoding.soft_labels);
  Fields::read(fields.at("targets"), encoding.targets);
  Fields::read(fields.at("outputs"), encoding.outputs);
  if (json.contains("offset")) Fields::read(fields.at("offset"), encoding.offset.emplace());
  fields.optional("quantile_shifts", encoding.quantile_shifts);
  fields.optional("statistics", encoding.statistics);
  if (json.contains("tta")) encoding.tta = from_name<Tta>(fields.at("tta").get<std::string>());
  fields.finish();
  require(encoding.tta == Tta::none || encodes_images(encoding), "it has views of rows that are not images");
  check_inputs(encoding);
  check_outputs(encoding);
  check_adjustments(encoding);
  return encoding;
}

}  // namespace

std::string encoding_to_json(const Encoding& encoding) {
  Json json = {{"source", kSources.at(static_cast<std::size_t>(encoding.source))},
               {"task", name_of(encoding.task)},
               {"loss", name_of(encoding.loss)},
               {"outputs", encoding.outputs}};
  if (encoding.version > 1) json["version"] = encoding.version;
  override_fields(encoding.overrides, [&](const char* key, const auto& names) {
    if (!names.empty()) json[key] = names;
  });
  if (!encoding.pixel_shape.empty()) json["pixel_shape"] = encoding.pixel_shape;
  if (const std::optional<Pixels>& pixels = encoding.pixels) {
    json["pixels"] = {{"scale", kPixelScales.at(static_cast<std::size_t>(pixels->scale))},
                      {"least", pixels->least},
                      {"most", pixels->most}};
    if (pixels->channels_last) json["pixels"]["channels_last"] = true;
    if (pixels->resized) json["pixels"]["resized"] = true;
  }
  if (encoding.tta != Tta::none) json["tta"] = name_of(encoding.tta);
  if (encoding.large_pixels) json["large_pixels"] = true;
  for (const Channel& channel : encoding.channels)
    json["channels"].push_back({{"center", channel.center}, {"scale", channel.scale}});
  if (!encoding.quantiles.empty()) json["quantiles"] = encoding.quantiles;
  if (encoding.loss_argument) json["loss_argument"] = *encoding.loss_argument;
  if (encoding.soft_labels) json["soft_labels"] = true;
  if (encoding.offset) json["offset"] = *encoding.offset;
  if (!encoding.quantile_shifts.empty()) json["quantile_shifts"] = encoding.quantile_shifts;
  for (const Feature& feature : encoding.features) json["features"].push_back(write_feature(feature));
  for (const CategoryStatistic& statistic : encoding.statistics) {
    Json& fields = json["statistics"].emplace_back();
    statistic_fields(statistic, [&](const char* key, const auto& value) { fields[key] = value; });
  }
  for (const Target& target : encoding.targets) {
    json["targets"].push_back(target.classes.empty()
                                  ? Json{{"name", target.name}, {"center", target.center}, {"scale", target.scale}}
                                  : Json{{"name", target.name}, {"classes", target.classes}});
    write_spelling(target.spelling, json["targets"].back());
    if (const std::optional<LogScaling>& log = target.log)
      json["targets"].back()["log"] = {{"shift", log->shift}, {"center", log->center}, {"scale", log->scale}};
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Encoding encoding_from_json(std::string_view text) {
  try {
    return read_encoding(text);
  } catch (const Json::parse_error& error) {
    fail("the encoding is not valid: its JSON breaks at byte {}", error.byte);
  } catch (const Json::exception&) {
    fail("the encoding is not valid: a field has the wrong type or range");
  } catch (const InputError& error) {
    fail("the encoding is not valid: {}", error.what());
  }
}

}  // namespace snapfit
