#include "train/problem.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/encode.hpp"
#include "data/encoding/stored_form.hpp"
#include "data/encoding/transforms.hpp"
#include "snapfit/summary.hpp"
#include "store/sealed.hpp"
#include "train/freeze.hpp"
#include "train/metrics.hpp"
#include "train/whitening.hpp"

namespace snapfit {
namespace {

const Column& times_in(const Dataset& data, const std::string& name) {
  if (data.groups)
    fail("{} and {} both decide which rows are held out: give one of them", "split-by"_option, "group"_option);
  if (data.columns.empty()) fail("{} needs a table, but the rows are an array", "split-by"_option);
  const Column* times = find_columns(data.columns, {name}).front();
  if (times == nullptr) {
    fail("{} {} is not among the features, which are {}", "split-by"_option, in_quotes(name),
         some_of(names_of(data.columns)));
  }
  if (times->kind != ColumnKind::date && times->kind != ColumnKind::number) {
    fail("{} needs dates or numbers, but {} is of the kind {} ({} reads it as numbers)", "split-by"_option,
         in_quotes(times->name), kind_name(times->kind), "numeric"_option);
  }
  check_column(*times, data.rows());
  return *times;
}

}  // namespace

void check_labelled(const Dataset& data, std::string_view role) {
  if (!data.columns.empty()) check_has_features(data);
  if (data.rows() == 0) fail("the {} data has no rows", role);
  if (data.rows() > limits::kArrayRows) fail("the {} data has more than {} rows", role, limits::kArrayRows);
  if (data.targets.empty())
    fail("the {} data has no targets: name them with {} COLUMN or {} FILE", role, "target"_option, "targets"_option);
}

int encoding_version_for(const std::string& state) { return format_version_of(state) == 1 ? 1 : kEncodingVersion; }

FeatureStyle style_of(const Recipe& recipe, const TrainOptions& options) {
  const FeatureStyle& usual = recipe.style;
  return {.robust = options.robust_scaling.value_or(usual.robust),
          .bins = options.bins.value_or(usual.bins),
          .bin_gain = options.bin_gain.value_or(usual.bin_gain),
          .embed_numbers = options.embed_numbers.value_or(usual.embed_numbers),
          .statistics = options.category_statistics.value_or(usual.statistics)};
}

void set_style(const FeatureStyle& style, TrainOptions& options) {
  if (style.robust) options.robust_scaling = true;
  if (style.statistics > 0) options.category_statistics = style.statistics;
  if (style.bins == 0) return;
  options.bins = style.bins;
  if (style.bin_gain != 1) options.bin_gain = style.bin_gain;
  if (style.embed_numbers > 0) options.embed_numbers = style.embed_numbers;
}

EncodingOptions encoding_options(const Recipe& recipe, const Network& own, const TrainOptions& options) {
  return {.style = style_of(recipe, options),
          .task = options.task,
          .loss = options.loss,
          .quantiles = options.quantiles,
          .loss_argument = options.loss_argument,
          .network = own,
          .threads = options.runtime.threads,
          .notify = options.notify,
          .log_targets = !options.target_transform.empty(),
          .offset = options.offset};
}

Splitter make_splitter(const Dataset& data, const Dataset& whole, const EncodingOptions& encoding,
                       const TrainOptions& options) {
  if (!options.split_by.empty()) return Splitter(times_in(data, options.split_by));
  const u64 seed = options.split_seed;
  if (data.groups || infer_task(whole, encoding) != Task::classification) return {data, {}, seed};
  EncodingOptions plain = encoding;
  plain.style = {};
  plain.notify = {};
  return {data, class_indices(fit_encoding(whole, plain), data), seed};
}

void mention_dates(const Dataset& data, const TrainOptions& options) {
  if (!options.notify) return;
  if (!options.split_by.empty()) {
    const Column& times = times_in(data, options.split_by);
    const auto gaps = std::ranges::count_if(times.numbers, [](double time) { return std::isnan(time); });
    if (gaps == 0) return;
    return options.notify(formatted("{} has {}, which {} takes for the earliest", in_quotes(times.name),
                                    counted(gaps, "gap"), "split-by"_option));
  }
  const auto dates = std::ranges::find(data.columns, ColumnKind::date, &Column::kind);
  if (dates == data.columns.end()) return;
  options.notify(
      formatted("rows are held out at random, but {} holds dates, and later ones may score far worse: {} {} "
                "validates on the latest rows",
                in_quotes(dates->name), "split-by"_option, in_quotes(dates->name)));
}

void mention_idle_groups(const Dataset& data, const Notify& notify) {
  if (!data.groups || !notify) return;
  notify(formatted("no rows are held out, so the groups in {} play no part (a share for {} holds some out)",
                   in_quotes(data.groups->name), "validation"_option));
}

Encoding fit_encoding_on(const Dataset& data, const EncodingOptions& options, const RowSubset& rows) {
  return fit_encoding(data, options, rows ? std::span(*rows) : std::span<const u32>());
}

EncodeOptions storing_for(const Encoding& encoding, const TrainOptions& options, const Encoding* like) {
  // A run that version 1 began goes on with the very same inputs.
  const bool may_store_short = encoding.version > 1 && !encoding.features.empty();
  return {.balance_classes = options.balance_classes,
          .threads = options.runtime.threads,
          .store_short = may_store_short && (like != nullptr || is_worth_storing_short(encoding)),
          .like = like};
}

Problem make_problem(Design design, const Dataset& data, const RowSubset& fitted_rows, const TrainOptions& options,
                     bool holds_out, const Encoding* like) {
  Problem problem{.design = std::move(design)};
  problem.frozen = frozen_nodes(problem.design, options.freeze);
  EncodeOptions how = storing_for(problem.design.encoding, options, like);
  how.notify = options.notify;
  EncodeOptions for_training = how;
  for_training.fitted_rows = fitted_rows ? std::span(*fitted_rows) : std::span<const u32>();
  // What one fold has never seen among the user's own training rows is no news.
  if (options.warm_start == nullptr) for_training.notify = nullptr;
  problem.data = encode(problem.design.encoding, data, for_training);
  add_learned_targets(problem.design.encoding, data, problem.data);
  if (whitens(problem.design.graph) && options.warm_start == nullptr)
    fit_whitening(problem.design.graph, problem.data, fitted_rows);
  if (holds_out) {
    problem.validation = problem.data;
  } else if (options.validation_data != nullptr) {
    check_labelled(*options.validation_data, "validation");
    problem.validation = encode(problem.design.encoding, *options.validation_data, how);
    try {
      add_learned_targets(problem.design.encoding, *options.validation_data, problem.validation);
    } catch (const InputError& error) {
      fail("in the validation data, {}", cause_of(error));
    }
  }
  return problem;
}

std::optional<EncodedRows> encode_test(const Encoding& encoding, const TrainOptions& options) {
  if (options.test == nullptr) return {};
  check_labelled(*options.test, "test");
  try {
    return encode(encoding, *options.test, {.threads = options.runtime.threads, .notify = options.notify});
  } catch (const InputError& error) {
    fail("in the test data, {}", cause_of(error));
  }
}

void require_two_rows(const Graph& graph, std::string_view what) {
  const auto has_one_value_a_row = [](const Node& node) {
    return node.operation == Operation::batchnorm && node.input.pixels() == 1;
  };
  if (std::ranges::any_of(graph.nodes, has_one_value_a_row))
    fail("batchnorm over plain features needs {}, since one row has no variance (layernorm takes one)", what);
}

i64 warmup_steps(const Hyper& hyper, i64 steps) {
  return std::llround(hyper.warmup < 1 ? hyper.warmup * static_cast<double>(steps) : hyper.warmup);
}

Batching batching_for(const Hyper& hyper, const Graph& graph, u32 fewest, u32 most) {
  if (hyper.batch == 1) require_two_rows(graph, formatted("{} 2 or more", "batch"_option));
  if (hyper.batch == kFullBatch || std::cmp_greater_equal(hyper.batch, most)) return {most, 1};
  const auto size = static_cast<u32>(hyper.batch);
  // A lone row has no variance, and would only spoil the running statistics.
  const bool has_statistics = std::ranges::count(graph.nodes, Operation::batchnorm, &Node::operation) > 0;
  const bool drop = hyper.drop_short_batch || (has_statistics && fewest % size == 1);
  return {size, std::max(1U, drop ? fewest / size : ceil_div(fewest, size))};
}

i64 steps_of(const Problem& problem, const Trainee& trainee) {
  const u32 rows = count_rows(trainee.split.rows, problem.data);
  return i64{trainee.hyper.epochs} * batching_for(trainee.hyper, problem.design.graph, rows, rows).steps_per_epoch;
}

Job make_job(const Problem& problem, std::span<const Trainee> trainees, const Runtime& runtime, i64 steps_before) {
  const Hyper& shared = trainees.front().hyper;
  const auto rows_of = [&](const Trainee& trainee) { return count_rows(trainee.split.rows, problem.data); };
  u32 fewest = rows_of(trainees.front());
  u32 most = fewest;
  for (const Trainee& trainee : trainees) {
    fewest = std::min(fewest, rows_of(trainee));
    most = std::max(most, rows_of(trainee));
  }
  Job job{.graph = problem.design.graph,
          .objective = objective_of(problem.design.encoding),
          .batching = batching_for(shared, problem.design.graph, fewest, most),
          .augment = shared.augment,
          .init = shared.init,
          .data = problem.data.for_engine(),
          .validation = problem.validation.for_engine(),
          .target_scales = relative_scales(problem.design.encoding).each,
          .runtime = runtime,
          .frozen = problem.frozen};
  if (shared.precise) job.runtime.prefer_fp16 = true;
  const i64 per_epoch = job.batching.steps_per_epoch;
  job.members.reserve(trainees.size());
  for (const auto& [hyper, split, view] : trainees) {
    const i64 steps = hyper.epochs * per_epoch;
    Settings settings = hyper.settings;
    settings.first_step = ceil_div(steps_before, per_epoch) * per_epoch;
    settings.total_steps = steps;
    settings.warmup_steps = warmup_steps(hyper, steps);
    job.members.push_back({settings, split.rows, split.validation_rows, view});
  }
  return job;
}

i64 steps_before(const Model* warm_start) {
  return warm_start != nullptr && warm_start->training() ? warm_start->training()->steps : 0;
}

bool are_sound(const Weights& weights) {
  return std::ranges::all_of(weights, [](float weight) { return std::abs(weight) < 1e18F; });
}

Model model_of(Design design, const Settings& settings, std::vector<Weights> members, TrainingRecord training) {
  if (settings.dropout >= 0) design = make_design(with_dropout(design.network, settings), std::move(design.encoding));
  return Model(make_parts(std::move(design), std::move(members), std::move(training)));
}

}  // namespace snapfit
