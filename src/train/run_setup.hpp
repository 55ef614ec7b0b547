// What one run of `train` settles before an engine starts: the splits, the design, the encoded rows and the members.
#pragma once

#include <vector>

#include "train/problem.hpp"
#include "train/validator.hpp"

namespace snapfit {

/// A run may train on a fold's part of the rows. The task and the classes are still those of them all.
struct TrainingRows {
  const Dataset& data;
  const Dataset& whole;
  RowSubset places{};  ///< Of `data` in `whole`.
};

struct RunSetup {
  Problem problem;
  std::vector<Trainee> trainees;
  std::vector<double> baseline;  ///< The model's.
  /// One for each split that is validated on. Member i has split i, modulo their number.
  std::vector<std::vector<double>> split_baselines;
  std::size_t each_variant = 0;  ///< The trainees of each of the recipe's variants, if it has any.
  int member_folds = 0;          ///< The folds that members take in turn, if they do.

  /// Those splits, for members with this design. Both must outlive the result.
  [[nodiscard]] std::vector<ValidationRows> validation_sets(const Design& design) const;
};

/// That of the checkpoint, for a run that goes on from one.
int encoding_version(const TrainOptions& options);

/// `classes` are those of `EncodingOptions`.
RunSetup set_up(const Recipe& recipe, const Network& own, const TrainingRows& rows, const TrainOptions& options,
                const std::vector<std::string>& classes = {});

}  // namespace snapfit
