#include "train/importance.hpp"

#include <algorithm>
#include <utility>

#include "core/format.hpp"
#include "train/first_layer.hpp"
#include "train/inference.hpp"
#include "train/running_moments.hpp"

namespace snapfit {
namespace {

/// Runs the whole network on a copy of the rows, in which one feature at a time is shuffled.
class WholeNetwork {
 public:
  WholeNetwork(const ModelParts& model, const Samples& samples, std::size_t passes, const Runtime& runtime)
      : places_(model.encoding),
        original_(samples),
        shuffled_(samples),
        predictor_(predictor_for(model, samples.rows * passes, runtime)) {
    const auto* values = static_cast<const float*>(samples.features.get());
    values_ = std::make_shared<std::vector<float>>(values, values + samples.rows * samples.width);
    shuffled_.features = {values_, values_->data()};
  }

  Forward shuffled(std::optional<std::size_t> feature, const Permutation& order) {
    take(std::exchange(last_, feature), std::identity());
    take(feature, order);
    return forward_of(*predictor_, shuffled_);
  }

 private:
  /// Gives each row the feature of row `source(row)`.
  template <class Source>
  void take(std::optional<std::size_t> feature, Source source) {
    const auto row_at = [&](u32 row) { return static_cast<const float*>(original_.row(row)); };
    for (u32 row = 0; feature && row < original_.rows; ++row) {
      places_.for_each_change(*feature, row_at(row), row_at(source(row)), [&](std::size_t input, float value) {
        (*values_)[row * original_.width + input] = value;
      });
    }
  }

  InputPlaces places_;
  const Samples& original_;
  Samples shuffled_;
  std::shared_ptr<const Predictor> predictor_;
  std::shared_ptr<std::vector<float>> values_;
  std::optional<std::size_t> last_;
};

}  // namespace

std::vector<Importance> permutation_importance(const ModelParts& model, const EncodedRows& samples,
                                               const EvaluateOptions& options) {
  const Encoding& encoding = model.encoding;
  if (encoding.source == Source::pixels) fail("{} needs a model of columns, not of pixels", "importance"_option);
  if (options.shuffles < 1) fail("importance needs at least one shuffle, not {}", options.shuffles);
  const std::string metric = encoding.task == Task::regression ? "rmse" : "log_loss";
  const std::size_t passes = encoding.features.size() * options.shuffles;
  const auto rank_with = [&](auto network) {
    const auto error = [&](std::optional<std::size_t> shuffled, int shuffle) {
      const Permutation order(random_bits(options.seed, Purpose::shuffle, shuffle, 1), static_cast<u32>(samples.rows));
      return measure(model, samples, network.shuffled(shuffled, order)).at(metric);
    };
    const double baseline = error({}, 0);
    std::vector<Importance> ranked;
    for (std::size_t feature = 0; feature < encoding.features.size(); ++feature) {
      if (encoding.offset == static_cast<int>(feature)) continue;
      RunningMoments increase;
      for (int shuffle = 0; shuffle < options.shuffles; ++shuffle) increase.add(error(feature, shuffle) - baseline);
      ranked.push_back({encoding.features[feature].name, increase.mean(), increase.deviation()});
    }
    return ranked;
  };
  const Runtime runtime = runtime_of(options.predict);
  std::vector<Importance> all = FirstLayerSums::suits(model)
                                    ? rank_with(FirstLayerSums(model, samples, passes, runtime))
                                    : rank_with(WholeNetwork(model, samples, passes, runtime));
  std::ranges::stable_sort(all, std::greater(), &Importance::increase);
  return all;
}

}  // namespace snapfit
