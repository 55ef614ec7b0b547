// From the options that a caller gave to the values that a member trains with.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "core/settings.hpp"
#include "train/recipe.hpp"

namespace snapfit {

/// Flag names with their values.
using NamedValues = std::vector<std::pair<std::string, std::string>>;

/// One member's hyper-parameters, with nothing left open.
struct Hyper {
  Settings settings;  ///< Its step counts wait for the number of rows.
  double warmup = 0;
  int batch = 1;
  int epochs = 1;
  int patience = 0;  ///< 0 never runs out.
  Init init = Init::he;
  Augment augment;
  bool drop_short_batch = false;
};

/// Throws InputError, naming the flag, for a value that is out of range or contradicts another.
void check_options(const TrainOptions& options);

/// Takes each value from `options`, else from the recipe, else the plain default.
Hyper resolve(const TrainOptions& options, const Recipe& recipe);

NamedValues describe(const Hyper& hyper);

bool has_dropout(const Network& network);

/// The network as a member with these settings trains it.
Network with_dropout(const Network& network, const Settings& settings);

}  // namespace snapfit
