// Muon's steps for the matrices of a job.
#pragma once

#include <vector>

#include "engine/cpu/plan.hpp"
#include "engine/cpu/team.hpp"
#include "engine/job.hpp"

namespace snapfit::cpu {

/// It iterates on a copy of each direction that has the shorter side across, in whole vectors.
class MuonMatrices {
 public:
  MuonMatrices(const Job& job, const GraphPlan& plan);

  /// `gradients` are packed as the parameters are, and count `scale` times.
  void update(const Update& update, const float* gradients, float scale, const Team& team);

 private:
  struct Matrix {
    const LayerPlan* layer;
    i64 side;
    i64 length;
    i64 pitch;
    std::vector<i64> lines;  ///< The start of each line of the copy.
  };

  template <class Visit>
  void for_weights(const Matrix& matrix, Visit visit) const;
  /// Returns where the result is.
  const float* orthogonalize(const Matrix& matrix, const Team& team) const;
  /// result = left * right, where `right` and `result` have the matrix's pitch.
  void multiply(const Matrix& matrix, i64 rows, i64 depth, const Indexed& left, const float* right, float* result,
                const Team& team) const;

  const Kernels& kernels_;
  std::vector<Matrix> matrices_;
  std::vector<i64> counting_;  ///< 0, 1, 2 and so on.
  Buffer directions_;
  Buffer spare_;
  Buffer gram_;
  Buffer polynomial_;
};

}  // namespace snapfit::cpu
