// The names that flags, model files and Python use for each choice.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "snapfit/kinds.hpp"

namespace snapfit {

/// These work for Activation, Loss, Task, Optimizer, Schedule, Init, Tta, Device and Precision.
template <class Kind>
std::string_view name_of(Kind kind);

template <class Kind>
std::vector<std::string> all_names();

/// Throws InputError, listing the valid names, if `name` is none of them.
template <class Kind>
Kind from_name(std::string_view name);

}  // namespace snapfit
