// Members' scores on their validation rows. An engine gives sums over rows. Where those do not tell a metric, the
// member's weights are fetched and run forward.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/encoding/encode.hpp"
#include "train/group_trainer.hpp"
#include "train/metrics.hpp"

namespace snapfit {

/// The rows that some members are validated on. It borrows all but `subset`.
struct ValidationRows {
  const Design* design = nullptr;
  const EncodedRows* all = nullptr;
  RowSubset subset;
  std::span<const double> baseline;  ///< From the rows that those members train on.

  [[nodiscard]] EncodedRows gathered() const;
  [[nodiscard]] ScoreBasis basis() const;
};

/// Throws InputError unless `metric` is empty, or has a value on these rows.
void check_metric(const ValidationRows& rows, const std::string& metric);

/// Where held-out rows are predicted: in fp32, and on the CPU unless `training` allows a GPU and the work is large.
Runtime held_out_runtime(const Runtime& training);

class Validator {
 public:
  /// Member i of the job is validated on `sets[set_of_member[i]]`.
  Validator(std::vector<ValidationRows> sets, std::vector<std::size_t> set_of_member, const TrainOptions& options);

  /// It refers to this object.
  [[nodiscard]] EpochCriterion criterion() const;

  /// The metrics that the engine's `score` gives by itself, which are none if the model adjusts its outputs.
  [[nodiscard]] Metrics from_sums(int member, const Score& score) const;
  /// Whether `best_scores` runs the members forward.
  [[nodiscard]] bool predicts() const;
  /// For each of `members`, which all have a best epoch.
  [[nodiscard]] std::vector<Metrics> best_scores(const GroupTrainer& trainer, std::span<const int> members) const;
  /// Whether `reported_scores` does.
  [[nodiscard]] bool predicts_to_report() const;
  /// The same with every score that test rows get, which a sweep has no time for. With `in_fp32`, none is the engine's.
  [[nodiscard]] std::vector<Metrics> reported_scores(const GroupTrainer& trainer, std::span<const int> members,
                                                     bool in_fp32) const;

 private:
  [[nodiscard]] const Encoding& encoding() const { return sets_.front().design->encoding; }
  [[nodiscard]] std::vector<Metrics> from_predictions(const GroupTrainer& trainer, std::span<const int> members,
                                                      Slot slot, bool with_error_sizes = false) const;
  void take_sums(const GroupTrainer& trainer, std::span<const int> members, std::span<Metrics> all) const;

  std::vector<ValidationRows> sets_;
  std::vector<MetricScale> scales_;
  std::vector<std::size_t> set_of_member_;
  std::string metric_;
  Runtime runtime_;
};

}  // namespace snapfit
