// From the options that a caller gave to the values that a member trains with.
#pragma once

#include <tuple>

#include "core/optimizer.hpp"
#include "train/recipe.hpp"

namespace snapfit {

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
  bool precise = false;  ///< As its recipe is.

  /// Members of one model may train in one job if these are equal.
  [[nodiscard]] auto job_key() const {
    return std::tuple(batch, sharing_key(settings), epochs, patience, init, augment.flip, augment.shift,
                      augment.reflect, augment.alternate);
  }
};

/// The others take betas.
inline bool takes_momentum(Optimizer optimizer) { return optimizer == Optimizer::sgd || optimizer == Optimizer::muon; }

/// Takes each value from `options`, else from the recipe, else from the option table.
Hyper resolve(const TrainOptions& options, const Recipe& recipe);

NamedValues describe(const Hyper& hyper);

/// What a model keeps of its training. `has_own_network` is false if a recipe chose it.
TrainingRecord record_training(const TrainOptions& options, bool has_own_network, const Hyper& hyper, i64 steps);

bool has_dropout(const Network& network);

/// The network as a member with these settings trains it.
Network with_dropout(const Network& network, const Settings& settings);

}  // namespace snapfit
