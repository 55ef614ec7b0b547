// Dividing rows between training and validation. Groups stay whole; otherwise each class is spread
// evenly. The result depends on the seed and the data alone.
#pragma once

#include <span>
#include <vector>

#include "engine/job.hpp"
#include "snapfit/dataset.hpp"

namespace snapfit {

struct Split {
  RowSubset rows;
  RowSubset validation_rows;
};

class Splitter {
 public:
  /// `classes` has a number for each row, or is empty if there is nothing to stratify by.
  Splitter(const Dataset& data, std::span<const int> classes, u64 seed);

  /// The groups, or without any the rows.
  [[nodiscard]] std::size_t units() const { return unit_rows_.size(); }

  /// Both sides get at least one unit.
  [[nodiscard]] Split hold_out(double fraction) const;
  /// Each row is validated in exactly one of them.
  [[nodiscard]] std::vector<Split> folds(int count) const;

 private:
  void require_units(std::size_t least, std::string_view flag) const;
  [[nodiscard]] Split split_off(const std::vector<int>& fold_of_unit, int fold) const;

  bool grouped_;
  std::vector<u32> unit_of_row_;
  std::vector<u32> unit_rows_;
  std::vector<u32> order_;  ///< Of the units: shuffled, then class by class.
};

}  // namespace snapfit
