// Turning a data set and a recipe into jobs for an engine.
#pragma once

#include <span>

#include "data/encoding/encode.hpp"
#include "train/hyper.hpp"
#include "train/split.hpp"
#include "trained/model_parts.hpp"

namespace snapfit {

/// The share of the rows that is held out when something must be validated and no share was named.
inline constexpr double kUsualValidation = 0.1;

/// A design with its encoded rows.
struct Problem {
  Design design;
  EncodedRows data;
  EncodedRows validation;      ///< `data` again if rows are held out of it, and no rows if nothing is validated.
  std::vector<bool> frozen{};  ///< As `Job::frozen`.
};

struct Trainee {
  Hyper hyper;
  Split split;
  std::shared_ptr<const InputView> view{};
};

/// Throws InputError unless `data` has rows and targets. `role` is a word such as "test".
void check_labelled(const Dataset& data, std::string_view role);

/// The version of the encoding for a run that goes on from the file at `state`, if there is one. Its weights need the
/// inputs that they began with.
int encoding_version_for(const std::string& state);

/// The recipe's, with what `options` change of it.
FeatureStyle style_of(const Recipe& recipe, const TrainOptions& options);

/// Sets the options that stand for it, where they differ from plain ones.
void set_style(const FeatureStyle& style, TrainOptions& options);

/// `own` is the caller's network, or empty if the recipe sizes one.
EncodingOptions encoding_options(const Recipe& recipe, const Network& own, const TrainOptions& options);

/// `data` is `whole` or a part of it. The task and the classes are those of `whole`.
Splitter make_splitter(const Dataset& data, const Dataset& whole, const EncodingOptions& encoding,
                       const TrainOptions& options);

/// For a run that holds rows out. Drawn at random from a table with dates, they say too little about later ones.
void mention_dates(const Dataset& data, const TrainOptions& options);

/// For a run that holds no rows out, where groups would otherwise vanish without a word.
void mention_idle_groups(const Dataset& data, const Notify& notify);

/// Fits on `rows` alone.
Encoding fit_encoding_on(const Dataset& data, const EncodingOptions& options, const RowSubset& rows);

/// How rows to train on are encoded. `like` is as for `StoredForm`.
EncodeOptions storing_for(const Encoding& encoding, const TrainOptions& options, const Encoding* like = nullptr);

/// The encoding was fitted on `fitted_rows`. `holds_out` says that members are validated on rows of `data`.
Problem make_problem(Design design, const Dataset& data, const RowSubset& fitted_rows, const TrainOptions& options,
                     bool holds_out, const Encoding* like = nullptr);

/// Done before training, so that a fault in the test rows costs no time.
std::optional<EncodedRows> encode_test(const Encoding& encoding, const TrainOptions& options);

/// For members with at least `fewest` and at most `most` rows.
Batching batching_for(const Hyper& hyper, const Graph& graph, u32 fewest, u32 most);

/// Throws InputError, saying that it needs `what`, if the graph cannot train on one row at a time.
void require_two_rows(const Graph& graph, std::string_view what);

/// In a run of so many steps.
i64 warmup_steps(const Hyper& hyper, i64 steps);

/// Those that it would take in a job by itself.
i64 steps_of(const Problem& problem, const Trainee& trainee);

/// The trainees must have one `job_key`, but validated ones may differ in their epochs. Their random streams go on
/// after `steps_before`.
Job make_job(const Problem& problem, std::span<const Trainee> trainees, const Runtime& runtime, i64 steps_before = 0);

/// Where the random streams of a run that goes on from this model start. It may be null.
i64 steps_before(const Model* warm_start);

/// False if a weight is NaN, or so large that two would overflow in a product.
bool are_sound(const Weights& weights);

Model model_of(Design design, const Settings& settings, std::vector<Weights> members, TrainingRecord training);

}  // namespace snapfit
