#include "train/sweep/family.hpp"

#include <algorithm>
#include <cstring>

#include "core/format.hpp"
#include "train/baseline.hpp"
#include "train/options/cautions.hpp"
#include "train/tta.hpp"

namespace snapfit {
namespace {

/// Stacking holds two copies for a moment. Data this large keeps a GPU busy one fold at a time.
constexpr std::size_t kMostStackedBytes = std::size_t{256} << 20;

bool same_shape(const Design& a, const Design& b) {
  return a.network == b.network && input_shape(a.encoding) == input_shape(b.encoding) &&
         relative_scales(a.encoding).each == relative_scales(b.encoding).each;
}

bool same_rows(const Samples& a, const Samples& b) { return a.features == b.features && a.expansion == b.expansion; }

/// Folds scale the same stored values each in its own way.
void share_values(const Samples& earlier, Problem& problem) {
  Samples& own = problem.data;
  if (!own.expansion || own.row_bytes() != earlier.row_bytes()) return;
  if (std::memcmp(own.features.get(), earlier.features.get(), own.rows * own.row_bytes()) != 0) return;
  own.features = problem.validation.features = earlier.features;
}

template <class T = float, class Field>
std::shared_ptr<const T> concatenated(const std::vector<Fold>& folds, std::size_t each, Field field) {
  if (folds.front().problem.data.*field == nullptr) return nullptr;
  std::vector<T> all(folds.size() * each);
  for (std::size_t i = 0; i < folds.size(); ++i)
    std::copy_n(static_cast<const T*>((folds[i].problem.data.*field).get()), each, all.data() + i * each);
  return share(std::move(all));
}

RowSubset shifted(const RowSubset& rows, std::size_t by) {
  auto moved = std::make_shared<std::vector<u32>>(*rows);
  for (u32& row : *moved) row += static_cast<u32>(by);
  return moved;
}

/// Each fold scales the rows its own way, and a job has one set of rows. With the folds' copies laid
/// end to end, members of all folds train in the same launches.
void stack(std::vector<Fold>& folds) {
  const Problem& first = folds.front().problem;
  const std::size_t rows = first.data.rows;
  const auto fits = [&](const Fold& fold) { return same_shape(fold.problem.design, first.design); };
  if (first.data.type != ElementType::f32 || same_rows(first.data, folds.back().problem.data) ||
      !std::ranges::all_of(folds, fits)) {
    return;
  }
  for (Fold& fold : folds) static_cast<Samples&>(fold.problem.data) = expanded(fold.problem.data, 0);
  const std::size_t targets = objective_of(first.design.encoding).targets;
  const Samples samples{.rows = folds.size() * rows,
                        .width = first.data.width,
                        .features = concatenated(folds, rows * first.data.width, &Samples::features),
                        .targets = concatenated(folds, rows * targets, &Samples::targets),
                        .weights = concatenated(folds, rows, &Samples::weights)};
  const EncodedRows all{samples, concatenated<double>(folds, rows, &EncodedRows::exposures),
                        concatenated(folds, rows * targets, &EncodedRows::learned_targets),
                        concatenated(folds, rows, &EncodedRows::learned_weights)};
  for (std::size_t i = 0; i < folds.size(); ++i) {
    Fold& fold = folds[i];
    fold.problem.data = fold.problem.validation = all;
    fold.split = {shifted(fold.split.rows, i * rows), shifted(fold.split.validation_rows, i * rows)};
  }
}

}  // namespace

bool can_share_job(const Fold& a, const Fold& b) {
  return same_rows(a.problem.data, b.problem.data) && a.problem.data.targets == b.problem.data.targets &&
         same_shape(a.problem.design, b.problem.design);
}

Family::Family(const std::string& model, const Dataset& data, TrainOptions options, std::optional<int> folds,
               int encoding_version, std::span<const Family> earlier)
    : data_(data), options_(std::move(options)), preset_(model), encoding_version_(encoding_version) {
  if (!model.empty() && std::ranges::count(preset_names(), model) == 0) own_ = Network::parse(model);
  recipe_ = recipe_for(options_);
  const std::vector<Split> splits = choose_splits(folds);
  std::vector<Design> designs;
  designs.reserve(splits.size());
  for (const Split& split : splits) designs.push_back(design_on(split.rows));

  const auto encodes_alike = [](const Fold& fold, const Design& design) {
    return fold.problem.design.encoding == design.encoding;
  };
  for (const Family& other : earlier) {
    if (!std::ranges::equal(other.folds_, designs, encodes_alike)) continue;
    folds_ = other.folds_;
    for (std::size_t i = 0; i < folds_.size(); ++i) folds_[i].problem.design = std::move(designs[i]);
    return;
  }
  encode_folds(std::move(designs), splits);
}

Recipe Family::recipe_for(const TrainOptions& options) const {
  if (!own_.empty()) return plain_recipe(own_);
  Recipe recipe = preset_recipe(preset_, data_, options, encoding_version_);
  if (!recipe.variants.empty()) {
    fail("{} {} tries its own settings, so a sweep cannot vary them: sweep {} balanced", "preset"_option, preset_,
         "preset"_option);
  }
  return recipe;
}

Design Family::design_on(const RowSubset& rows) const {
  EncodingOptions how = encoding_options(recipe_, own_, options_);
  how.version = encoding_version_;
  Encoding encoding = fit_encoding_on(data_, how, rows);
  choose_tta(encoding, options_.tta ? options_.tta : recipe_.defaults.tta);
  return make_design(recipe_.network(encoding), encoding);
}

std::vector<Split> Family::choose_splits(std::optional<int> folds) const {
  if (options_.validation_data != nullptr) return {Split{}};
  const Splitter splitter = make_splitter(data_, data_, encoding_options(recipe_, own_, options_), options_);
  if (folds) return splitter.folds(*folds);
  return {splitter.hold_out(options_.validation_fraction.value_or(kUsualValidation))};
}

void Family::encode_folds(std::vector<Design> designs, const std::vector<Split>& splits) {
  const Encoding first = designs.front().encoding;
  const bool stacks =
      designs.size() * data_.rows() * designs.front().graph.input.size() * sizeof(float) <= kMostStackedBytes;
  const Encoding* like = designs.size() > 1 && !stacks ? &first : nullptr;
  for (std::size_t i = 0; i < designs.size(); ++i) {
    const auto& [rows, held] = splits[i];
    const bool as_first = i > 0 && designs[i].encoding == first;
    Problem problem = as_first ? folds_.front().problem
                               : make_problem(std::move(designs[i]), data_, rows, options_, held != nullptr, like);
    if (like != nullptr && i > 0) share_values(folds_.front().problem.data, problem);
    std::vector<double> baseline = fit_baseline(problem.design.encoding, problem.data, splits[i].rows, data_.weights);
    folds_.push_back({std::move(problem), splits[i], std::move(baseline)});
    check_metric(folds_.back().validation(), options_.metric);
  }
  if (stacks) stack(folds_);
}

Hyper Family::hyper_for(const TrainOptions& alone) {
  const auto [place, is_new] = recipe_by_batch_.try_emplace(alone.batch, recipe_);
  if (is_new && alone.batch != options_.batch) place->second = recipe_for(alone);
  const Trainee trainee{resolve(alone, place->second), folds_.front().split};
  check_options_apply(alone, folds_.front().problem, trainee);
  return trainee.hyper;
}

Fold Family::whole() const {
  Fold all{make_problem(design_on(nullptr), data_, nullptr, options_, false)};
  all.baseline = fit_baseline(all.problem.design.encoding, all.problem.data, nullptr, data_.weights);
  return all;
}

}  // namespace snapfit
