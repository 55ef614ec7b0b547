#include "snapfit/options.hpp"

#include <algorithm>

#include "core/files.hpp"
#include "train/options/option.hpp"

namespace snapfit {
namespace {

const Option& required_option(std::string_view name) {
  const Option* option = find_option(name);
  if (option == nullptr) fail("there is no option '{}'", name);
  return *option;
}

void check_optimizer(const TrainOptions& options) {
  if (options.momentum > 0 && !takes_momentum(options.optimizer.value_or(Optimizer::sgd))) {
    fail("{} is for sgd and muon; {} takes {}", "momentum"_option, name_of(*options.optimizer), "betas"_option);
  }
  if ((options.beta1 || options.beta2) && takes_momentum(options.optimizer.value_or(Optimizer::adam))) {
    fail("{} is for adam and adamw; {} takes {}", "betas"_option, name_of(*options.optimizer), "momentum"_option);
  }
  if (options.nesterov && options.optimizer != Optimizer::muon && !(options.momentum > 0)) {
    fail("{} is for sgd, and needs {} above 0", "nesterov"_option, "momentum"_option);
  }
}

void check_validation(const TrainOptions& options) {
  if (options.validation_fraction > 0 && options.validation_data != nullptr) {
    fail("{} takes a fraction or a data set, not both", "validation"_option);
  }
  if (options.patience && options.validation_fraction == 0 && options.validation_data == nullptr) {
    fail("{} watches the validation loss, so {} cannot be 0", "patience"_option, "validation"_option);
  }
  if (!options.metric.empty() && options.validation_fraction == 0 && options.validation_data == nullptr) {
    fail("{} chooses the epoch on validation rows, so {} cannot be 0", "metric"_option, "validation"_option);
  }
  const bool holds_none_out = options.validation_fraction == 0 || options.validation_data != nullptr;
  if (!options.split_by.empty() && holds_none_out && !options.folds && options.own_folds.empty()) {
    fail("{} chooses the rows to hold out, so it needs {} to be a share above 0, or {}", "split-by"_option,
         "validation"_option, "folds"_option);
  }
  if (options.folds && !options.own_folds.empty())
    fail("{} takes a number or the folds' rows, not both", "folds"_option);
  if ((options.folds || !options.own_folds.empty()) && options.warm_start != nullptr) {
    fail("{} cannot score a warm start, whose model may have learned from the rows of any fold", "folds"_option);
  }
}

void check_files(const TrainOptions& options) {
  if (options.resume && options.checkpoint.empty()) fail("{} needs {} FILE", "resume"_option, "checkpoint"_option);
  if (!options.out.empty() && !options.checkpoint.empty() && same_file(options.out, options.checkpoint)) {
    fail("{} and {} are the same file, {}", "out"_option, "checkpoint"_option, options.out);
  }
}

}  // namespace

const Option* find_option(std::string_view name) {
  const auto is_same_letter = [](char asked, char known) { return (asked == '_' ? '-' : asked) == known; };
  for (const Option& option : option_table()) {
    if (std::ranges::equal(name, option.name, is_same_letter)) return &option;
  }
  return nullptr;
}

void refuse_value(std::string_view name, std::string_view expected, std::string_view text) {
  fail("{} must be {}, not '{}'", mark_option(name), expected, text);
}

NamedValues describe_problem(const TrainOptions& options) {
  NamedValues values;
  for (const Option& option : option_table()) {
    if (!option.identifies_run || option.in_force) continue;
    const std::string text = option.given(options).value_or(std::string(option.default_value));
    if (!text.empty()) values.emplace_back(option.name, text);
  }
  return values;
}

std::vector<OptionInfo> list_options() { return {option_table().begin(), option_table().end()}; }

void set_option(TrainOptions& options, std::string_view name, std::string_view text) {
  const Option& option = required_option(name);
  try {
    option.set(options, text);
  } catch (const InputError& error) {
    if (std::ranges::count(error.message().options(), option.name) > 0) throw;
    fail("{}: {}", mark_option(option.name), cause_of(error));
  }
}

void set_option(Runtime& runtime, std::string_view name, std::string_view text) {
  const Option& option = required_option(name);
  if (option.group != OptionGroup::hardware && option.group != OptionGroup::streaming && option.name != "profile") {
    fail("{} is an option of training alone", mark_option(option.name));
  }
  TrainOptions options{.runtime = runtime};
  set_option(options, name, text);
  runtime = options.runtime;
}

std::optional<std::string> get_option(const TrainOptions& options, std::string_view name) {
  return required_option(name).given(options);
}

void check_options(const TrainOptions& options) {
  for (const Option& option : option_table()) {
    if (option.check) option.check(options);
  }
  check_optimizer(options);
  check_validation(options);
  check_files(options);
}

}  // namespace snapfit
