// Running a model's members over encoded rows, and joining their answers.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "data/encoding/encode.hpp"
#include "snapfit/model.hpp"
#include "trained/model_parts.hpp"

namespace snapfit {

/// The runtime of `options`, whose `notify` hears of fallbacks.
Runtime runtime_of(const PredictOptions& options);

/// Settles what `runtime` leaves open, as `PredictOptions` describes.
std::shared_ptr<const Predictor> predictor_for(const ModelParts& model, std::size_t rows, Runtime runtime);

/// The engine and precision that trained a model, where that backend can run it forward.
Runtime scoring_runtime(const ModelParts& model, Runtime runtime, const Backend& backend, Precision precision);

/// The number of `prediction_names`.
std::size_t prediction_width(const Encoding& encoding);

/// Writes members x `rows` x outputs values, for the rows from `first`.
using Forward = std::function<void(std::size_t first, std::size_t rows, std::span<float> outputs)>;

/// Both must outlive the result.
Forward forward_of(const Predictor& predictor, const Samples& samples);

/// What it takes to predict the `rows` from `first`. Nothing is copied.
EncodedRows features_of(const EncodedRows& all, std::size_t first, std::size_t rows);

/// The rows in a block of `for_each_block`.
std::size_t block_rows(const ModelParts& model);

using BlockVisitor = std::function<void(std::size_t first, Predictions& block)>;

/// Multiplies the `values` of the rows from `first` by their exposures, if they have any.
void apply_exposures(const Encoding& encoding, const EncodedRows& rows, std::size_t first, std::span<double> values);

/// Predicts a few megabytes at a time, so that memory does not grow with rows times classes. Each block is written
/// over the last one's `rows`, `values` and `spread`.
void for_each_block(const ModelParts& model, const Forward& forward, const EncodedRows& rows, bool spread,
                    const BlockVisitor& visit);

/// Leaves `names` and `classes` empty.
Predictions predict_samples(const ModelParts& model, const Predictor& predictor, const EncodedRows& samples,
                            bool spread = false);

/// Each member's own, in the same form.
std::vector<Predictions> predict_each(const ModelParts& model, const EncodedRows& rows, const Runtime& runtime);

/// Adds the names, and each row's likeliest class.
void label_predictions(const Encoding& encoding, Predictions& predictions);

/// Calls `visit(row, outputs)` with outputs that stand for each row's `values` by `plain_scaling`, so that
/// an ensemble's mean is scored by the same formulas as one network.
void for_each_row_outputs(const Encoding& encoding, std::span<const double> values,
                          const std::function<void(std::size_t, std::span<const float>)>& visit);

/// `values` are predictions for the rows of `samples` from `first`. They are added to `score`.
Score score_values(const Encoding& encoding, const Samples& samples, std::span<const double> values,
                   std::size_t first = 0, Score score = {});
/// `score` is that of all rows of `samples`.
Metrics metrics_of(const Encoding& encoding, const Samples& samples, const Score& score);

/// The metrics that need only one block of predictions at a time.
Metrics measure(const ModelParts& model, const EncodedRows& samples, const Forward& forward);

}  // namespace snapfit
