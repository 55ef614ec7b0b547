#include "store/model_file.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "store/sealed.hpp"

namespace snapfit {
namespace {

constexpr std::string_view kKind = "model";
constexpr std::string_view kOptionPrefix = "option.";
constexpr std::string_view kSettingPrefix = "setting.";
constexpr std::size_t kMostSteps = std::size_t{1} << 60;  // So that a warm start can add to them.

/// The key in a torch.nn.Sequential, or in a ModuleList of them that is called `members`.
std::string key_of(const ParameterTensor& tensor, std::size_t member, std::size_t members) {
  return members == 1 ? tensor.name : formatted("members.{}.{}", member, tensor.name);
}

Weights read_member(const TensorFile& file, const Graph& graph, std::size_t member, std::size_t members) {
  const std::vector<ParameterTensor> tensors = graph.stored_tensors();
  std::vector<std::string_view> stored;
  for (const ParameterTensor& wanted : tensors) {
    const std::string key = key_of(wanted, member, members);
    const Tensor& tensor = file.tensor(key, ElementType::f32);
    if (!std::ranges::equal(tensor.shape, wanted.shape, [](std::size_t a, int b) { return std::cmp_equal(a, b); })) {
      fail("the tensor '{}' is not {}, as its layer needs", key, shape_text(wanted.shape));
    }
    stored.push_back(tensor.bytes);
  }
  // Only now is the model text's claim known to be backed by bytes.
  Weights weights(graph.parameters);
  for (std::size_t i = 0; i < stored.size(); ++i) {
    std::memcpy(&weights[tensors[i].offset], stored[i].data(), stored[i].size());
  }
  return weights;
}

void write_training(const TrainingRecord& training, TensorFile& file) {
  file.metadata["steps"] = std::to_string(training.steps);
  for (const auto& [name, text] : training.options) file.metadata[std::string(kOptionPrefix) + name] = text;
  for (const auto& [name, text] : training.settings) file.metadata[std::string(kSettingPrefix) + name] = text;
  for (const double value : training.baseline) {
    std::string& text = file.metadata["baseline"];
    text += formatted("{}{}", text.empty() ? "" : " ", value);
  }
}

std::vector<double> read_baseline(const std::string& text, std::size_t count) {
  std::vector<double> values(count);
  const char* next = text.data();
  const char* const end = next + text.size();
  bool valid = true;
  for (std::size_t i = 0; valid && i < count; ++i) {
    const auto [after, error] = std::from_chars(next, end, values[i]);
    valid = error == std::errc{} && !std::isnan(values[i]) &&
            (i + 1 == count ? after == end : after != end && *after == ' ');
    if (after != end) next = after + 1;
  }
  if (!valid) fail("its baseline is not {} numbers", count);
  return values;
}

std::optional<TrainingRecord> read_training(const TensorFile& file, const Encoding& encoding) {
  if (!file.metadata.contains("steps")) return {};
  const std::size_t steps = file.count("steps");
  if (steps > kMostSteps) fail("it claims {} steps of training, and the limit is {}", steps, kMostSteps);
  TrainingRecord training{.steps = static_cast<i64>(steps)};
  for (const auto& [key, text] : file.metadata) {
    if (key.starts_with(kOptionPrefix)) training.options[key.substr(kOptionPrefix.size())] = text;
    if (key.starts_with(kSettingPrefix)) training.settings[key.substr(kSettingPrefix.size())] = text;
  }
  if (file.metadata.contains("baseline"))
    training.baseline = read_baseline(file.text("baseline"), prediction_names(encoding).size());
  return training;
}

}  // namespace

std::size_t most_members_in_file(const Graph& graph) {
  constexpr std::size_t kForMetadata = 1000;
  std::size_t values = 0;
  // A type, two offsets and the sizes.
  for (const ParameterTensor& tensor : graph.tensors) values += 3 + tensor.shape.size();
  return (limits::kSafetensorsHeaderValues - kForMetadata) / std::max<std::size_t>(values, 1);
}

std::string model_to_bytes(const ModelParts& model) {
  const std::size_t members = model.members.size();
  TensorFile file;
  file.metadata = {{"model", model.network.text()},
                   {"members", std::to_string(members)},
                   {"encoding", encoding_to_json(model.encoding)},
                   {"classes", list_text(model.class_names)}};
  if (model.training) write_training(*model.training, file);
  const std::vector<ParameterTensor> tensors = model.graph.stored_tensors();
  for (std::size_t member = 0; member < members; ++member) {
    for (const ParameterTensor& tensor : tensors) {
      const auto values = std::span(model.members[member]).subspan(tensor.offset, tensor.size);
      file.tensors[key_of(tensor, member, members)] = tensor_of(values, {tensor.shape.begin(), tensor.shape.end()});
    }
  }
  // A model of version 1 is saved again as it was, so that the release which made it still reads it.
  return seal(kKind, std::move(file), model.encoding.version == 1 ? 1 : kFormatVersion);
}

std::shared_ptr<const ModelParts> model_from_tensors(const TensorFile& file) {
  Design design = make_design(Network::parse(file.text("model")), encoding_from_json(file.text("encoding")));
  const std::size_t count = file.count("members");
  if (count < 1 || count > limits::kEnsembleMembers) {
    fail("it claims {} members, and a model has from 1 to {}", count, limits::kEnsembleMembers);
  }
  if (const std::size_t needed = count * design.graph.stored_tensors().size(); file.tensors.size() != needed) {
    fail("it has {} tensors, but its layers need {}", file.tensors.size(), needed);
  }
  std::vector<Weights> members(count);
  for (std::size_t i = 0; i < count; ++i) members[i] = read_member(file, design.graph, i, count);
  std::optional<TrainingRecord> training = read_training(file, design.encoding);
  return make_parts(std::move(design), std::move(members), std::move(training));
}

std::shared_ptr<const ModelParts> model_from_bytes(const std::string& source, std::string_view bytes) {
  std::shared_ptr<const ModelParts> model;
  unseal(kKind, source, bytes, [&](const TensorFile& file) { model = model_from_tensors(file); });
  return model;
}

}  // namespace snapfit
