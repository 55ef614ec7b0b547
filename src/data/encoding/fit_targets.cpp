#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/soft_labels.hpp"
#include "data/encoding/statistics.hpp"
#include "data/idle_rows.hpp"
#include "data/labels.hpp"
#include "model/graph.hpp"
#include "snapfit/names.hpp"

namespace snapfit {
namespace {

/// What the targets and the network say about the task.
struct Evidence {
  bool several = false;
  bool categories = false;  ///< Some target holds categories.
  bool two_valued = true;   ///< Every target has two values, or is a constant 0 or 1 among several.
  bool whole = true;        ///< Every number is whole.
  bool one_hot = false;
  bool probabilities = false;  ///< Several targets, not all whole, add up to 1 in each row.
  bool pixels = false;
  bool softmax = false;
  std::optional<int> outputs;
};

std::vector<std::string> used_levels(const Column& column) {
  std::vector<bool> used(column.levels.size());
  for (const std::int32_t code : column.codes) used[code] = true;
  std::vector<std::string> levels;
  for (std::size_t i = 0; i < used.size(); ++i) {
    if (used[i]) levels.push_back(column.levels[i]);
  }
  sort_levels(levels);
  levels.erase(std::unique(levels.begin(), levels.end()), levels.end());
  return levels;
}

void check_target(const Column& column, const Dataset& data) {
  const std::size_t rows = data.rows();
  if (column.kind != ColumnKind::number && column.kind != ColumnKind::category) {
    fail("the target {} must hold numbers or classes", in_quotes(column.name));
  }
  check_column(column, rows);
  for (std::size_t row = 0; row < rows; ++row) {
    if (column.kind == ColumnKind::category ? column.codes[row] < 0 : !std::isfinite(column.numbers[row])) {
      fail("the target {} is missing, NaN or infinite in row {}", in_quotes(column.name), row_number(data, row));
    }
  }
}

bool is_two_valued(const Column& column, bool may_be_constant) {
  if (column.kind == ColumnKind::category) return used_levels(column).size() <= 2;
  const auto [least, most] = std::ranges::minmax(column.numbers);
  if (least == most) return may_be_constant && (least == 0 || least == 1);
  return std::ranges::all_of(column.numbers, [low = least, high = most](double x) { return x == low || x == high; });
}

/// Whether each row has a 1 in one column and 0 in the others.
bool is_one_hot(const Dataset& data) {
  std::vector<int> ones(data.rows());
  for (const Column& column : data.targets) {
    if (column.kind != ColumnKind::number) return false;
    for (std::size_t row = 0; row < ones.size(); ++row) {
      if (column.numbers[row] != 0 && (column.numbers[row] != 1 || ++ones[row] > 1)) return false;
    }
  }
  return std::ranges::find(ones, 0) == ones.end();
}

Evidence gather_evidence(const Dataset& data, const EncodingOptions& options, const Encoding& encoding) {
  if (data.targets.empty())
    fail("there is nothing to learn: name a column with {}, or a file with {}", "target"_option, "targets"_option);
  Evidence evidence{.several = data.targets.size() > 1, .pixels = data.holds_pixels()};
  for (const Column& column : data.targets) {
    check_target(column, data);
    evidence.categories |= column.kind == ColumnKind::category;
    evidence.two_valued &= is_two_valued(column, evidence.several);
    evidence.whole &= std::ranges::all_of(column.numbers, [](double x) { return x == std::floor(x); });
  }
  evidence.one_hot = evidence.several && is_one_hot(data);
  evidence.probabilities = evidence.several && !evidence.whole && holds_probabilities(data);
  if (!options.network.empty()) {
    evidence.softmax = options.network.layers().back().kind == LayerKind::softmax;
    evidence.outputs = build_graph(with_embeddings(options.network, encoding), input_shape(encoding)).outputs();
  }
  return evidence;
}

std::optional<Task> task_of_loss(Loss loss, const Evidence& evidence) {
  if (loss == Loss::cross_entropy) return Task::classification;
  if (loss == Loss::binary_cross_entropy) return evidence.several ? Task::multilabel : Task::classification;
  if (!loss_suits(loss, Task::classification)) return Task::regression;
  // These losses also fit one-hot values, but only where the outputs or the labels ask for it.
  if (evidence.several) return evidence.categories && evidence.two_valued ? Task::multilabel : Task::regression;
  if (evidence.outputs == 1 && !(evidence.categories && evidence.two_valued)) return Task::regression;
  if (!evidence.outputs && !evidence.categories) return Task::regression;
  return std::nullopt;
}

std::optional<Loss> stated_loss(const EncodingOptions& options) {
  return !options.loss && !options.quantiles.empty() ? Loss::quantile : options.loss;
}

Task choose_task(const Evidence& evidence, const EncodingOptions& options) {
  if (options.task) return *options.task;
  if (!options.classes.empty()) return Task::classification;
  if (const auto loss = stated_loss(options)) {
    if (const auto task = task_of_loss(*loss, evidence)) return *task;
  }
  if (evidence.softmax || evidence.one_hot) return Task::classification;
  if (evidence.several) return evidence.two_valued ? Task::multilabel : Task::regression;
  if (evidence.categories || evidence.two_valued) return Task::classification;
  const bool wants_classes = evidence.outputs ? *evidence.outputs > 1 : evidence.pixels;
  return evidence.whole && wants_classes ? Task::classification : Task::regression;
}

void choose_loss(const Evidence& evidence, const EncodingOptions& options, Encoding& encoding) {
  const Loss for_classes =
      encoding.task == Task::multilabel || evidence.outputs == 1 ? Loss::binary_cross_entropy : Loss::cross_entropy;
  encoding.loss = stated_loss(options).value_or(encoding.task == Task::regression ? Loss::mse : for_classes);
  if (encoding.loss == Loss::cross_entropy && encoding.task == Task::classification) encoding.loss = for_classes;
  if (!loss_suits(encoding.loss, encoding.task)) {
    fail("the loss {} does not suit {}", name_of(encoding.loss), name_of(encoding.task));
  }
  encoding.loss_argument = argument_for(encoding.loss, options.loss_argument);
  if (encoding.loss != Loss::quantile) {
    if (!options.quantiles.empty()) fail("quantiles need the quantile loss, not {}", name_of(encoding.loss));
    return;
  }
  encoding.quantiles = options.quantiles.empty() ? std::vector{0.5F} : options.quantiles;
  std::ranges::sort(encoding.quantiles);
  check_quantiles(encoding.quantiles);
}

/// Fractions that do not add up count too, so that encoding them names the row. Columns of two values are a no and a
/// yes.
bool has_soft_labels(const Evidence& evidence) {
  return evidence.probabilities ||
         (evidence.several && !evidence.categories && !evidence.whole && !evidence.two_valued);
}

/// How else numbers that are taken for regression could be meant.
std::string other_reading(const Evidence& evidence) {
  if (evidence.probabilities) return formatted(" ({} classification makes them soft labels)", "task"_option);
  if (evidence.whole && !evidence.several)
    return formatted(" ({} classification makes its values classes)", "task"_option);
  return "";
}

Target fit_classes(const Column& column, bool is_label) {
  Target target{.name = column.name};
  target.classes = column.kind == ColumnKind::category ? used_levels(column) : used_levels(as_categories(column));
  const std::size_t count = target.classes.size();
  if (is_label && count == 1) {
    if (const auto value = level_value(target.classes.front()); value == 0 || value == 1) {
      target.classes = {"0", "1"};
      return target;
    }
  }
  if (count == 1) {
    fail("the target {} has only one class, {}", in_quotes(column.name), in_quotes(target.classes.front()));
  }
  if (is_label && count > 2) {
    fail("each of several class targets must have two values, but {} has {}", in_quotes(column.name), count);
  }
  if (count > limits::kClasses) {
    fail("the target {} has {} classes, and the limit is {}", in_quotes(column.name), count, limits::kClasses);
  }
  return target;
}

/// Prices in a spelling that is not known would otherwise become a class each.
void refuse_lone_classes(const Target& target, std::size_t rows) {
  constexpr std::size_t kManyClasses = 20;
  if (target.classes.size() < kManyClasses || 2 * target.classes.size() < rows) return;
  fail(
      "the target {} has {} different values in {} rows, such as {}, and they are not all numbers: correct them, or "
      "give {} classification",
      in_quotes(target.name), target.classes.size(), rows, in_quotes(target.classes.back()), "task"_option);
}

Target fit_scaling(const Column& column, Loss loss, const Network& network, std::span<const u32> rows) {
  std::vector<double> values;
  for_rows(rows, column.size(), [&](std::size_t row) { values.push_back(column.numbers[row]); });
  Target target{.name = column.name};
  const LossTraits traits = traits_of(loss);
  const bool fits_logarithm = traits.link == Link::exponential;
  if (const double least = std::ranges::min(column.numbers); fits_logarithm && least < 0) {
    fail("the {} loss is for counts and amounts, but the target {} has {}", traits.name, in_quotes(column.name), least);
  }
  if (fits_logarithm || (traits.keeps_zero && !ends_bounded(network))) {
    for (double& value : values) value = std::abs(value);
    if (const double size = moments_of(values).mean; size > 0) target.scale = size;
  } else if (ends_bounded(network)) {
    const auto [least, most] = std::ranges::minmax(values);
    target.scale = std::max({1., -least, most});
  } else {
    const Moments moments = moments_of(values);
    target.center = moments.mean;
    target.scale = moments.deviation > 0 ? moments.deviation : scale_of_constant(moments.mean);
  }
  return target;
}

int outputs_needed(const Encoding& encoding) { return static_cast<int>(prediction_names(encoding).size()); }

bool may_share_output(const Encoding& encoding) {
  return encoding.task == Task::classification && outputs_needed(encoding) == 2 && !encoding.soft_labels &&
         encoding.loss != Loss::cross_entropy;
}

void choose_outputs(const Evidence& evidence, Encoding& encoding) {
  const int needed = outputs_needed(encoding);
  encoding.outputs = evidence.outputs.value_or(may_share_output(encoding) ? 1 : needed);
  if (outputs_fit(encoding)) return;
  const std::string has = formatted("the model has {}", counted(encoding.outputs, "output"));
  if (encoding.task == Task::classification) {
    fail("{}, but the targets have {} classes: end it with dense({}){}", has, needed, needed,
         encoding.outputs == 1 ? formatted(", or give {} regression", "task"_option) : "");
  }
  fail("{}, but {} of {} with the {} loss needs {}: end it with dense({})", has, name_of(encoding.task),
       counted(encoding.targets.size(), "target"), name_of(encoding.loss), needed, needed);
}

}  // namespace

double scale_of_constant(double value) { return std::max(std::abs(value) * 1e-6, 1e-30); }

bool ends_bounded(const Network& network) {
  return !network.empty() && network.layers().back().activation != Activation::identity;
}

bool loss_suits(Loss loss, Task task) {
  switch (traits_of(loss).suits) {
    case Suits::classes: return task == Task::classification;
    case Suits::labels: return task != Task::regression;
    case Suits::values: return task == Task::regression;
    case Suits::any: break;
  }
  return true;
}

void check_quantiles(const std::vector<float>& quantiles) {
  if (quantiles.empty() || quantiles.size() > kMaxQuantiles) {
    fail("there must be 1 to {} quantiles, not {}", kMaxQuantiles, quantiles.size());
  }
  float previous = 0;
  for (const float quantile : quantiles) {
    if (!(quantile > previous && quantile < 1))
      fail("quantiles must differ and lie between 0 and 1, but one is {}", quantile);
    previous = quantile;
  }
}

bool outputs_fit(const Encoding& encoding) {
  return encoding.outputs == outputs_needed(encoding) || (encoding.outputs == 1 && may_share_output(encoding));
}

void fit_targets(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows, Encoding& encoding) {
  const Evidence evidence = gather_evidence(data, options, encoding);
  encoding.task = choose_task(evidence, options);
  choose_loss(evidence, options, encoding);
  encoding.soft_labels = encoding.task == Task::classification && has_soft_labels(evidence);
  for (const Column& column : data.targets) {
    if (encoding.soft_labels) {
      encoding.targets.push_back({.name = column.name});
    } else if (!options.classes.empty()) {
      if (evidence.several || encoding.task != Task::classification)
        fail("{} needs one class a row, in one target", "classes"_option);
      encoding.targets.push_back(fit_classes(label_column(options.classes), false));
      encoding.targets.back().name = column.name;
    } else if (encoding.task != Task::regression) {
      encoding.targets.push_back(fit_classes(column, evidence.several || encoding.task == Task::multilabel));
      if (!options.task && !data.columns.empty() && column.kind == ColumnKind::category)
        refuse_lone_classes(encoding.targets.back(), data.rows());
    } else if (column.kind == ColumnKind::category) {
      encoding.targets.push_back(fit_scaling(as_numbers(column), encoding.loss, options.network, rows));
    } else {
      encoding.targets.push_back(fit_scaling(column, encoding.loss, options.network, rows));
    }
    encoding.targets.back().spelling = {.decimal = column.spelling.decimal, .type = column.spelling.type};
  }
  choose_outputs(evidence, encoding);
  if (options.notify && encoding.task == Task::regression && !options.task && !stated_loss(options)) {
    options.notify(formatted("the target is numeric, so this is regression{}", other_reading(evidence)));
  }
}

Task infer_task(const Dataset& data, const EncodingOptions& options) {
  check_has_rows(data);
  Encoding encoding;
  if (!options.network.empty()) fit_features(data, options, {}, encoding);
  return choose_task(gather_evidence(data, options, encoding), options);
}

}  // namespace snapfit
