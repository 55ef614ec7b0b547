// Small jobs on seeded random data.
#pragma once

#include <string>

#include "engine/job.hpp"

namespace snapfit::test {

inline constexpr int kExpandedWidth = 12;

struct JobSpec {
  std::string name;
  std::string model;
  Shape input;
  u32 batch = 8;
  u32 rows = 0;  ///< 0 makes two and a half batches, so that the last is short.
  Loss loss = Loss::cross_entropy;
  Settings settings{.seed = 1, .lr = 0.05F};
  int steps = 4;
  /// Each further member has its own seed, rate and rows.
  int members = 1;
  bool bytes = false;
  bool weighted = false;
  bool multilabel = false;
  Augment augment{};
  bool soft_labels = false;
  /// Rows are stored short, and expanded in every way. The input must be {kExpandedWidth}, and end in one code below 5.
  bool stored_short = false;
};

/// The job has validation rows too. Its precision is automatic.
Job make_job(const JobSpec& spec);

std::vector<int> all_members(const Job& job);

/// ‖actual - expected‖ / ‖expected‖, or infinity if that is not a number.
double relative_error(std::span<const float> actual, std::span<const float> expected);

}  // namespace snapfit::test
