// Scoring members on their validation rows, on the device.
#pragma once

#include "engine/fused/forward_pass.hpp"
#include "engine/fused/operands.hpp"

namespace snapfit::fused {

class Validation {
 public:
  Validation(const Gpu& gpu, const Job& job, const Problem& problem);

  std::vector<Score> score(const StateArrays& state, gpu::JobData& data, Operands& operands,
                           std::span<const int> members);

 private:
  /// Adds the scores of the published teams on some rows.
  void add_scores(ForwardArguments arguments, std::span<Score> scores);

  const Gpu& gpu_;
  ForwardPass pass_;
  gpu::Buffer target_scales_;
  i64 most_rows_;
  gpu::Buffer sums_;
};

}  // namespace snapfit::fused
