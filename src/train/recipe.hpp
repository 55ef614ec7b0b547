// A way to train that suits a kind of data: an encoding, a network and defaults for the options.
#pragma once

#include <functional>

#include "data/encoding/fit.hpp"
#include "snapfit/train.hpp"

namespace snapfit {

struct Recipe {
  FeatureStyle style;
  /// Called once the encoding is fitted, since that decides the inputs and the outputs.
  std::function<Network(const Encoding& encoding)> network;
  /// Fills the optional hyper-parameters that the caller left empty, `ensemble` and `patience` included.
  TrainOptions defaults;
  bool drop_short_batch = false;
  /// Unless the caller gives validation rows, member i of an ensemble is validated on fold i of this
  /// many, and kept at its best epoch. 0 validates nothing.
  int validation_folds = 0;
  /// For a fit to more digits than bf16 has. A GPU then prefers fp16, and test rows are scored in fp32.
  bool precise = false;
};

/// The caller's own network, with plain defaults.
Recipe plain_recipe(Network network);

/// `preset` is empty for the recipe that suits the data. `options` may change it, as a batch size
/// changes the number of epochs that make enough steps.
Recipe preset_recipe(const std::string& preset, const Dataset& data, const TrainOptions& options);

/// For data that is not pixels. `quick` makes one smaller member.
Recipe table_recipe(const Dataset& data, const TrainOptions& options, bool quick);

/// For smooth functions of numbers, with no noise.
Recipe surrogate_recipe(const Dataset& data, const TrainOptions& options);

}  // namespace snapfit
