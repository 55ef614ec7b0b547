#include "train/inference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/format.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "data/encoding/output_scaling.hpp"
#include "engine/select.hpp"
#include "train/error_sizes.hpp"
#include "train/metrics.hpp"
#include "train/running_moments.hpp"
#include "train/tta.hpp"

namespace snapfit {
namespace {

/// The multiply-adds that one core does while a GPU starts, which takes about 0.4 s.
constexpr double kProductsPerGpuStart = 0.4 * 2e10;

/// Rows are run in blocks, so that the members' outputs never take more floats than this.
constexpr std::size_t kMostOutputs = std::size_t{1} << 22;

bool repays_gpu_start(const ModelParts& model, std::size_t rows, int threads) {
  const double work = model.graph.products() * static_cast<double>(rows * model.members.size());
  return work > kProductsPerGpuStart && work > kProductsPerGpuStart * (threads > 0 ? threads : available_threads());
}

PredictJob predict_job(const ModelParts& model, std::size_t rows, const Runtime& runtime) {
  return {model.graph, {model.members.begin(), model.members.end()}, std::max<std::size_t>(rows, 1), runtime};
}

Samples slice(const Samples& samples, std::size_t first, std::size_t rows) {
  return {rows, samples.width, samples.type, {samples.features, samples.row(first)}, {}, {}, samples.expansion};
}

/// Stored rows are expanded a block at a time.
std::size_t block_rows_of(const ModelParts& model, const Samples& rows) {
  return std::min(block_rows(model), rows.expansion ? kMostOutputs / rows.width + 1 : SIZE_MAX);
}

/// `outputs` is members x rows x outputs.
void join_members(const ModelParts& model, std::span<const float> outputs, Predictions& joined) {
  const std::size_t members = model.members.size();
  const std::size_t count = model.encoding.outputs;
  const std::size_t width = prediction_width(model.encoding);
  const std::size_t rows = outputs.size() / (members * count);
  std::vector<RunningMoments> moments;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t start = row * width;
    const std::span values = std::span(joined.values).subspan(start, width);
    if (members == 1) {
      decode_outputs(model.encoding, outputs.subspan(row * count, count), values);
      continue;
    }
    moments.assign(width, {});
    for (std::size_t member = 0; member < members; ++member) {
      decode_outputs(model.encoding, outputs.subspan((member * rows + row) * count, count), values);
      for (std::size_t i = 0; i < width; ++i) moments[i].add(values[i]);
    }
    std::ranges::transform(moments, values.begin(), &RunningMoments::mean);
    if (!joined.spread.empty()) std::ranges::transform(moments, &joined.spread[start], &RunningMoments::deviation);
  }
}

double bounded_log(double value) { return std::log(std::max(value, std::numeric_limits<double>::min())); }

/// What output `i` would be, if the network learned the encoded targets as they are.
double output_for(const Encoding& encoding, std::span<const double> values, std::size_t i) {
  if (encoding.task != Task::regression) {
    const double probability = values[values.size() - encoding.outputs + i];
    if (encoding.loss == Loss::cross_entropy) return bounded_log(probability);
    if (encoding.loss != Loss::binary_cross_entropy) return probability;
    // The complement is only as fine as a double near 1.
    return bounded_log(probability) - std::log(std::max(1 - probability, std::numeric_limits<double>::epsilon() / 2));
  }
  const OutputScaling scaling = plain_scaling(encoding, i);
  const double scaled = (values[i] - scaling.center) / scaling.scale;
  return scaling.is_logarithm ? bounded_log(scaled) : scaled;
}

}  // namespace

Runtime runtime_of(const PredictOptions& options) { return reporting_to(options.notify, options.runtime); }

std::shared_ptr<const Predictor> predictor_for(const ModelParts& model, std::size_t rows, Runtime runtime) {
  if (runtime.precision == Precision::automatic) runtime.precision = Precision::fp32;
  if (runtime.device == Device::automatic && runtime.engine == "auto" && runtime.precision == Precision::fp32 &&
      !repays_gpu_start(model, rows, runtime.threads)) {
    runtime.device = Device::cpu;
  }
  auto& cached = model.cached;
  {
    const std::scoped_lock lock(cached.mutex);
    const Runtime& last = cached.runtime;
    if (cached.predictor && runtime.device == last.device && runtime.engine == last.engine &&
        runtime.precision == last.precision && runtime.threads == last.threads) {
      return cached.predictor;
    }
  }
  PredictJob job = predict_job(model, rows, runtime);
  std::shared_ptr<const Predictor> predictor;
  const Started started = start_backend(job, [&](const Backend& backend) { predictor = backend.make_predictor(job); });
  predictor = with_views(std::move(predictor), model, runtime.threads);
  // A GPU that failed may be free by the next call.
  if (started.backend->device() == Device::cpu && !started.fell_back) {
    const std::scoped_lock lock(cached.mutex);
    cached.runtime = runtime;
    cached.runtime.on_fallback = cached.runtime.on_compile = nullptr;  // The model outlives its caller's listeners.
    cached.predictor = predictor;
  }
  return predictor;
}

Runtime scoring_runtime(const ModelParts& model, Runtime runtime, const Backend& backend, Precision precision) {
  runtime.device = backend.device();
  runtime.engine = backend.name();
  runtime.precision = precision;
  runtime.profile = false;
  if (backend.why_not(predict_job(model, 1, runtime))) runtime.engine = "auto";
  return runtime;
}

std::size_t prediction_width(const Encoding& encoding) {
  return encoding.task == Task::classification ? std::max(encoding.outputs, 2) : encoding.outputs;
}

Forward forward_of(const Predictor& predictor, const Samples& samples) {
  return [&](std::size_t first, std::size_t rows, std::span<float> outputs) {
    predictor.forward(expanded(slice(samples, first, rows), 0), outputs);
  };
}

std::vector<Predictions> predict_each(const ModelParts& model, const EncodedRows& rows, const Runtime& runtime) {
  const std::size_t count = model.encoding.outputs;
  const std::size_t width = prediction_width(model.encoding);
  std::vector<Predictions> all(model.members.size(),
                               {.rows = rows.rows, .values = std::vector<double>(rows.rows * width)});
  const auto predictor = predictor_for(model, rows.rows, runtime);
  std::vector<float> outputs;
  for (std::size_t first = 0, most = block_rows_of(model, rows); first < rows.rows; first += most) {
    const std::size_t some = std::min(most, rows.rows - first);
    outputs.resize(all.size() * some * count);
    forward_of(*predictor, rows)(first, some, outputs);
    parallel_for(all.size(), runtime.threads, [&](std::size_t member) {
      const std::span values = std::span(all[member].values).subspan(first * width, some * width);
      for (std::size_t row = 0; row < some; ++row) {
        decode_outputs(model.encoding, std::span(outputs).subspan((member * some + row) * count, count),
                       values.subspan(row * width, width));
      }
      apply_exposures(model.encoding, rows, first, values);
    });
  }
  return all;
}

EncodedRows features_of(const EncodedRows& all, std::size_t first, std::size_t rows) {
  EncodedRows some{slice(all, first, rows)};
  if (all.exposures) some.exposures = {all.exposures, all.exposures.get() + first};
  return some;
}

std::size_t block_rows(const ModelParts& model) {
  return std::max<std::size_t>(kMostOutputs / (model.members.size() * model.encoding.outputs), 1);
}

void apply_exposures(const Encoding& encoding, const EncodedRows& rows, std::size_t first, std::span<double> values) {
  for (std::size_t i = 0; rows.exposures && i < values.size(); ++i)
    values[i] *= rows.exposure(first + i / encoding.outputs);
}

void for_each_block(const ModelParts& model, const Forward& forward, const EncodedRows& rows, bool spread,
                    const BlockVisitor& visit) {
  Predictions block;
  std::vector<float> outputs;
  for (std::size_t first = 0, most = block_rows_of(model, rows); first < rows.rows; first += most) {
    block.rows = std::min(most, rows.rows - first);
    block.values.resize(block.rows * prediction_width(model.encoding));
    if (spread) block.spread.resize(block.values.size());
    outputs.resize(block.rows * model.members.size() * model.encoding.outputs);
    forward(first, block.rows, outputs);
    join_members(model, outputs, block);
    apply_exposures(model.encoding, rows, first, block.values);
    apply_exposures(model.encoding, rows, first, block.spread);
    visit(first, block);
  }
}

Predictions predict_samples(const ModelParts& model, const Predictor& predictor, const EncodedRows& samples,
                            bool spread) {
  Predictions all{.rows = samples.rows, .engine = predictor.info()};
  const std::size_t width = prediction_width(model.encoding);
  require_memory(samples.rows * width * sizeof(double) * (spread ? 2 : 1),
                 formatted("holding {} predicted values for each of {} rows", width, samples.rows));
  all.values.reserve(samples.rows * width);
  if (spread) all.spread.reserve(all.values.capacity());
  for_each_block(model, forward_of(predictor, samples), samples, spread, [&](std::size_t, const Predictions& block) {
    all.values.insert(all.values.end(), block.values.begin(), block.values.end());
    all.spread.insert(all.spread.end(), block.spread.begin(), block.spread.end());
  });
  return all;
}

void label_predictions(const Encoding& encoding, Predictions& predictions) {
  if (predictions.names.empty()) predictions.names = prediction_names(encoding);
  if (encoding.task != Task::classification) return;
  const std::size_t width = predictions.names.size();
  predictions.classes.resize(predictions.rows);
  for (std::size_t row = 0; row < predictions.rows; ++row) {
    const double* values = &predictions.values[row * width];
    predictions.classes[row] = static_cast<int>(std::max_element(values, values + width) - values);
  }
}

void for_each_row_outputs(const Encoding& encoding, std::span<const double> values,
                          const std::function<void(std::size_t, std::span<const float>)>& visit) {
  const std::size_t width = prediction_width(encoding);
  std::vector<float> outputs(encoding.outputs);
  for (std::size_t row = 0; row < values.size() / width; ++row) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = static_cast<float>(output_for(encoding, values.subspan(row * width, width), i));
    }
    visit(row, outputs);
  }
}

Score score_values(const Encoding& encoding, const Samples& samples, std::span<const double> values, std::size_t first,
                   Score score) {
  const Objective objective = objective_of(encoding);
  const RelativeScales scales = relative_scales(encoding);
  for_each_row_outputs(encoding, values, [&](std::size_t row, std::span<const float> outputs) {
    if (samples.weight(first + row) == 0) return;  // It may be infinite.
    const auto output = [&](int i) { return outputs[i]; };
    score.add(score_row(objective, output, samples.target(first + row, objective.targets), samples.weight(first + row),
                        scales.each.data()));
  });
  return score;
}

Metrics metrics_of(const Encoding& encoding, const Samples& samples, const Score& score) {
  return MetricScale(encoding, samples, nullptr).metrics(score);
}

Metrics measure(const ModelParts& model, const EncodedRows& samples, const Forward& forward) {
  Score score;
  ErrorSizes errors(model.encoding);
  for_each_block(model, forward, samples, false, [&](std::size_t first, const Predictions& block) {
    score = score_values(model.encoding, samples, block.values, first, score);
    errors.add(samples, first, block.values);
  });
  Metrics metrics = metrics_of(model.encoding, samples, score);
  errors.add_to(metrics);
  return metrics;
}

}  // namespace snapfit
