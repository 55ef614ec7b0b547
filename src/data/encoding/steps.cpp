#include "data/encoding/steps.hpp"

#include <algorithm>
#include <cstddef>

namespace snapfit {
namespace {

/// The squared z-score that a jump must reach. Noise passes it in a few columns out of a hundred.
constexpr double kLeastEvidence = 12;
constexpr double kLeastRowsInStep = 5;

/// The distinct values in order, and totals over those before each.
struct RunningSums {
  std::vector<double> values;
  std::vector<double> rows = {0};
  std::vector<double> targets = {0};

  [[nodiscard]] double count(std::size_t first, std::size_t end) const { return rows[end] - rows[first]; }
  [[nodiscard]] double mean(std::size_t first, std::size_t end) const {
    return (targets[end] - targets[first]) / count(first, end);
  }
};

RunningSums running_sums(std::vector<Observation> observations) {
  std::ranges::stable_sort(observations, {}, &Observation::value);
  RunningSums sums;
  for (const auto& [value, target] : observations) {
    if (sums.values.empty() || value != sums.values.back()) {
      sums.values.push_back(value);
      sums.rows.push_back(sums.rows.back());
      sums.targets.push_back(sums.targets.back());
    }
    ++sums.rows.back();
    sums.targets.back() += target;
  }
  return sums;
}

/// A stretch of the distinct values, and the best place to cut it.
struct Stretch {
  std::size_t first = 0;
  std::size_t end = 0;
  std::size_t cut = 0;
  double evidence = 0;
};

Stretch with_best_cut(const RunningSums& sums, std::size_t first, std::size_t end) {
  Stretch stretch{first, end};
  for (std::size_t cut = first + 1; cut < end; ++cut) {
    const double below = sums.count(first, cut);
    const double above = sums.count(cut, end);
    if (std::min(below, above) < kLeastRowsInStep) continue;
    const double jump = sums.mean(cut, end) - sums.mean(first, cut);
    const double evidence = jump * jump * below * above / (below + above);
    if (evidence > stretch.evidence) stretch = {first, end, cut, evidence};
  }
  return stretch;
}

}  // namespace

Steps find_steps(std::vector<Observation> observations, int most_steps) {
  const RunningSums sums = running_sums(std::move(observations));
  std::vector<Stretch> stretches = {with_best_cut(sums, 0, sums.values.size())};
  while (std::ssize(stretches) <= most_steps) {
    const auto best = std::ranges::max_element(stretches, {}, &Stretch::evidence);
    if (best->evidence < kLeastEvidence) break;
    const Stretch whole = *best;
    *best = with_best_cut(sums, whole.cut, whole.end);
    stretches.insert(best, with_best_cut(sums, whole.first, whole.cut));
  }
  Steps steps;
  double last_jump = 0;
  for (std::size_t i = 1; i < stretches.size(); ++i) {
    const std::size_t cut = stretches[i].first;
    steps.edges.insert(steps.edges.end(), {sums.values[cut - 1], sums.values[cut]});
    const double jump = sums.mean(cut, stretches[i].end) - sums.mean(stretches[i - 1].first, cut);
    if (jump * last_jump < 0) steps.zigzag += std::min(jump * jump, last_jump * last_jump);
    last_jump = jump;
  }
  return steps;
}

}  // namespace snapfit
