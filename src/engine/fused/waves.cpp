#include "engine/fused/waves.hpp"

#include <limits>

namespace snapfit::fused {
namespace {

/// More would win back at most a few percent.
constexpr int kMostCuts = 32;

i64 best_stretch(int members, i64 steps, const WaveLimits& most) {
  const auto time = [&](i64 laps, i64 stretch) {
    const i64 waves = stretch > 0 ? ceil_div<i64>(laps * members, lesser(members, most.members)) : 0;
    return static_cast<double>(waves) * (static_cast<double>(stretch) + most.overhead);
  };
  i64 best = 1;
  double least = std::numeric_limits<double>::infinity();
  for (i64 cuts = 1; cuts <= lesser<i64>(steps, kMostCuts); ++cuts) {
    const i64 stretch = lesser(steps / cuts, most.steps);
    const double total = time(steps / stretch, stretch) + time(1, steps % stretch);
    if (total < least) {
      least = total;
      best = stretch;
    }
  }
  return best;
}

}  // namespace

std::vector<Wave> plan_waves(int members, StepRange steps, const WaveLimits& most) {
  const int at_once = lesser(members, most.members);
  std::vector<Wave> waves;
  const auto add_laps = [&](i64 laps, i64 first_step, i64 stretch) {
    for (i64 turn = 0; stretch > 0 && turn < laps * members; turn += at_once) {
      waves.push_back({static_cast<int>(turn % members),
                       static_cast<int>(lesser<i64>(at_once, laps * members - turn)),
                       {first_step + turn / members * stretch, stretch}});
    }
  };
  const i64 stretch = best_stretch(members, steps.count, most);
  const i64 left = steps.count % stretch;
  add_laps(steps.count / stretch, steps.first, stretch);
  add_laps(1, steps.end() - left, left);
  return waves;
}

}  // namespace snapfit::fused
