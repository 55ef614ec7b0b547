#include "train/validator.hpp"

#include <algorithm>
#include <cmath>

#include "core/format.hpp"
#include "core/parallel.hpp"
#include "data/encoding/output_scaling.hpp"
#include "snapfit/names.hpp"
#include "train/baseline.hpp"
#include "train/error_sizes.hpp"
#include "train/inference.hpp"
#include "train/scores.hpp"

namespace snapfit {
namespace {

/// Members run forward together while their outputs and weights take no more floats than this.
constexpr std::size_t kMostFloats = std::size_t{1} << 24;

template <class T>
std::shared_ptr<const T> gather(const T* values, const std::vector<u32>& rows, std::size_t each) {
  if (values == nullptr) return nullptr;
  std::vector<T> gathered(rows.size() * each);
  for (std::size_t i = 0; i < rows.size(); ++i) std::copy_n(values + rows[i] * each, each, &gathered[i * each]);
  return share(std::move(gathered));
}

EncodedRows without_features(const ValidationRows& rows) {
  const EncodedRows& all = *rows.all;
  if (!rows.subset) return all;
  return {{.rows = rows.subset->size(),
           .width = all.width,
           .type = all.type,
           .targets = gather(all.targets.get(), *rows.subset, objective_of(rows.design->encoding).targets),
           .weights = gather(all.weights.get(), *rows.subset, 1),
           .expansion = all.expansion},
          gather(all.exposures.get(), *rows.subset, 1)};
}

/// Each member's own scores, and not those of their mean. Of classes it gives only those that the engine's sums lack.
std::vector<Metrics> score_each(const ModelParts& model, const EncodedRows& rows, const Runtime& runtime,
                                bool with_error_sizes) {
  const Encoding& encoding = model.encoding;
  std::vector<Predictions> predictions = predict_each(model, rows, runtime);
  std::vector<Metrics> all(model.members.size());
  parallel_for(all.size(), runtime.threads, [&](std::size_t member) {
    Predictions& own = predictions[member];
    all[member] = encoding.task == Task::regression ? score_predictions(encoding, rows, own, false)
                                                    : ranking_metrics(encoding, rows, own);
    if (with_error_sizes) add_error_sizes(encoding, rows, own.values, all[member]);
  });
  return all;
}

}  // namespace

EncodedRows ValidationRows::gathered() const {
  EncodedRows rows = without_features(*this);
  if (subset) rows.features = gather(static_cast<const std::byte*>(all->features.get()), *subset, all->row_bytes());
  return rows;
}

ScoreBasis ValidationRows::basis() const { return basis_of(design->encoding, without_features(*this), baseline); }

void check_metric(const ValidationRows& rows, const std::string& metric) {
  if (metric.empty()) return;
  const Task task = rows.design->encoding.task;
  if ((metric == "rmse" || metric == "mae") != (task == Task::regression)) {
    fail("{} {} is for {}, but the task is {}", "metric"_option, metric,
         task == Task::regression ? "classes" : "regression", name_of(task));
  }
  if (const ScoreBasis basis = rows.basis(); !basis.baseline.contains(metric)) {
    fail("{} {} needs two classes among the validation rows, but these {} have only one: hold out more with {}",
         "metric"_option, metric, basis.rows, "validation"_option);
  }
}

Runtime held_out_runtime(const Runtime& training) {
  return {.device = training.device == Device::cpu ? Device::cpu : Device::automatic,
          .threads = training.threads,
          .gpu = training.gpu,
          .gpu_memory = training.gpu_memory,
          .keep_gpu = training.keep_gpu,
          .on_fallback = training.on_fallback};
}

Validator::Validator(std::vector<ValidationRows> sets, std::vector<std::size_t> set_of_member,
                     const TrainOptions& options)
    : sets_(std::move(sets)),
      set_of_member_(std::move(set_of_member)),
      metric_(options.metric),
      runtime_(held_out_runtime(options.runtime)) {
  for (const ValidationRows& set : sets_) scales_.emplace_back(set.design->encoding, *set.all, set.subset);
}

EpochCriterion Validator::criterion() const {
  return {metric_, [this](const GroupTrainer& trainer, std::span<const int> members, std::span<const Score> scores) {
            const bool predicts = is_ranking_metric(metric_) || adjusts_outputs(encoding());
            std::vector<Metrics> all(members.size());
            if (predicts) all = from_predictions(trainer, members, trainer.job().result_slot());
            std::vector<double> values(members.size());
            for (std::size_t i = 0; i < values.size(); ++i) {
              if (!predicts) all[i] = from_sums(members[i], scores[i]);
              values[i] = all[i].contains(metric_) ? all[i].at(metric_) : NAN;
            }
            return values;
          }};
}

Metrics Validator::from_sums(int member, const Score& score) const {
  return adjusts_outputs(encoding()) ? Metrics() : scales_[set_of_member_[member]].metrics(score);
}

bool Validator::predicts() const { return ranks_rows(encoding(), metric_) || adjusts_outputs(encoding()); }

std::vector<Metrics> Validator::best_scores(const GroupTrainer& trainer, std::span<const int> members) const {
  std::vector<Metrics> all =
      predicts() ? from_predictions(trainer, members, Slot::best) : std::vector<Metrics>(members.size());
  take_sums(trainer, members, all);
  return all;
}

bool Validator::predicts_to_report() const { return predicts() || encoding().task == Task::regression; }

std::vector<Metrics> Validator::reported_scores(const GroupTrainer& trainer, std::span<const int> members,
                                                bool in_fp32) const {
  if (encoding().task != Task::regression) return best_scores(trainer, members);
  std::vector<Metrics> all = from_predictions(trainer, members, Slot::best, true);
  if (!in_fp32) take_sums(trainer, members, all);
  return all;
}

/// The engine's own figures are those that chose the epoch.
void Validator::take_sums(const GroupTrainer& trainer, std::span<const int> members, std::span<Metrics> all) const {
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const auto& [name, value] : from_sums(members[i], trainer.state().members[members[i]].best))
      all[i][name] = value;
  }
}

std::vector<Metrics> Validator::from_predictions(const GroupTrainer& trainer, std::span<const int> members, Slot slot,
                                                 bool with_error_sizes) const {
  std::vector<std::vector<std::size_t>> places_by_set(sets_.size());
  for (std::size_t i = 0; i < members.size(); ++i) places_by_set[set_of_member_[members[i]]].push_back(i);
  std::vector<Metrics> all(members.size());
  for (std::size_t set = 0; set < sets_.size(); ++set) {
    const std::vector<std::size_t>& places = places_by_set[set];
    if (places.empty()) continue;
    const Design& design = *sets_[set].design;
    const EncodedRows rows = sets_[set].gathered();
    const std::size_t most =
        kMostFloats / (2 * rows.rows * prediction_width(design.encoding) + design.graph.parameters) + 1;
    for (std::size_t first = 0; first < places.size(); first += most) {
      std::vector<Weights> weights(std::min(most, places.size() - first));
      for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = trainer.weights(members[places[first + i]], slot);
      std::vector<Metrics> scores =
          score_each(*make_parts(design, std::move(weights)), rows, runtime_, with_error_sizes);
      for (std::size_t i = 0; i < scores.size(); ++i) all[places[first + i]] = std::move(scores[i]);
    }
  }
  return all;
}

}  // namespace snapfit
