// Muon's update, a tensor at a time.
#pragma once

#include "engine/element/runner.hpp"
#include "engine/job.hpp"

namespace snapfit::element {

class Muon {
 public:
  Muon(const Job& job, Runner& runner);

  /// In place of running `all`, which is over every trainable value.
  void update(const Settings& settings, const UpdateWeight& all);

 private:
  void update_matrix(const ParameterTensor& tensor, const UpdateWeight& own);
  /// Returns where the result is.
  const float* orthogonalize(const ParameterTensor& tensor);
  float sum_of_squares(const float* values, int count);

  const Job& job_;
  Runner& runner_;
  float* directions_;
  float* spare_;
  float* gram_;
  float* polynomial_;
  float* sums_;
};

}  // namespace snapfit::element
