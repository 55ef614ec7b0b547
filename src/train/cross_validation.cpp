#include "train/cross_validation.hpp"

#include <algorithm>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "core/stopwatch.hpp"
#include "data/idle_rows.hpp"
#include "train/baseline.hpp"
#include "train/copies.hpp"
#include "train/inference.hpp"
#include "train/scores.hpp"

namespace snapfit {
namespace {

Split split_of(const FoldRows& fold, std::size_t number, const GivenRows& given) {
  enum class Role : u8 { none, training, scored };
  std::vector<Role> roles(given.count);
  const auto assign = [&](const std::vector<std::size_t>& rows, Role role) {
    for (const std::size_t row : rows) {
      if (row >= given.count) fail("fold {} has the index {}, but there are {} rows", number, row, given.count);
      if (roles[row] != Role::none) fail("fold {} has the index {} twice", number, row);
      roles[row] = role;
    }
  };
  assign(fold.training, Role::training);
  assign(fold.scored, Role::scored);
  auto training = std::make_shared<std::vector<u32>>();
  auto scored = std::make_shared<std::vector<u32>>();
  for (u32 row = 0; row < given.useful(); ++row) {
    const Role role = roles[given.places.empty() ? row : given.places[row]];
    if (role != Role::none) (role == Role::training ? training : scored)->push_back(row);
  }
  if (training->empty() || scored->empty())
    fail("fold {} has no row to {}", number, training->empty() ? "train on" : "score");
  return {training, scored};
}

std::vector<Split> choose_folds(const Network& own, const Dataset& data, const GivenRows& given,
                                const TrainOptions& options) {
  if (options.folds) {
    return make_splitter(data, data, encoding_options(plain_recipe(own), own, options), options).folds(*options.folds);
  }
  if (options.own_folds.size() > limits::kFolds)
    fail("there are {} folds, and the limit is {}", options.own_folds.size(), limits::kFolds);
  std::vector<Split> splits;
  splits.reserve(options.own_folds.size());
  for (const FoldRows& fold : options.own_folds) splits.push_back(split_of(fold, splits.size() + 1, given));
  return splits;
}

Dataset rows_of(const Dataset& data, const std::vector<u32>& rows) {
  std::vector<bool> dropped(data.rows(), true);
  for (const u32 row : rows) dropped[row] = false;
  Dataset part = data;
  drop_rows(part, dropped);
  return part;
}

/// A fold's run writes no file, and has nothing to say that the model's own has not said.
TrainOptions for_a_fold(TrainOptions options) {
  options.own_folds.clear();
  options.test = nullptr;
  options.out = options.checkpoint = "";
  options.resume = options.keep_held_out = options.runtime.profile = false;
  options.notify = options.warn = options.explain = nullptr;
  return options;
}

class CrossValidator {
 public:
  CrossValidator(const TrainOn& train_on, const Dataset& data, std::vector<Split> splits, const TrainOptions& options)
      : train_on_(train_on), data_(data), splits_(std::move(splits)), options_(options) {}

  TrainResult finish(const GivenRows& given) {
    TrainResult result = train_on_({data_, data_}, watched(options_, 0));
    note_ending(result.ending);
    const Stopwatch watch;
    if (options_.keep_held_out)
      held_ = std::make_shared<HeldOutParts>(result.model.parts().encoding, given, options_.runtime);
    const TrainOptions options = for_a_fold(options_);
    while (!stop_ && scores_.size() < splits_.size()) {
      // The model's own run has looked for copies, if it held rows out.
      const bool seeks_copies = scores_.empty() && (!result.validation || options_.validation_data != nullptr);
      run_next_fold(options, seeks_copies);
    }
    result.train_seconds += watch.seconds();
    if (scores_.size() < splits_.size()) {
      result.ending = *stop_;
      if (options_.notify)
        options_.notify(
            formatted("only {} of {} folds were finished, so they give no score", scores_.size(), splits_.size()));
      return result;
    }
    MetricsSpread spread = spread_of(scores_);
    ScoreBasis basis = joined_basis(bases_, spread.mean);
    basis.rows = count_scored_rows();  // A caller's folds may overlap.
    result.cross_validation = {std::move(scores_), std::move(spread.mean), std::move(spread.deviation),
                               std::move(basis)};
    if (held_) result.cross_validation->held_out.emplace(held_);
    return result;
  }

 private:
  [[nodiscard]] std::size_t count_scored_rows() const {
    std::vector<bool> is_scored(data_.rows());
    for (const Split& split : splits_) {
      for (const u32 row : *split.validation_rows) is_scored[row] = true;
    }
    return std::ranges::count(is_scored, true);
  }

  void note_ending(Ending ending) {
    if (ending == Ending::stopped || ending == Ending::time_limit) stop_ = ending;
    if (!stop_ && options_.time_limit && clock_.seconds() >= *options_.time_limit) stop_ = Ending::time_limit;
  }

  /// A stop that comes with a run's last step does not show in its ending, so it is noted here.
  TrainOptions watched(TrainOptions options, std::size_t fold) {
    if (options.time_limit) options.time_limit = std::max(0., *options.time_limit - clock_.seconds());
    if (fold > 0) options.on_epoch = nullptr;
    if (!options_.on_progress) return options;
    options.on_progress = [this, fold](Progress progress) {
      progress.fold = static_cast<int>(fold);
      progress.folds = static_cast<int>(splits_.size());
      if (!options_.on_progress(progress)) stop_ = Ending::stopped;
      return !stop_;
    };
    return options;
  }

  void run_next_fold(const TrainOptions& options, bool seeks_copies) {
    const std::size_t number = scores_.size() + 1;
    const Split& split = splits_[number - 1];
    try {
      const Dataset training = rows_of(data_, *split.rows);
      const TrainResult result = train_on_({training, data_, split.rows}, watched(options, number));
      note_ending(result.ending);
      if (result.ending == Ending::stopped || result.ending == Ending::time_limit) return;
      const ModelParts& model = result.model.parts();
      EncodeOptions how = storing_for(model.encoding, options);
      how.balance_classes = false;
      const EncodedRows rows = encode(model.encoding, rows_of(data_, *split.validation_rows), how);
      if (seeks_copies && options_.notify)
        mention_copies({model, encode(model.encoding, training, how), rows}, {}, options_.notify);
      Scored scored =
          score_model(model, rows, held_out_runtime(options.runtime), ranks_rows(model.encoding, options.metric));
      scores_.push_back(std::move(scored.metrics));
      bases_.push_back(std::move(scored.basis));
      if (held_) held_->add(*split.validation_rows, result.model, rows);
    } catch (const DivergedError& error) {
      fail<DivergedError>("without fold {}, {}", number, cause_of(error));
    } catch (const OutOfMemory&) {
      throw;
    } catch (const InputError& error) {
      fail("without fold {}, {}", number, cause_of(error));
    }
  }

  Stopwatch clock_;
  const TrainOn& train_on_;
  const Dataset& data_;
  std::vector<Split> splits_;
  const TrainOptions& options_;
  std::optional<Ending> stop_;
  std::vector<Metrics> scores_;
  std::vector<ScoreBasis> bases_;
  std::shared_ptr<HeldOutParts> held_;
};

}  // namespace

TrainResult train_with_folds(const TrainOn& train_on, const Network& own, const Dataset& data, const GivenRows& given,
                             const TrainOptions& options) {
  return CrossValidator(train_on, data, choose_folds(own, data, given, options), options).finish(given);
}

}  // namespace snapfit
