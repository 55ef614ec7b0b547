// A trainer's file: a whole model file with its present weights, beside the optimizer's slots and the counts.
#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "snapfit/options.hpp"
#include "store/model_file.hpp"
#include "store/sealed.hpp"
#include "train/trainer/state.hpp"

namespace snapfit {
namespace {

constexpr std::string_view kKind = "trainer";

/// Calls `visit(member, slot, key)` for each slot but the weights.
template <class Visit>
void for_further_slots(const Job& job, Visit visit) {
  for (const Slot slot : job.updated_slots()) {
    if (slot == Slot::parameters) continue;
    for (const int member : job.all_members()) visit(member, slot, formatted("{}.{}", slot_name(slot), member));
  }
}

i64 count_in(const TensorFile& file, const std::string& key, i64 least = 0, i64 most = i64{1} << 60) {
  const std::size_t value = file.count(key);
  if (std::cmp_less(value, least) || std::cmp_greater(value, most)) fail("its '{}' is out of range", key);
  return static_cast<i64>(value);
}

RowWeighting read_weighting(const TensorFile& file, const Encoding& encoding) {
  const std::vector<double> values = file.values<double>("weighting");
  const bool has_classes = encoding.task == Task::classification && values.size() == 1 + class_names(encoding).size();
  if ((values.size() != 1 && !has_classes) ||
      !std::ranges::all_of(values, [](double value) { return value > 0 && std::isfinite(value); })) {
    fail("its weights of rows do not fit its model");
  }
  return {values.front(), {values.begin() + 1, values.end()}};
}

}  // namespace

std::string state_to_bytes(const TrainerState& state) {
  std::string model = state.model(Slot::parameters, true).to_bytes();
  const Settings& settings = state.settings();
  TensorFile file{.metadata = {{"model_bytes", std::to_string(model.size())},
                               {"first_step", std::to_string(settings.first_step)},
                               {"total_steps", std::to_string(settings.total_steps)},
                               {"warmup_steps", std::to_string(settings.warmup_steps)},
                               {"epoch", std::to_string(state.epoch)},
                               {"most_rows", std::to_string(state.job().batching.size)},
                               {"drop_short_batch", state.hyper.drop_short_batch ? "1" : "0"}}};
  if (state.hyper.precise) file.metadata.emplace("precise", "1");
  // Tensors are of floats, so the model's bytes are padded to pass for some.
  model.resize(round_up(model.size(), sizeof(float)));
  file.tensors["model"] = {ElementType::f32, {model.size() / sizeof(float)}, model};
  std::vector<double> weighting = state.weighting.class_totals;
  weighting.insert(weighting.begin(), state.weighting.mean);
  file.tensors["weighting"] = tensor_of(weighting);
  std::vector<Weights> slots;
  for_further_slots(state.job(), [&](int member, Slot slot, const std::string& key) {
    file.tensors[key] = tensor_of(slots.emplace_back(state.engine->get(member, slot)));
  });
  return seal(kKind, std::move(file));
}

TrainerState state_from_tensors(const TensorFile& file, const Runtime& runtime) {
  const std::string_view padded = file.tensor("model", ElementType::f32).bytes;
  const auto model = model_from_bytes("its model", padded.substr(0, file.count("model_bytes")));
  if (!model->training) fail("its model has no record of training");
  TrainerState state{.design = *model,
                     .record = *model->training,
                     .weighting = read_weighting(file, model->encoding),
                     .step = model->training->steps,
                     .epoch = count_in(file, "epoch")};
  TrainOptions options;
  for (const auto& [name, text] : state.record.settings) set_option(options, name, text);
  if (state.record.options.contains("freeze")) set_option(options, "freeze", state.record.options.at("freeze"));
  options.runtime = runtime;
  state.hyper = resolve(options, {});
  state.hyper.drop_short_batch = count_in(file, "drop_short_batch", 0, 1) != 0;
  state.hyper.precise = file.metadata.contains("precise");
  Settings& settings = state.hyper.settings;
  settings.first_step = count_in(file, "first_step", 0, state.step);
  settings.total_steps = count_in(file, "total_steps", 1);
  settings.warmup_steps = count_in(file, "warmup_steps");
  const auto rows = static_cast<u32>(count_in(file, "most_rows", 1, limits::kArrayRows));
  state.engine =
      std::make_unique<FedEngine>(fed_job(state.design, state.hyper, model->members.size(), rows, options), Notify());
  for (const int member : state.job().all_members())
    state.engine->set(member, Slot::parameters, model->members[member]);
  for_further_slots(state.job(), [&](int member, Slot slot, const std::string& key) {
    Weights values = file.values<float>(key);
    if (std::cmp_not_equal(values.size(), state.design.graph.parameters)) fail("'{}' has the wrong size", key);
    state.engine->set(member, slot, std::move(values));
  });
  return state;
}

TrainerState state_from_bytes(const std::string& source, std::string_view bytes, const Runtime& runtime) {
  TrainerState state;
  unseal(kKind, source, bytes, [&](const TensorFile& file) { state = state_from_tensors(file, runtime); });
  return state;
}

}  // namespace snapfit
