#include "train/sweep/grid.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "core/random.hpp"
#include "train/hyper.hpp"
#include "train/option_text.hpp"
#include "train/sweep/variation.hpp"

namespace snapfit {
namespace {

constexpr std::string_view kModelSetting = "model";
constexpr double kMostShuffledCells = 2e9;

bool is_list(const Variation& variation) { return variation.kind == Variation::Kind::list; }

/// A place on each axis: the models', then each variation's. A range has one place.
using Cell = std::vector<u32>;

Cell axis_sizes(const SweepOptions& options) {
  Cell sizes = {static_cast<u32>(std::max<std::size_t>(options.models.size(), 1))};
  for (const Variation& variation : options.vary) sizes.push_back(is_list(variation) ? variation.values.size() : 1);
  return sizes;
}

Cell cell_at(const Cell& sizes, u32 index) {
  Cell cell(sizes.size());
  for (std::size_t axis = sizes.size(); axis-- > 0; index /= sizes[axis]) cell[axis] = index % sizes[axis];
  return cell;
}

/// Cells are drawn without repeats until each has had its turn, so the lists are covered evenly.
std::vector<Cell> draw_cells(const Cell& sizes, double total, std::size_t count, u64 seed) {
  std::vector<Cell> cells(count, sizes);
  if (total <= kMostShuffledCells) {
    const Permutation order(random_bits(seed, Purpose::sweep, 0, 0), static_cast<u32>(total));
    for (u32 i = 0; i < count; ++i) cells[i] = cell_at(sizes, order(i % static_cast<u32>(total)));
  } else {
    for (u32 i = 0; i < count; ++i) {
      for (u32 axis = 0; axis < sizes.size(); ++axis) {
        cells[i][axis] = to_below(random_bits(seed, Purpose::sweep, i + 1, axis).word[1], sizes[axis]);
      }
    }
  }
  std::ranges::sort(cells);
  return cells;
}

Candidate candidate_at(const SweepOptions& options, const Cell& cell, std::size_t index) {
  Candidate candidate{.model = cell.front()};
  if (options.models.size() > 1)
    candidate.settings.push_back({std::string(kModelSetting), options.models[cell.front()]});
  for (u32 axis = 1; axis < cell.size(); ++axis) {
    const Variation& variation = options.vary[axis - 1];
    const float share = to_uniform(random_bits(options.train.seed, Purpose::sweep, index + 1, axis).word[0]);
    const std::string text = is_list(variation) ? variation.values[cell[axis]] : value_at(variation, share);
    candidate.settings.push_back({variation.name, text, number_in<double>(text)});
  }
  return candidate;
}

void check_variations(const SweepOptions& options) {
  std::set<std::string_view> seen;
  for (const Variation& variation : options.vary) {
    check_variation(variation);
    if (!seen.insert(varying_option(variation.name).name).second)
      fail("{} names {} twice", "vary"_option, variation.name);
    if (!is_list(variation) && !options.trials) {
      fail("{} {} is a range, so {} N must say how many members to draw", "vary"_option, variation_text(variation),
           "trials"_option);
    }
  }
  if (options.trials && *options.trials < 1) fail("{} must be at least 1, not {}", "trials"_option, *options.trials);
}

}  // namespace

std::vector<Candidate> list_candidates(const SweepOptions& options) {
  check_variations(options);
  const Cell sizes = axis_sizes(options);
  const double total = std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies());
  double count = options.trials ? *options.trials : total;
  if (count > total && std::ranges::all_of(options.vary, is_list)) {
    if (options.train.notify) options.train.notify(formatted("the grid has only {} members, and all are tried", total));
    count = total;
  }
  if (const double models = count * options.folds.value_or(1); models > limits::kSweepModels) {
    fail("the sweep would train {:.0f} models, and the limit is {}; draw fewer with {}", models, limits::kSweepModels,
         "trials"_option);
  }
  std::vector<Candidate> candidates;
  for (const Cell& cell : draw_cells(sizes, total, static_cast<std::size_t>(count), options.train.seed)) {
    candidates.push_back(candidate_at(options, cell, candidates.size()));
  }
  return candidates;
}

TrainOptions options_alone(const SweepOptions& options, const std::vector<Setting>& settings) {
  TrainOptions alone = options.train;
  bool optimizer_varies = false;
  bool momentum_varies = false;
  for (const Setting& setting : settings) {
    if (setting.name == kModelSetting) continue;
    const Option& option = varying_option(setting.name);
    option.set(alone, setting.text);
    optimizer_varies |= option.name == "optimizer";
    momentum_varies |= option.name == "momentum";
  }
  // Momentum implies SGD, and the members whose momentum is 0 belong with the others.
  if (momentum_varies && !alone.optimizer) alone.optimizer = Optimizer::sgd;
  if (optimizer_varies && takes_momentum(*alone.optimizer)) alone.beta1 = alone.beta2 = std::nullopt;
  const bool loses_momentum = optimizer_varies && !takes_momentum(*alone.optimizer);
  if (loses_momentum) alone.momentum.reset();
  if (loses_momentum || (momentum_varies && alone.momentum == 0)) alone.nesterov = false;
  check_options(alone);
  return alone;
}

}  // namespace snapfit
