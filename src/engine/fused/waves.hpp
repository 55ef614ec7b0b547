// Dividing members and steps among launches, when the GPU cannot hold all members at once.
#pragma once

#include "engine/engine.hpp"

namespace snapfit::fused {

/// One launch. Its members follow each other from `first_position`. If they run past the last member they go on
/// with the first, which then takes the same number of steps after `steps`.
struct Wave {
  int first_position;
  int count;
  StepRange steps;
};

struct WaveLimits {
  int members;
  i64 steps;
  double overhead;  ///< What a launch costs besides its steps, in steps.
};

/// Takes each member through `steps` in order. Whole runs would leave the last wave part empty, so it cuts them
/// into stretches that fill every wave, as far as that pays for the launches.
std::vector<Wave> plan_waves(int members, StepRange steps, const WaveLimits& most);

}  // namespace snapfit::fused
