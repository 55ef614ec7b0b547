// Which recipe a run takes when the caller gave no network.
#pragma once

#include "train/recipe.hpp"

namespace snapfit {

/// The identity of a run that mixes variants has them under this name.
inline constexpr std::string_view kVariantsKey = "variants";

/// `options.preset`, or if that leaves it open for a table, "best" on a GPU and otherwise "balanced". For colour images
/// in classes it is "fastnet" on a GPU, and `options.notify` hears of that. A run that goes on from a checkpoint keeps
/// its preset, on any device.
std::string choose_preset(const Dataset& data, const TrainOptions& options);

/// Names a table's recipe that the caller did not, and the way to the other.
void mention_preset(const Recipe& recipe, const TrainOptions& options);

}  // namespace snapfit
