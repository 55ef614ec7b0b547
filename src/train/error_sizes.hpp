// The scores of regression that engines do not sum: the largest error, and the error beside the targets' own size.
#pragma once

#include <span>

#include "core/samples.hpp"
#include "data/encoding/encoding.hpp"
#include "snapfit/model.hpp"

namespace snapfit {

/// For another task it finds nothing.
class ErrorSizes {
 public:
  /// `encoding` must outlive this object.
  explicit ErrorSizes(const Encoding& encoding);

  /// `values` are predictions for the rows from `first`.
  void add(const Samples& rows, std::size_t first, std::span<const double> values);

  /// Adds `max_error`, and `relative_error` unless every target is 0.
  void add_to(Metrics& metrics) const;

 private:
  const Encoding& encoding_;
  double unit_ = 0;  ///< Of the two sums, since the squares of tiny or huge targets would not fit.
  double largest_ = 0;
  double squared_errors_ = 0;
  double squared_targets_ = 0;
};

/// The same in one call, where `values` are the predictions for all of `rows`.
void add_error_sizes(const Encoding& encoding, const Samples& rows, std::span<const double> values, Metrics& metrics);

}  // namespace snapfit
