// Choosing an encoding, a task and a loss from the training rows.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/encoding/encoding.hpp"

namespace snapfit {

/// How features are encoded. The defaults are the plain form: standardised numbers, one-hot categories.
struct FeatureStyle {
  /// Centre on the median, divide by the interquartile range and clip softly, but not along a date with a trend.
  bool robust = false;
  /// The most piecewise-linear bins for one number. One that makes the target zigzag gets more, and a larger gain.
  int bins = 0;
  float bin_gain = 1;
  int embed_numbers = 0;   ///< The size of a learned vector for each bin.
  int statistics = 0;      ///< 1 for those of each large category, and 2 for their pairs' too.
  int most_one_hot = 256;  ///< A column with more categories is embedded.
};

struct EncodingOptions {
  FeatureStyle style;
  std::optional<Task> task;
  std::optional<Loss> loss;
  std::vector<float> quantiles;
  std::optional<float> loss_argument;
  /// The user's network: its outputs help to choose the task, and are checked against the targets.
  /// Leave it empty if the network is still to be sized to `Encoding::outputs`.
  Network network;
  int threads = 0;
  Notify notify;
  int version = kEncodingVersion;
  bool log_targets = false;
  std::string offset{};                ///< A feature's name.
  std::vector<std::string> classes{};  ///< Of a lone target, if the rows need not show them all.
};

/// Scaling, bins and categories come from `rows` (empty for all). The task and the classes come from
/// every row, so that all folds agree on them.
Encoding fit_encoding(const Dataset& data, const EncodingOptions& options, std::span<const u32> rows = {});

/// `encoding` for further training on `data`. It keeps its scaling, which the weights depend on. Its ranges widen, and
/// a column that never varied before gets its effect. `notify` hears of rows that the scaling does not suit.
Encoding continued(Encoding encoding, const Dataset& data, const Notify& notify);

/// The columns that have enough different numbers for bins.
std::size_t count_binned_columns(const Dataset& data);

/// Throws InputError if every column was set aside.
void check_has_features(const Dataset& data);

/// The task that `fit_encoding` would choose, without a notice.
Task infer_task(const Dataset& data, const EncodingOptions& options);

/// Each row's index in `class_names`, or -1 if it has none there. Of soft labels it is the likeliest. For
/// classification only.
std::vector<int> class_indices(const Encoding& encoding, const Dataset& data);

}  // namespace snapfit
