#include "json.hpp"

#include <array>
#include <cerrno>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>

#include "console.hpp"
#include "core/display.hpp"
#include "core/format.hpp"
#include "core/text.hpp"
#include "snapfit/names.hpp"
#include "values.hpp"

namespace snapfit::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Names from data may be broken UTF-8, which JSON cannot hold, or hold control codes that it lets through.
std::string line_of(const Json& json) {
  std::string text = json.dump(-1, ' ', false, Json::error_handler_t::replace);
  for (std::size_t at = 0; (at = text.find('\x7f', at)) != std::string::npos;) text.replace(at, 1, "\\u007f");
  return printable(text) + "\n";
}

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// `convert` applied to each of `items`.
template <class Items, class Convert>
Json array_of(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

Json engine_json(const EngineInfo& engine) {
  return {{"engine", engine.engine},
          {"device", name_of(engine.device)},
          {"precision", name_of(engine.precision)},
          {"detail", engine.detail}};
}

Json seconds_json(double load, double setup, double train) {
  return {{"load", load}, {"setup", setup}, {"train", train}, {"total", seconds_since_start()}};
}

Json epoch_json(const Epoch& epoch) {
  Json json = {{"loss", epoch.loss}};
  if (epoch.validation_loss) json["validation_loss"] = *epoch.validation_loss;
  if (epoch.validation_score) json["validation_score"] = *epoch.validation_score;
  return json;
}

Json profile_entry_json(const ProfileEntry& entry) {
  return {{"phase", phase_name(entry.phase)}, {"layer", entry.layer}, {"seconds", entry.seconds}};
}

Json setting_json(const Setting& setting) {
  // Whole numbers are read from the text, since a double cannot hold every seed.
  const Json parsed = Json::parse(setting.text, nullptr, false);
  if (!setting.number) return setting.text;
  return parsed.is_number() ? parsed : Json(*setting.number);
}

Json member_json(const SweepMember& member) {
  Json json = {{"settings", Json::object()}, {"status", name_of(member.status)}, {"validation", nullptr}};
  for (const Setting& setting : member.settings) json["settings"][setting.name] = setting_json(setting);
  if (member.status != Status::ok) return json;
  json["validation"] = member.validation;
  if (!member.spread.empty()) json["spread"] = member.spread;
  json["best_epoch"] = member.best_epoch;
  return json;
}

Json class_json(const ClassScore& score) {
  return {{"name", score.name},
          {"rows", score.rows},
          {"precision", or_null(score.precision)},
          {"recall", or_null(score.recall)},
          {"auc", or_null(score.auc)},
          {"average_precision", or_null(score.average_precision)}};
}

/// With the digits that it was given with.
double level_json(float level) { return parse_number(formatted("{}", level)); }

Json quantile_json(const QuantileScore& score) { return {{"level", level_json(score.level)}, {"share", score.share}}; }

void add_basis(Json& json, const std::string& scores, const ScoreBasis& basis) {
  json[scores + "_rows"] = basis.rows;
  json[scores + "_baseline"] = basis.baseline;
}

Json cross_validation_json(const CrossValidation& result) {
  return {{"mean", result.mean},
          {"spread", result.spread},
          {"folds", result.folds},
          {"rows", result.basis.rows},
          {"baseline", result.basis.baseline}};
}

Json importance_json(const Importance& entry) {
  return {{"feature", entry.feature}, {"increase", entry.increase}, {"deviation", entry.deviation}};
}

Json layer_json(const LayerSummary& layer) {
  return {{"layer", layer.text}, {"output", layer.output}, {"parameters", layer.parameters}};
}

Json column_json(const ColumnSummary& column) {
  Json json = {
      {"name", column.name}, {"kind", kind_name(column.kind)}, {"target", column.is_target}, {"gaps", column.gaps}};
  if (column.kind == ColumnKind::category) {
    json.update({{"categories", column.categories}, {"commonest", column.commonest}});
  } else if (column.kind == ColumnKind::number || column.kind == ColumnKind::date) {
    json.update({{"least", column.least}, {"mean", column.mean}, {"most", column.most}});
  }
  return json;
}

Json gpu_json(const GpuInfo& gpu) {
  return {{"name", gpu.name},
          {"compute_capability", gpu.compute_capability},
          {"multiprocessors", gpu.multiprocessors},
          {"memory", gpu.memory},
          {"engines", gpu.engines},
          {"why_not", gpu.why_not}};
}

/// A value as it would be written after a flag, so that the flags' own readers check it.
std::string flag_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) return value.dump();
  std::vector<std::string> parts;
  for (const Json& part : value) parts.push_back(part.dump());
  return join(parts, ",");
}

void set_field(Workload& workload, const std::string& key, const std::string& text) {
  if (key == "model") {
    workload.network = Network::parse(text);
  } else if (key == "input") {
    workload.input = parse_shape(text);
  } else if (key == "rows") {
    workload.rows = static_cast<std::size_t>(parse_integer(text, 1));
  } else if (key == "batch") {
    workload.batch = parse_batch(text);
  } else if (key == "loss") {
    workload.loss = from_name<Loss>(text);
  } else if (key == "optimizer") {
    workload.optimizer = from_name<Optimizer>(text);
  } else if (key == "lr") {
    workload.lr = parse_float(text);
  } else if (key == "models") {
    workload.models = parse_integer(text, 1);
  } else if (key == "pixels") {
    if (text != "true" && text != "false") fail("expected true or false, not '{}'", text);
    workload.pixels = text == "true";
  } else {
    print_notice(formatted("ignoring the unknown key '{}' in a workload", key));
  }
}

Workload workload_from(const Json& json, const std::string& place) {
  for (const char* key : {"model", "input", "rows"}) {
    if (!json.contains(key)) fail("{} has no '{}'", place, key);
  }
  Workload workload;
  for (const auto& [key, value] : json.items()) {
    try {
      set_field(workload, key, flag_text(value));
    } catch (const InputError& error) {
      fail("{}, '{}': {}", place, key, cause_of(error));
    }
  }
  if (workload.batch == kFullBatch) workload.batch = static_cast<int>(workload.rows);
  return workload;
}

Json read_json(const std::string& path) {
  constexpr int kMostNesting = 16;
  std::ifstream file(path);
  file.peek();
  if (file.fail()) fail<FileError>("cannot read {}: {}", path, std::generic_category().message(errno));
  try {
    return Json::parse(file, [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
      if (depth > kMostNesting) fail("{} nests more than {} deep", path, kMostNesting);
      return true;
    });
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("{} is not JSON: {}", path, message.substr(message.find(' ') + 1));
  }
}

}  // namespace

std::string to_json(const TrainResult& result, double load_seconds) {
  constexpr std::array kEndings = {"finished", "patience", "time_limit", "stopped"};
  Json json = engine_json(result.engine);
  json["model"] = result.model.network().text();
  json["settings"] = Json::object();
  for (const auto& [name, value] : result.settings) json["settings"][name] = value;
  if (!result.preset.empty()) json["preset"] = result.preset;
  for (const NamedValues& variant : result.mix) {
    Json& fields = json["mix"].emplace_back();
    for (const auto& [name, value] : variant) fields[name] = value;
  }
  json["ending"] = kEndings.at(static_cast<std::size_t>(result.ending));
  json["steps"] = result.steps;
  json["seconds"] = seconds_json(load_seconds, result.setup_seconds, result.train_seconds);
  json["epochs"] = array_of(result.epochs, epoch_json);
  if (result.best_epoch) json["best_epoch"] = *result.best_epoch;
  if (result.validation) {
    json["validation"] = *result.validation;
    add_basis(json, "validation", result.validation_basis);
  }
  if (result.cross_validation) json["cross_validation"] = cross_validation_json(*result.cross_validation);
  json["test"] = or_null(result.test);
  if (result.test) add_basis(json, "test", result.test_basis);
  if (!result.profile.empty()) json["profile"] = array_of(result.profile, profile_entry_json);
  return line_of(json);
}

std::string to_json(const SweepResult& result, double load_seconds) {
  Json json = engine_json(result.engine);
  json["seconds"] = seconds_json(load_seconds, result.setup_seconds, result.train_seconds);
  json["complete"] = result.complete;
  json["skipped"] = result.skipped;
  json["metric"] = result.metric;
  json["members"] = array_of(result.members, member_json);
  json["best"] = result.ranking.empty() ? Json() : Json(result.ranking.front());
  if (!result.ranking.empty()) add_basis(json, "validation", result.validation_basis);
  json["test"] = or_null(result.test);
  if (result.test) add_basis(json, "test", result.test_basis);
  if (result.ensemble) {
    json["ensemble"] = {{"members", result.ensemble_members},
                        {"validation", or_null(result.ensemble_validation)},
                        {"test", or_null(result.ensemble_test)}};
  }
  return line_of(json);
}

std::string to_json(const Evaluation& evaluation) {
  Json json = engine_json(evaluation.predictions.engine);
  json["rows"] = evaluation.predictions.rows;
  json["scored_rows"] = evaluation.basis.rows;
  json.update(Json(evaluation.metrics));
  json["baseline"] = evaluation.basis.baseline;
  if (!evaluation.quantiles.empty()) json["quantiles"] = array_of(evaluation.quantiles, quantile_json);
  if (!evaluation.classes.empty()) json["classes"] = array_of(evaluation.classes, class_json);
  if (!evaluation.confusion.empty()) json["confusion"] = evaluation.confusion;
  if (!evaluation.importance.empty()) json["importance"] = array_of(evaluation.importance, importance_json);
  return line_of(json);
}

std::string to_json(const Model& model) {
  const ModelSummary summary = model.summary();
  Json json = {{"model", model.network().text()},  {"task", name_of(model.task())},
               {"loss", name_of(summary.loss)},    {"members", model.members()},
               {"parameters", summary.parameters}, {"input", summary.input},
               {"features", summary.features},     {"targets", summary.targets},
               {"classes", model.class_names()},   {"layers", array_of(summary.layers, layer_json)}};
  if (summary.loss_argument) json["loss_argument"] = parse_number(formatted("{}", *summary.loss_argument));
  for (const float level : summary.quantiles) json["quantiles"].push_back(level_json(level));
  if (summary.loss == Loss::quantile) json["calibrated"] = summary.calibrated;
  if (!summary.target_transform.empty()) json["target_transform"] = summary.target_transform;
  if (!summary.offset.empty()) json["offset"] = summary.offset;
  if (const std::optional<TrainingRecord>& training = model.training()) {
    json["options"] = training->options;
    json["settings"] = training->settings;
  }
  return line_of(json);
}

std::string to_json(const DataSummary& summary) {
  return line_of(
      {{"rows", summary.rows}, {"shape", summary.shape}, {"columns", array_of(summary.columns, column_json)}});
}

std::string to_json(const Machine& machine) {
  Json json = {{"cpu", {{"threads", machine.cpu_threads}, {"instructions", machine.cpu_instructions}}},
               {"gpus", array_of(machine.gpus, gpu_json)},
               {"engines", engine_names()}};
  if (machine.gpus.empty()) json["why_no_gpu"] = machine.why_no_gpu;
  return line_of(json);
}

std::string to_json(const NamedWorkload& named, const Timing& timing, bool predicting) {
  Json json = {{"workload", named.name}};
  json.update(engine_json(timing.engine));
  json.update({{"batch", named.workload.batch},
               {"us_per_step", timing.microseconds},
               {"fastest", timing.fastest},
               {"slowest", timing.slowest}});
  if (predicting) json["us_per_row"] = timing.microseconds / named.workload.batch;
  if (!timing.profile.empty()) json["profile"] = array_of(timing.profile, profile_entry_json);
  return line_of(json);
}

std::vector<NamedWorkload> read_workloads(const std::string& path, const std::vector<std::string>& names) {
  const Json file = read_json(path);
  if (!file.is_object() || file.empty()) fail("{} must hold an object that maps names to workloads", path);
  std::vector<std::string> all;
  for (const auto& entry : file.items()) all.push_back(entry.key());
  std::vector<NamedWorkload> workloads;
  for (const std::string& name : names.empty() ? all : names) {
    if (!file.contains(name)) fail("{} has no workload '{}': choose from {}", path, name, join(all));
    workloads.push_back({name, workload_from(file[name], formatted("{}: workload '{}'", path, name))});
  }
  return workloads;
}

}  // namespace snapfit::cli
