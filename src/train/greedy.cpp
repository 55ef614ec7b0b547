#include "train/greedy.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "train/inference.hpp"
#include "train/scores.hpp"

namespace snapfit {
namespace {

/// The candidates' predictions for one fold's validation rows, and the mean of those picked so far.
class FoldVotes {
 public:
  FoldVotes(const ValidationRows& fold, std::vector<Weights> candidates, const Runtime& runtime)
      : encoding_(&fold.design->encoding),
        rows_(fold.gathered()),
        predictions_(predict_each(*make_parts(*fold.design, std::move(candidates)), rows_, runtime)),
        mean_(rows_.rows * prediction_width(*encoding_)) {
    rows_.features = nullptr;
  }

  [[nodiscard]] Metrics metrics_with(std::size_t candidate, bool ranks) const {
    Predictions mean{.rows = rows_.rows, .values = mean_with(candidate)};
    return score_predictions(*encoding_, rows_, mean, ranks);
  }

  void pick(std::size_t candidate) {
    mean_ = mean_with(candidate);
    ++picked_;
  }

 private:
  [[nodiscard]] std::vector<double> mean_with(std::size_t candidate) const {
    std::vector<double> mean = mean_;
    for (std::size_t i = 0; i < mean.size(); ++i)
      mean[i] += (predictions_[candidate].values[i] - mean[i]) / (picked_ + 1);
    return mean;
  }

  const Encoding* encoding_;
  EncodedRows rows_;
  std::vector<Predictions> predictions_;
  std::vector<double> mean_;
  int picked_ = 0;
};

Metrics mean_metrics_with(const std::vector<FoldVotes>& folds, std::size_t candidate, bool ranks) {
  std::vector<Metrics> all(folds.size());
  std::ranges::transform(folds, all.begin(),
                         [&](const FoldVotes& fold) { return fold.metrics_with(candidate, ranks); });
  return spread_of(all).mean;
}

}  // namespace

GreedyChoice pick_greedily(std::span<const ValidationRows> folds,
                           std::span<const std::vector<Weights>* const> candidates, int most, const std::string& metric,
                           const Runtime& runtime) {
  std::vector<FoldVotes> votes;
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    std::vector<Weights> weights;
    for (const std::vector<Weights>* candidate : candidates) weights.push_back(candidate->at(fold));
    votes.emplace_back(folds[fold], std::move(weights), runtime);
  }
  const auto score = [&](const Metrics& metrics) { return cost_of(metric, metrics.at(metric)); };
  GreedyChoice best;
  std::vector<std::size_t> picks;
  std::vector<Metrics> tried(candidates.size());
  for (int step = 0; step < most; ++step) {
    parallel_for(tried.size(), runtime.threads,
                 [&](std::size_t i) { tried[i] = mean_metrics_with(votes, i, is_ranking_metric(metric)); });
    const auto winner = std::ranges::min_element(tried, {}, score);
    picks.push_back(winner - tried.begin());
    if (step == 0 || score(*winner) < score(best.validation))
      best = {picks, mean_metrics_with(votes, picks.back(), ranks_rows(folds.front().design->encoding, metric))};
    for (FoldVotes& fold : votes) fold.pick(picks.back());
  }
  return best;
}

}  // namespace snapfit
