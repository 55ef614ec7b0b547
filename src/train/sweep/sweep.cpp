#include "snapfit/sweep.hpp"

#include <algorithm>

#include "core/files.hpp"
#include "core/format.hpp"
#include "core/notices.hpp"
#include "data/idle_rows.hpp"
#include "train/baseline.hpp"
#include "train/calibration.hpp"
#include "train/greedy.hpp"
#include "train/held_out.hpp"
#include "train/inference.hpp"
#include "train/options/cautions.hpp"
#include "train/options/option.hpp"
#include "train/run_monitor.hpp"
#include "train/scores.hpp"
#include "train/sweep/folder.hpp"
#include "train/sweep/grid.hpp"
#include "train/sweep/plan.hpp"
#include "train/sweep/wave.hpp"

namespace snapfit {
namespace {

/// An ensemble is picked from this many of the best members, or from as many as it may have.
constexpr std::size_t kLeastCandidates = 32;

SweepOptions settled(SweepOptions options) {
  TrainOptions& train = options.train;
  train.notify = without_repeats(train.notify);
  train.explain = without_repeats(train.explain);
  train.warn = without_repeats(train.warn);
  train.runtime = reporting_to(train.notify, train.runtime);
  for (const Option& option : option_table()) {
    if (option.in_sweep != InSweep::unused || !option.given(train)) continue;
    warn(train, formatted("{} for a single run has no effect on a sweep", mark_option(option.name)));
  }
  if (train.warm_start != nullptr) warn(train, formatted("{} has no effect on a sweep", "warm-start"_option));
  if (!train.own_folds.empty()) warn(train, "the rows of the caller's own folds have no effect on a sweep");
  // These would otherwise count in the folder's identity and the models' records.
  train.warm_start = nullptr;
  train.ensemble.reset();
  train.folds.reset();
  train.own_folds.clear();
  if (options.rank.count > 1 && train.runtime.device != Device::cpu) {
    const auto gpus = static_cast<int>(describe_machine().gpus.size());
    if (gpus > 0) train.runtime.gpu = (train.runtime.gpu + options.rank.local) % gpus;
    train.runtime.keep_gpu = true;  // The next one is another rank's.
  }
  return options;
}

/// A sweep that version 1 began makes files of that version, which have no place for shifts.
bool calibrates(const Encoding& encoding) { return encoding.loss == Loss::quantile && encoding.version > 1; }

std::size_t weights_to_keep(const SweepOptions& options, const Encoding& encoding) {
  if (options.ensemble) return std::max<std::size_t>(*options.ensemble, kLeastCandidates);
  return !options.folds || options.train.keep_held_out || calibrates(encoding) ? 1 : 0;
}

/// One call of `sweep`.
class Sweep {
 public:
  Sweep(const Dataset& data, GivenRows given, const SweepOptions& options)
      : monitor_(options.train.time_limit),
        given_(std::move(given)),
        options_(settled(options)),
        plan_(plan_sweep(data, options_)),
        ledger_(std::move(plan_.members), deciding_metric(first_encoding(), options_.train.metric),
                weights_to_keep(options_, first_encoding())) {
    // What one fold has not seen is no news: the test rows are for a model of all rows.
    TrainOptions check = options_.train;
    if (options_.folds) check.notify = nullptr;
    encode_test(first_encoding(), check);
    if (!options_.out.empty()) {
      Outcome pattern{.validation = MetricScale(first_encoding(), {}, nullptr).metrics({})};
      if (options_.folds) pattern.spread = pattern.validation;
      folder_.emplace(options_.out, identify_sweep(data, options_, plan_), std::move(pattern), options_.rank.launch);
      folder_->read_into(ledger_);
      result_.engine = folder_->engine();
    }
  }

  SweepResult finish() && {
    std::vector<std::vector<std::size_t>> groups = deal_members(plan_, options_.rank);
    result_.skipped = count_earlier(groups);
    drop_finished(groups);
    result_.setup_seconds = clock_.lap();
    for (const std::vector<std::size_t>& group : groups) train_group(group);
    result_.metric = ledger_.metric();
    result_.ranking = ledger_.ranking();
    // If all was done before, every rank sees that, and the first speaks for them.
    const bool concludes = ledger_.complete() ? done_ > resumed_ || options_.rank.index == 0 : options_.rank.count == 1;
    if (concludes) conclude();
    result_.members = ledger_.members();
    result_.train_seconds = clock_.seconds() - later_setup_seconds_;
    result_.setup_seconds += later_setup_seconds_;
    return std::move(result_);
  }

 private:
  [[nodiscard]] const Encoding& first_encoding() const { return plan_.families.front().design().encoding; }

  /// What is finished already is an earlier run's, unless it is the share of a rank that started sooner.
  [[nodiscard]] std::size_t count_earlier(const std::vector<std::vector<std::size_t>>& own_groups) const {
    if (!folder_) return 0;
    std::vector<bool> is_own(ledger_.members().size());
    for (const std::vector<std::size_t>& group : own_groups) {
      for (const std::size_t member : group) is_own[member] = true;
    }
    std::size_t count = 0;
    for (std::size_t i = 0; i < is_own.size(); ++i) {
      count += ledger_.members()[i].status != Status::pending && (is_own[i] || !folder_->is_of_this_launch(i)) ? 1 : 0;
    }
    return count;
  }

  void drop_finished(std::vector<std::vector<std::size_t>>& groups) {
    for (std::vector<std::size_t>& group : groups) {
      share_ += group.size();
      resumed_ += std::erase_if(group, [&](std::size_t i) { return ledger_.members()[i].status != Status::pending; });
    }
    done_ = resumed_;
    std::erase_if(groups, [](const std::vector<std::size_t>& group) { return group.empty(); });
  }

  void train_group(std::span<const std::size_t> members) {
    const Family& family = plan_.family(members.front());
    const Stopwatch starting;
    std::size_t most = wave_size(family, plan_.hypers[members.front()], options_.train.runtime);
    later_setup_seconds_ += starting.seconds();
    while (!members.empty() && !monitor_.stop()) {
      const std::size_t count = std::min(most, members.size());
      if (train_wave(family, members.first(count))) {
        members = members.subspan(count);
      } else {
        most = ceil_div<std::size_t>(count, 2);
      }
    }
  }

  /// Returns false if the device had no room, and fewer members may fit.
  bool train_wave(const Family& family, std::span<const std::size_t> members) {
    Wave wave(family, members, plan_.hypers, options_.train);
    const bool needs_all_weights = options_.save_members || (options_.folds && ledger_.kept() > 0);
    while (wave.has_next_job()) {
      GroupTrainer* trainer = start_job(wave, members.size() > 1);
      if (trainer == nullptr) return false;
      if (!run(*trainer, &wave, members.size())) {
        keep_leader_so_far(wave);
        return true;
      }
      wave.end_job(needs_all_weights ? members.size() : ledger_.kept());
    }
    const std::vector<Outcome> outcomes = std::move(wave).outcomes();
    ledger_.add(outcomes);
    done_ += members.size();
    if (options_.save_members) save_members(outcomes);
    if (folder_) folder_->record(outcomes, result_.engine, ledger_, done_ == share_);
    monitor_.poll(done_ == share_, [&] { return report(nullptr, 0); });
    return true;
  }

  GroupTrainer* start_job(Wave& wave, bool may_shrink) {
    try {
      const Stopwatch starting;
      GroupTrainer& trainer = wave.start_next_job();
      later_setup_seconds_ += starting.seconds();
      explain_cpu(trainer, options_.train.notify);
      backend_ = &trainer.backend();
      runtime_ = trainer.job().runtime;
      if (backend_->device() == Device::cpu && options_.rank.count == 1) warn_of_gpu_options(options_.train);
      result_.engine = trainer.engine().info();
      return &trainer;
    } catch (const DeviceError&) {
      if (!may_shrink) throw;
      return nullptr;
    }
  }

  /// Returns whether the trainer finished.
  bool run(GroupTrainer& trainer, const Wave* wave, std::size_t members) {
    while (!trainer.finished() && !monitor_.stop()) {
      trainer.advance();
      monitor_.poll(false, [&] { return report(wave, members); });
    }
    return trainer.finished();
  }

  bool report(const Wave* wave, std::size_t members) const {
    if (!options_.on_progress) return true;
    std::vector<Standing> leaders = wave != nullptr ? wave->standings() : std::vector<Standing>();
    leaders.insert(leaders.end(), ledger_.leaders().begin(), ledger_.leaders().end());
    keep_leaders(leaders, kLeaderboardRows, ledger_.metric());
    const double under_way = wave != nullptr ? wave->done() * static_cast<double>(members) : 0;
    const auto all = static_cast<double>(share_);
    return options_.on_progress({(static_cast<double>(done_) + under_way) / all, static_cast<double>(resumed_) / all,
                                 ledger_.finished(), ledger_.members(), ledger_.metric(), leaders});
  }

  /// It records the options with which `member` would train alone. Quantiles are calibrated on `holdouts`.
  [[nodiscard]] Model model_on(const Fold& fold, std::size_t member, std::vector<Weights> weights,
                               std::span<const Holdout> holdouts) const {
    const Problem& problem = fold.problem;
    const Family& family = plan_.family(member);
    const Hyper& hyper = plan_.hypers[member];
    TrainOptions alone = options_alone(options_, ledger_.members()[member].settings);
    alone.preset = family.preset();
    if (!options_.folds && alone.validation_data == nullptr) {
      alone.validation_fraction = alone.validation_fraction.value_or(kUsualValidation);
    }
    if (!has_dropout(problem.design.network)) alone.dropout.reset();
    TrainingRecord record =
        record_training(alone, family.has_own_network(), hyper, steps_of(problem, {hyper, fold.split}));
    record.baseline = fold.baseline;
    Design design = problem.design;
    if (calibrates(design.encoding))
      calibrate_quantiles(design.encoding, holdouts, held_out_runtime(alone.runtime), alone.notify);
    return model_of(std::move(design), hyper.settings, std::move(weights), std::move(record));
  }

  [[nodiscard]] Model member_model(std::size_t member, std::size_t fold, std::vector<Weights> weights) const {
    const Fold& rows = plan_.family(member).folds()[fold];
    const Holdout holdout{rows.validation(), weights};
    return model_on(rows, member, std::move(weights), {&holdout, 1});
  }

  /// For each fold, these members of one family.
  [[nodiscard]] std::vector<Holdout> holdouts_of(const std::vector<std::size_t>& members) const {
    std::vector<Holdout> all;
    for (const Fold& fold : plan_.family(members.front()).folds()) {
      Holdout holdout{fold.validation()};
      for (const std::size_t member : members) holdout.members.push_back(ledger_.weights(member).at(all.size()));
      all.push_back(std::move(holdout));
    }
    return all;
  }

  /// A sweep that is stopped in its first wave still leaves a model.
  void keep_leader_so_far(const Wave& wave) {
    std::vector<Standing> leader = wave.standings();
    if (leader.empty() || !ledger_.leaders().empty() || options_.rank.count > 1) return;
    keep_leaders(leader, 1, ledger_.metric());
    result_.best = member_model(leader.front().member, 0, {wave.weights_so_far(leader.front().member)});
  }

  void save_members(std::span<const Outcome> outcomes) const {
    const std::string folder = folder_->make("members");
    for (const Outcome& outcome : outcomes) {
      for (std::size_t fold = 0; fold < outcome.weights.size(); ++fold) {
        const std::string suffix = options_.folds ? formatted("-fold{}", fold) : "";
        write_atomically(formatted("{}/{}{}.safetensors", folder, outcome.member, suffix),
                         member_model(outcome.member, fold, {outcome.weights[fold]}).to_bytes(), Flush::later);
      }
    }
    flush_disk(folder);
  }

  void conclude() {
    if (folder_) write_atomically(folder_->path("results.csv"), ledger_.csv());
    if (ledger_.complete() && result_.ranking.empty())
      fail<DivergedError>("every member diverged; try a lower {}", "lr"_option);
    if (!result_.ranking.empty()) {
      const std::size_t best = result_.ranking.front();
      std::vector<ScoreBasis> bases;
      for (const Fold& fold : plan_.family(best).folds()) bases.push_back(fold.validation().basis());
      result_.validation_basis = joined_basis(bases, ledger_.members()[best].validation);
      result_.best = final_model({best});
    }
    if (folder_ && result_.best) result_.best->save(folder_->path("best.safetensors"));
    if (options_.train.keep_held_out && monitor_.stop() != Ending::stopped) predict_held_out();
    if (!ledger_.complete() || !result_.best) return;
    if (options_.ensemble) pick_ensemble();
    if (options_.ensemble && !result_.ensemble) return;
    result_.complete = true;
    result_.test = score_test(*result_.best);
    if (result_.ensemble) result_.ensemble_test = score_test(*result_.ensemble);
  }

  void predict_held_out() {
    if (result_.ranking.empty() || options_.train.validation_data != nullptr) return;
    const std::size_t best = result_.ranking.front();
    if (!ledger_.has_weights(best)) return;
    const auto held =
        std::make_shared<HeldOutParts>(plan_.family(best).design().encoding, given_, options_.train.runtime);
    std::vector<Holdout> holdouts = holdouts_of({best});
    for (std::size_t fold = 0; fold < holdouts.size(); ++fold) {
      const Model model = member_model(best, fold, holdouts[fold].members);
      holdouts[fold].rows.design = &model.parts();
      held->add(holdouts[fold]);
    }
    result_.held_out.emplace(held);
  }

  void pick_ensemble() {
    const std::size_t best = result_.ranking.front();
    std::vector<std::size_t> members;
    std::vector<const std::vector<Weights>*> weights;
    for (const std::size_t member :
         std::span(result_.ranking).first(std::min(ledger_.kept(), result_.ranking.size()))) {
      if (plan_.family_of[member] != plan_.family_of[best]) continue;
      members.push_back(member);
      weights.push_back(&ledger_.weights(member));
    }
    std::vector<ValidationRows> folds;
    for (const Fold& fold : plan_.family(best).folds()) folds.push_back(fold.validation());
    const GreedyChoice choice =
        pick_greedily(folds, weights, *options_.ensemble, ledger_.metric(), scoring_runtime_for(*result_.best));
    for (const std::size_t pick : choice.picks) result_.ensemble_members.push_back(members[pick]);
    if (choice.picks.size() == 1 && options_.ensemble > 1 && options_.train.notify) {
      options_.train.notify("no second member improves on the best, so the ensemble is that one alone");
    }
    result_.ensemble_validation = choice.validation;
    result_.ensemble = final_model(result_.ensemble_members);
    if (folder_ && result_.ensemble) result_.ensemble->save(folder_->path("ensemble.safetensors"));
  }

  /// Members of one family as one model, or nothing if the sweep is stopped before that is trained.
  std::optional<Model> final_model(const std::vector<std::size_t>& members) {
    std::vector<Weights> weights;
    if (!options_.folds) {
      for (const std::size_t member : members) weights.push_back(ledger_.weights(member).front());
      return member_model(members.front(), 0, std::move(weights));
    }
    if (monitor_.stop()) return {};
    if (!whole_) whole_ = plan_.family(members.front()).whole();
    for (const std::size_t member : members) {
      if (!refitted_.contains(member) && !refit(member)) return {};
      weights.push_back(refitted_[member]);
    }
    return model_on(*whole_, members.front(), std::move(weights),
                    calibrates(first_encoding()) ? holdouts_of(members) : std::vector<Holdout>());
  }

  /// Each fold's model has its own encoding and misses some rows, so the one to use trains on all.
  bool refit(std::size_t member) {
    const Trainee trainee{plan_.hypers[member]};
    GroupTrainer trainer(make_job(whole_->problem, {&trainee, 1}, options_.train.runtime), 0, options_.train.explain);
    trainer.end_after(ledger_.members()[member].best_epoch);
    if (!run(trainer, nullptr, 0)) return false;
    if (const auto cause = trainer.failure(0)) {
      fail<DivergedError>("member {} diverged when trained on every row: {}; try a lower {}", member, *cause,
                          "lr"_option);
    }
    refitted_[member] = trainer.weights(0);
    return true;
  }

  [[nodiscard]] Runtime scoring_runtime_for(const Model& model) const {
    return backend_ == nullptr ? runtime_
                               : scoring_runtime(model.parts(), runtime_, *backend_, result_.engine.precision);
  }

  std::optional<Metrics> score_test(const Model& model) {
    const std::optional<EncodedRows> test = encode_test(model.parts().encoding, options_.train);
    if (!test) return {};
    Scored scored = score_model(model.parts(), *test, scoring_runtime_for(model),
                                ranks_rows(model.parts().encoding, ledger_.metric()));
    result_.test_basis = std::move(scored.basis);
    return std::move(scored.metrics);
  }

  Stopwatch clock_;
  RunMonitor monitor_;
  GivenRows given_;
  SweepOptions options_;
  SweepPlan plan_;
  Ledger ledger_;
  std::optional<SweepFolder> folder_;
  SweepResult result_;
  const Backend* backend_ = nullptr;
  Runtime runtime_ = options_.train.runtime;  ///< With the GPU that trained last.
  double later_setup_seconds_ = 0;            ///< Starting the device and each wave's engine.

  // This rank's members: all, those that an earlier run finished, and those finished by now.
  std::size_t share_ = 0;
  std::size_t resumed_ = 0;
  std::size_t done_ = 0;

  std::optional<Fold> whole_;
  std::map<std::size_t, Weights> refitted_;
};

}  // namespace

SweepResult sweep(const Dataset& data, const SweepOptions& options) {
  GivenRows given{data.rows()};
  const std::optional<Dataset> kept =
      encoding_version_of(options) == 1 ? std::nullopt : without_idle_rows(data, options.train.notify, given.places);
  return Sweep(kept ? *kept : data, std::move(given), options).finish();
}

}  // namespace snapfit
