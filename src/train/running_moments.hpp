#pragma once

#include <cmath>

namespace snapfit {

/// A running weighted mean and variance (Welford's method), accurate when the values lie close together.
class RunningMoments {
 public:
  void add(double value, double weight = 1) {
    if (weight <= 0) return;
    weight_ += weight;
    const double away = value - mean_;
    mean_ += away * (weight / weight_);
    squares_ += weight * away * (value - mean_);
  }

  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double variance() const { return weight_ > 0 ? squares_ / weight_ : 0; }
  [[nodiscard]] double deviation() const { return std::sqrt(variance()); }

 private:
  double weight_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

}  // namespace snapfit
