// The settings that a sweep can vary.
#pragma once

#include "snapfit/sweep.hpp"

namespace snapfit {

enum class Knob { seed, lr, momentum, weight_decay, dropout, label_smoothing, batch, optimizer };

/// Throws InputError, listing the names, if `name` is none of them.
Knob knob_named(std::string_view name);

/// Throws InputError if `text` is no value for this knob. Its range is for `check_options`.
void turn(Knob knob, std::string_view text, TrainOptions& options);

void check_variation(const Variation& variation);

/// The value that lies a `share` of the way through a uniform or logarithmic range.
std::string value_at(const Variation& variation, double share);

/// The text that `Variation::parse` reads back, with integer ranges written out.
std::string variation_text(const Variation& variation);

}  // namespace snapfit
