#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/stored_form.hpp"
#include "data/idle_rows.hpp"
#include "snapfit/options.hpp"
#include "snapfit/weights.hpp"
#include "train/freeze.hpp"
#include "train/options/cautions.hpp"
#include "train/rounded_weights.hpp"
#include "train/run_setup.hpp"
#include "train/trainer/state.hpp"
#include "train/tta.hpp"
#include "train/whitening.hpp"

namespace snapfit {
namespace {

void check_for_trainer(const TrainOptions& options, const TrainerOptions& more) {
  check_options(options);
  const auto refuse = [](std::string_view name) {
    fail("{} is for a whole run; with a trainer, your own loop validates, stops and saves", mark_option(name));
  };
  for (const char* name :
       {"patience", "metric", "folds", "member-folds", "split-by", "time-limit", "out", "checkpoint"}) {
    if (get_option(options, name)) refuse(name);
  }
  if (options.validation_fraction > 0 || options.validation_data != nullptr) refuse("validation");
  if (!options.own_folds.empty()) refuse("folds");
  if (options.test != nullptr) refuse("test");
  if (options.on_epoch) refuse("on-epoch");
  if (options.augment && options.augment->alternate)
    warn(options,
         formatted("{}: a trainer cannot tell one image from another, so it flips at random", "augment"_option));
  if (more.steps && *more.steps < 1) fail("{} must be 1 or more, not {}", "steps"_option, *more.steps);
}

/// Cautions about a run's length would mislead where the length is left to the caller.
int epochs_for_cautions(const TrainOptions& options) { return options.epochs.value_or(limits::kEpochs); }

/// The recipe of a run that holds no rows out, less what needs all the rows at once.
Recipe recipe_for(const Network& network, const Dataset& data, TrainOptions options) {
  if (options.warm_start == nullptr && options.preset == "best") {
    fail("{} best mixes its settings on held-out rows, and a trainer has none: use balanced", "preset"_option);
  }
  if (options.warm_start == nullptr && options.category_statistics > 0) {
    fail("{} needs all the rows at once, to keep each row's own target from its inputs", "category-statistics"_option);
  }
  if (!network.empty()) return plain_recipe(network);
  options.validation_fraction = 0;
  Recipe recipe = preset_recipe(options.preset, data, options);
  recipe.style.statistics = 0;
  recipe.defaults.patience.reset();
  return recipe;
}

void plan_schedule(Hyper& hyper, i64 steps) {
  hyper.settings.total_steps = steps;
  hyper.settings.warmup_steps = warmup_steps(hyper, steps);
}

/// The first rows may be few. What did not vary in them gets the scale of its own size, where `train` would ignore it,
/// and they say nothing of the range of later ones.
void leave_room_for_later_rows(Encoding& encoding, bool is_fresh) {
  for (int i = 0; i < std::ssize(encoding.features); ++i) {
    Feature& feature = encoding.features[i];
    feature.range.clear();
    if (feature.gain != 0 || encoding.offset == i) continue;
    feature.gain = 1;
    feature.scale = std::max(std::abs(feature.center), 1.);
  }
  for (Target& target : encoding.targets) {
    if (is_fresh && target.scale == scale_of_constant(target.center))
      target.scale = std::max(std::abs(target.center), 1.);
  }
}

RowWeighting weighting_of(const Encoding& encoding, const Dataset& data, bool balance_classes) {
  RowWeighting weighting;
  std::vector<double> weights(data.weights.begin(), data.weights.end());
  weights.resize(data.rows(), 1);
  if (balance_classes) {
    const std::vector<int> classes = class_indices(encoding, data);
    std::vector<double>& totals = weighting.class_totals;
    totals.resize(class_names(encoding).size());
    for (std::size_t row = 0; row < weights.size(); ++row) totals[classes[row]] += weights[row];
    if (std::ranges::count(totals, 0.) > 0)
      fail("{} balanced needs every class among the first rows", "class-weight"_option);
    for (std::size_t row = 0; row < weights.size(); ++row) weights[row] /= totals[classes[row]];
  }
  weighting.mean = std::accumulate(weights.begin(), weights.end(), 0.) / static_cast<double>(weights.size());
  return weighting;
}

/// Completes a state that has its design, its hyper-parameters and its epoch.
void start_engine(TrainerState& state, std::size_t members, u32 rows, bool has_own_network,
                  const TrainOptions& options) {
  const Encoding& encoding = state.design.encoding;
  TrainOptions used = options;
  used.target_transform = encoding.targets.front().log ? "log" : "";
  used.offset = encoding.offset ? encoding.features[*encoding.offset].name : "";
  state.step = state.hyper.settings.first_step;
  state.record = record_training(used, has_own_network, state.hyper, state.step);
  // A recipe drops short batches to keep to its schedule. Without one, rows may never come again.
  if (!options.drop_last) state.hyper.drop_short_batch &= state.hyper.settings.schedule != Schedule::constant;
  used.runtime = reporting_to(options.notify, options.runtime);
  state.engine = std::make_unique<FedEngine>(fed_job(state.design, state.hyper, members, rows, used), options.explain);
  if (state.engine->backend().device() == Device::cpu) warn_of_gpu_options(options);
  for (int i = 0; options.warm_start != nullptr && std::cmp_less(i, members); ++i)
    state.engine->set(i, Slot::parameters, options.warm_start->parts().members[i]);
}

TrainerState start_without_rows(Design design, std::size_t members, const TrainOptions& options,
                                const TrainerOptions& more) {
  if (!options.preset.empty()) fail("{} needs rows to size its network by", "preset"_option);
  if (whitens(design.graph) && options.warm_start == nullptr) fail("whiten needs rows to be fitted to");
  if (options.balance_classes) fail("{} balanced needs rows to count the classes in", "class-weight"_option);
  if (options.dropout > 0 && !has_dropout(design.network))
    fail("{} needs a model with a dropout layer", "dropout"_option);
  choose_tta(design.encoding, options.tta);
  design.encoding.quantile_shifts.clear();
  for (Feature& feature : design.encoding.features) feature.range.clear();
  TrainerState state{.design = design, .hyper = resolve(options, {})};
  Hyper& hyper = state.hyper;
  if (!more.steps && (hyper.settings.schedule != Schedule::constant || (hyper.warmup > 0 && hyper.warmup < 1)))
    fail("without rows, {} and a share for {} need {} for their length", "schedule"_option, "warmup"_option,
         "steps"_option);
  Trainee open{hyper};
  open.hyper.epochs = epochs_for_cautions(options);
  const u32 rows = hyper.batch == kFullBatch ? 2 : hyper.batch;
  check_options_apply(options, {.design = std::move(design), .data = {{.rows = rows}}}, open);
  plan_schedule(hyper, more.steps.value_or(1));
  state.epoch = hyper.settings.first_step = steps_before(options.warm_start);
  start_engine(state, members, rows, true, options);
  return state;
}

}  // namespace

Job fed_job(const Design& design, const Hyper& hyper, std::size_t members, u32 rows, const TrainOptions& options) {
  Job job{.graph = design.graph,
          .objective = objective_of(design.encoding),
          .batching = Feed{.batch = rows}.batching(),
          .augment = hyper.augment,
          .init = hyper.init,
          .data = {.rows = rows, .width = static_cast<std::size_t>(design.graph.input.size())},
          .members = std::vector<Member>(members, {hyper.settings}),
          .runtime = options.runtime,
          .is_fed = true,
          .frozen = frozen_nodes(design, options.freeze)};
  if (storing_for(design.encoding, options).store_short)
    job.data.expansion = std::make_shared<Expansion>(StoredForm(design.encoding, nullptr, nullptr).expansion());
  if (hyper.precise) job.runtime.prefer_fp16 = true;
  job.augment.alternate = false;  // Nothing says which image a fed row is.
  for (std::size_t i = 0; i < members; ++i) job.members[i].settings.seed += i;
  return job;
}

TrainerState start_state(const Network& network, const Dataset& first, const TrainOptions& options,
                         const TrainerOptions& more) {
  if (!network.empty() && !options.preset.empty())
    fail("{} {} chooses the network, so {} cannot be given too", "preset"_option, options.preset, "model"_option);
  check_for_trainer(options, more);
  check_labelled(first, "first");
  std::vector<u32> places;
  const std::optional<Dataset> kept = without_idle_rows(first, {}, places);
  const Dataset& data = kept ? *kept : first;
  const Recipe recipe = recipe_for(network, data, options);
  TrainOptions open = options;
  open.validation_fraction = 0;
  open.epochs = epochs_for_cautions(options);
  const RunSetup setup = set_up(recipe, network, {data, data}, open, more.classes);

  TrainerState state{.design = setup.problem.design, .hyper = resolve(options, recipe)};
  leave_room_for_later_rows(state.design.encoding, options.warm_start == nullptr);
  state.weighting = weighting_of(state.design.encoding, data, options.balance_classes);
  const Trainee whole{state.hyper};
  const Job run = make_job(setup.problem, {&whole, 1}, options.runtime, steps_before(options.warm_start));
  const Settings& planned = run.members.front().settings;
  plan_schedule(state.hyper, more.steps.value_or(planned.total_steps));
  state.hyper.settings.first_step = planned.first_step;
  state.epoch = planned.first_step / run.batching.steps_per_epoch;
  start_engine(state, setup.trainees.size(), run.batching.size, !network.empty(), options);
  state.record.baseline = setup.baseline;
  return state;
}

TrainerState start_state(const Network& network, const Shape& input, const TrainOptions& options,
                         const TrainerOptions& more) {
  check_for_trainer(options, more);
  if (options.warm_start != nullptr) fail("a trainer goes on from a model, or takes a shape, but not both");
  if (network.empty()) fail("without rows, a trainer needs a {}", "model"_option);
  if (!options.target_transform.empty() || !options.offset.empty())
    fail("without rows, a trainer has no {} or {}", "target-transform"_option, "offset"_option);
  const bool has_classes = !more.classes.empty() || (options.loss && !loss_suits(*options.loss, Task::regression));
  const ImportOptions meaning{.task = options.task.value_or(has_classes ? Task::classification : Task::regression),
                              .loss = options.loss,
                              .quantiles = options.quantiles,
                              .loss_argument = options.loss_argument,
                              .classes = more.classes};
  StateDict zeros;
  for (const ParameterTensor& tensor : build_graph(network, input).stored_tensors()) zeros[tensor.name].values = {0};
  const Model blank = import_model(network, input, zeros, meaning);
  return start_without_rows(blank.parts(), options.ensemble.value_or(1), options, more);
}

TrainerState start_state(const Model& model, const TrainOptions& options, const TrainerOptions& more) {
  check_for_trainer(options, more);
  if (options.ensemble && std::cmp_not_equal(*options.ensemble, model.members()))
    fail("the model has {} members, but {} is {}", model.members(), "ensemble"_option, *options.ensemble);
  TrainOptions warm = options;
  warm.warm_start = &model;
  TrainerState state = start_without_rows(model.parts(), model.members(), warm, more);
  if (model.training()) state.record.baseline = model.training()->baseline;
  return state;
}

Model TrainerState::model(Slot slot, bool every_digit) const {
  std::vector<Weights> members;
  for (const int member : job().all_members()) {
    if (!are_sound(members.emplace_back(engine->get(member, slot)))) {
      fail<DivergedError>("training diverged: the weights became NaN or huge by step {}; try a lower {} than {}",
                          steps_taken(), "lr"_option, settings().lr);
    }
    if (!every_digit)
      members.back() = as_multiplied(job(), engine->engine().info().precision, std::move(members.back()));
  }
  TrainingRecord now = record;
  now.steps = step;
  return model_of(design, hyper.settings, std::move(members), std::move(now));
}

}  // namespace snapfit
