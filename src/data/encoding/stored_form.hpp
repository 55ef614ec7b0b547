// How training keeps a table: one value a column, which a batch expands into bins and one-hot inputs.
//
// A stored row has each feature's values, then the codes that cannot be worked out from those, then the statistics.
#pragma once

#include <vector>

#include "core/samples.hpp"
#include "data/encoding/encoding.hpp"

namespace snapfit {

class FeatureColumns;

/// Whether the short form would save much.
bool is_worth_storing_short(const Encoding& encoding);

class StoredForm {
 public:
  /// `columns` is null for an array. With `like`, the same columns' encoding for another fold, rows are stored as they
  /// are for that one wherever possible, so that the folds can share them.
  StoredForm(const Encoding& encoding, const FeatureColumns* columns, const Encoding* like);

  /// False for a feature that is stored as its inputs, since floats could not tell its values apart or it has cycles.
  [[nodiscard]] bool is_short(std::size_t feature) const { return features_[feature].is_short; }
  /// A gap is NaN.
  [[nodiscard]] float number(std::size_t feature, double x) const;
  /// `code` is the column's own, or -1 for a gap. `level` is its index in the feature's levels, or -1.
  [[nodiscard]] float category(std::size_t feature, int code, int level) const;

  [[nodiscard]] const Expansion& expansion() const { return expansion_; }

 private:
  struct Stored {
    bool is_short = false;
    double center = 0;
    std::vector<int> value_of_level;
    int source = 0;
    int first_bin = 0;
    bool keeps_codes = false;
  };

  void add_number(const Feature& feature, Stored& stored);
  void add_category(const Feature& feature, const Column* column, Stored& stored);
  void add_copies(int first, int count);

  std::vector<Stored> features_;
  Expansion expansion_;
};

}  // namespace snapfit
