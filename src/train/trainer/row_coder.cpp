#include "train/trainer/row_coder.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/output_scaling.hpp"
#include "data/encoding/stored_form.hpp"
#include "data/encoding/transforms.hpp"
#include "data/idle_rows.hpp"
#include "data/labels.hpp"
#include "engine/cpu/backend.hpp"

namespace snapfit {
namespace {

template <class T>
std::shared_ptr<const T> borrowed(const T* values) {
  return {std::shared_ptr<void>(), values};
}

[[noreturn]] void fail_for(RowFault::Kind kind, std::size_t row) {
  fail("{}", describe(RowFault{kind, static_cast<u32>(row)}));
}

/// In an array, NaN is far more often a fault than a gap, so it is one only where the first rows had some.
void refuse_new_gaps(const Encoding& encoding, const Dataset& data) {
  const std::vector<Feature>& features = encoding.features;
  if (features.empty() || data.array.width() != features.size()) return;
  visit_values(data.array, [&](auto values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!std::isnan(static_cast<double>(values[i])) || features[i % features.size()].marks_gaps) continue;
      fail("row {} has NaN in {}, which had no gaps in the first rows", row_number(data, i / features.size()),
           in_quotes(features[i % features.size()].name));
    }
  });
}

Array array_of(RawArray values, std::size_t count, const Shape& shape) {
  return values.with([&]<class T>(const T* first) {
    if constexpr (std::is_integral_v<T> && sizeof(T) > 1) {
      return Array::own(std::vector<double>(first, first + count), shape);
    } else {
      return Array::view(std::span(first, count), shape);
    }
  });
}

}  // namespace

std::string describe(RowFault fault) {
  const char* what = "a feature that is NaN or infinite";
  if (fault.kind == RowFault::target) what = "a target that is NaN or infinite";
  if (fault.kind == RowFault::label) what = "a label that is none of the model's classes";
  if (fault.kind == RowFault::weight) what = "a weight that is negative, NaN or infinite";
  if (fault.kind == RowFault::gradient) what = "a gradient that is NaN or infinite";
  return formatted("row {} has {}", fault.row + 1, what);
}

RowCoder::RowCoder(const Encoding& encoding, const RowWeighting& weighting, const Job& job)
    : encoding_(encoding),
      weighting_(weighting),
      threads_(job.runtime.threads),
      width_(job.data.width),
      expansion_(job.data.expansion),
      kernels_(cpu::best_kernels()),
      shape_(encoding.source == Source::pixels ? encoding.pixel_shape
                                               : Shape{static_cast<int>(encoding.features.size())}),
      scalings_(encoding.outputs) {
  for (int i = 0; encoding.task == Task::regression && i < encoding.outputs; ++i)
    scalings_[i] = output_scaling(encoding, i);
  coding_ = {.task = encoding.task,
             .loss = encoding.loss,
             .columns = static_cast<int>(Array{.shape = shape_}.width()),
             .inputs = expansion_ ? expansion_->stored : static_cast<int>(width_),
             .targets = objective_of(encoding).targets,
             .outputs = encoding.outputs,
             .scalings = scalings_.data(),
             .mean_weight = weighting.mean};
  refusal_ = list_inputs();
  if (!refusal_) refusal_ = list_targets();
}

Refusal RowCoder::list_features() {
  if (encoding_.offset) return "an offset";
  if (!encoding_.overrides.missing.empty()) return "values that stand for gaps";
  const StoredForm form(encoding_, nullptr, nullptr);
  for (int column = 0; column < coding_.columns; ++column) {
    const Feature& feature = encoding_.features[column];
    if (feature.kind != ColumnKind::number || !feature.periods.empty()) return "categories, dates or periods";
    const auto add = [&](InputRule::Kind kind, double center, double scale, double gain) {
      inputs_.push_back({kind, column, feature.marks_gaps, feature.fill, center, scale, feature.soft_clip, gain});
    };
    if (expansion_ && form.is_short(column)) {
      add(InputRule::distance, feature.center, 1, 1);
      continue;
    }
    add(InputRule::number, feature.center, feature.scale, feature.gain);
    for (std::size_t i = 1; i < feature.edges.size(); ++i)
      add(InputRule::bin, feature.edges[i - 1], feature.edges[i], feature.bin_gain);
    if (feature.marks_gaps) add(InputRule::gap_mark, 0, 1, 1);
  }
  if (std::ssize(inputs_) != coding_.inputs) return "an embedded number that floats cannot resolve";
  return {};
}

Refusal RowCoder::list_inputs() {
  if (!encoding_.channels.empty()) {
    for (int column = 0; column < coding_.columns; ++column) {
      const Channel& channel = encoding_.channels[column / shape_.back()];
      inputs_.push_back({.column = column, .center = channel.center, .scale = channel.scale});
    }
  } else if (encoding_.source == Source::pixels) {
    const std::optional<Pixels>& pixels = encoding_.pixels;
    if (!pixels || pixels->scale != PixelScale::other) coding_.byte_factor = kPixelScale;
    if (pixels && pixels->scale == PixelScale::bytes) coding_.pixel_factor = kPixelScale;
    return {};
  } else if (Refusal reason = list_features()) {
    return reason;
  }
  coding_.input_rules = inputs_.data();
  const auto is_plain = [](const InputRule& rule) {
    return rule.kind == InputRule::distance ||
           (rule.kind == InputRule::number && rule.soft_clip == 0 && rule.gain == 1);
  };
  if (kernels_ == nullptr || !std::ranges::all_of(inputs_, is_plain)) return {};
  constexpr std::size_t kLongEnough = 256;
  while (centers_.size() < kLongEnough) {
    for (const InputRule& rule : inputs_) {
      centers_.push_back(rule.center);
      scales_.push_back(rule.scale);
    }
  }
  return {};
}

Refusal RowCoder::list_targets() {
  if (encoding_.targets.front().log) return "a transformed target";
  if (encoding_.task != Task::classification) {
    for (const Target& target : encoding_.targets) {
      if (!target.classes.empty() && (level_value(target.classes[0]) != 0 || level_value(target.classes[1]) != 1))
        return "labels that are not 0 and 1";
      targets_.push_back({target.center, target.scale});
    }
    coding_.target_rules = targets_.data();
    return {};
  }
  if (encoding_.targets.size() > 1) return "a column for each class";
  std::set<double> labels;
  for (const std::string& name : encoding_.targets.front().classes) {
    const std::optional<double> label = level_value(name);
    if (!label || !labels.insert(*label).second) return "classes that are not distinct numbers";
    classes_.push_back({*label, weighting_.class_totals.empty() ? 1 : weighting_.class_totals[classes_.size()]});
  }
  coding_.classes = static_cast<int>(classes_.size());
  coding_.class_rules = classes_.data();
  return {};
}

std::optional<RawRows> RowCoder::as_arrays(const Dataset& data, Wanted wanted) {
  const Array& array = data.array;
  if (refusal_ || coding_.input_rules == nullptr || array.shape != shape_ || array.rows == 0 ||
      array.rows > limits::kArrayRows || !data.overrides.missing.empty())
    return {};
  const TensorView features = visit_values(array, [](auto values) { return TensorView(values); });
  RawRows raw{.features = {features.data, features.type}, .rows = static_cast<u32>(array.rows)};
  if (wanted == Wanted::features) return raw;
  const std::size_t count = encoding_.targets.size();
  if (data.targets.size() != count || (!data.weights.empty() && data.weights.size() != array.rows)) return {};
  gathered_targets_.resize(array.rows * count);
  for (std::size_t i = 0; i < count; ++i) {
    const Column& column = data.targets[i];
    if (column.name != encoding_.targets[i].name || column.size() != array.rows || column.as_written) return {};
    const bool is_category = column.kind == ColumnKind::category;
    if (is_category ? classes_.empty() : column.kind != ColumnKind::number) return {};
    std::vector<double> labels;
    for (const int place : is_category ? match_levels(column.levels, encoding_.targets[i].classes) : std::vector<int>())
      labels.push_back(place < 0 ? NAN : classes_[place].label);
    for (std::size_t row = 0; row < array.rows; ++row) {
      if (is_category && static_cast<std::size_t>(column.codes[row]) >= labels.size()) return {};
      gathered_targets_[row * count + i] = is_category ? labels[column.codes[row]] : column.numbers[row];
    }
  }
  raw.targets = {gathered_targets_.data(), ScalarType::f64};
  if (!data.weights.empty()) raw.weights = {data.weights.data()};
  return raw;
}

Samples RowCoder::encode(const Dataset& data, Wanted wanted, const Notify& notify) {
  try {
    if (const std::optional<RawRows> raw = as_arrays(data, wanted)) return encode(*raw, notify);
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the slower way finds it again, and names the column
  }
  return encode_any(data, wanted, notify);
}

Samples RowCoder::encode_any(const Dataset& data, Wanted wanted, const Notify& notify) const {
  if (data.rows() == 0) fail("a step needs at least one row");
  if (wanted == Wanted::all) check_labelled(data, "training");
  refuse_new_gaps(encoding_, data);
  EncodeOptions options{.threads = threads_, .notify = notify, .store_short = expansion_ != nullptr};
  if (wanted == Wanted::features) return snapfit::encode_features(encoding_, data, options);
  const std::size_t known = encoding_.targets.size();
  if (data.targets.size() != known && !(encoding_.soft_labels && data.targets.size() == 1))
    fail("the model has {}, but these rows have {}", counted(known, "target"), data.targets.size());
  // Notices wait for the rows to prove sound, since one of them is of classes that are then refused.
  std::vector<Message> notices;
  if (notify) options.notify = [&](const Message& notice) { notices.push_back(notice); };
  options.fitted_rows.emplace();  // They may be the very rows that a warm start's statistics were fitted on.
  EncodedRows rows = snapfit::encode(encoding_, data, options);
  if (rows.weights || !weighting_.class_totals.empty()) weigh(data, rows);
  add_learned_targets(encoding_, data, rows);
  for (const Message& notice : notices) notify(notice);
  return rows.for_engine();
}

/// `encode` gave the rows a mean weight of 1, and none to those with a missing target or an unknown class.
void RowCoder::weigh(const Dataset& data, EncodedRows& rows) const {
  const bool has_classes = encoding_.task == Task::classification;
  const std::vector<bool> lacks = rows_with_missing_target(data, MissingValues(encoding_.overrides.missing));
  const std::vector<int> classes = has_classes ? class_indices(encoding_, data) : std::vector<int>();
  std::vector<float> weights(rows.rows);
  for (std::size_t row = 0; row < rows.rows; ++row) {
    if (has_weight_zero(data, row) || (!lacks.empty() && lacks[row])) continue;
    if (has_classes && classes[row] < 0) fail_for(RowFault::label, row_number(data, row) - 1);
    if (rows.weight(row) == 0) continue;
    const double total = weighting_.class_totals.empty() ? 1 : weighting_.class_totals[classes[row]];
    const double given = data.weights.empty() ? 1 : data.weights[row];
    weights[row] = !data.weights.empty() || total != 1 ? static_cast<float>(given / total / weighting_.mean) : 1;
  }
  rows.weights = share(std::move(weights));
}

RawRows RowCoder::measure(const ArrayBatch& batch, Wanted wanted) const {
  const std::size_t rows = batch.features.size / coding_.columns;
  if (batch.features.size % coding_.columns != 0)
    fail("{} features do not make whole rows of {}", batch.features.size, shape_text(shape_));
  if (rows == 0 || rows > limits::kArrayRows) fail("a batch has from 1 to {} rows, not {}", limits::kArrayRows, rows);
  const auto raw = [](const TensorView& view) {
    if (view.size > 0 && view.data == nullptr) fail("an array of {} has no address", counted(view.size, "value"));
    return RawArray{view.size > 0 ? view.data : nullptr, view.type};
  };
  if (wanted == Wanted::features) return {.features = raw(batch.features), .rows = static_cast<u32>(rows)};
  const std::size_t targets = rows * encoding_.targets.size();
  if (batch.targets.size != targets)
    fail("{} of features need {}, not {}", counted(rows, "row"), counted(targets, "target value"), batch.targets.size);
  if (batch.weights.size != 0 && batch.weights.size != rows)
    fail("there are {} for {}", counted(batch.weights.size, "weight"), counted(rows, "row"));
  return {raw(batch.features), raw(batch.targets), raw(batch.weights), static_cast<u32>(rows)};
}

Dataset RowCoder::as_dataset(const RawRows& raw) const {
  Dataset data(array_of(raw.features, std::size_t{raw.rows} * coding_.columns, shape_));
  const std::size_t targets = encoding_.targets.size();
  if (raw.targets.data != nullptr)
    data.targets = columns_of(array_of(raw.targets, raw.rows * targets, {static_cast<int>(targets)}));
  for (std::size_t i = 0; i < data.targets.size(); ++i) data.targets[i].name = encoding_.targets[i].name;
  for (u32 row = 0; raw.weights.data != nullptr && row < raw.rows; ++row)
    data.weights.push_back(static_cast<float>(raw.weights[row]));
  return data;
}

bool RowCoder::standardize(const RawRows& raw) {
  const auto with = [&](auto kernel, const auto* values) {
    const i64 count = i64{raw.rows} * coding_.columns;
    const i64 run = std::ssize(centers_);
    for (i64 first = 0; first < count; first += run) {
      if (!kernel(lesser(run, count - first), values + first, centers_.data(), scales_.data(), &coded_[first]))
        return false;
    }
    return true;
  };
  const auto [data, type] = raw.features;
  if (type == ScalarType::f32) return with(kernels_->standardize_floats, static_cast<const float*>(data));
  return type == ScalarType::f64 && with(kernels_->standardize_doubles, static_cast<const double*>(data));
}

void RowCoder::encode_features(const RawRows& raw, Samples& samples) {
  const std::size_t count = samples.rows * coding_.inputs;
  const bool are_pixels = coding_.input_rules == nullptr;
  const ScalarType type = raw.features.type;
  if (are_pixels && type == ScalarType::u8 && coding_.byte_factor != 1) {
    samples.type = ElementType::u8;
    samples.features = borrowed(raw.features.data);
    return;
  }
  const auto* floats = static_cast<const float*>(raw.features.data);
  if (are_pixels && type == ScalarType::f32 && coding_.pixel_factor == 1 && kernels_ != nullptr &&
      kernels_->are_finite(static_cast<i64>(count), floats)) {
    samples.features = borrowed(floats);
    return;
  }
  samples.features = borrowed(coded_.data());
  if (!centers_.empty() && standardize(raw)) return;
  float* coded = coded_.data();
  for (u32 row = 0; row < raw.rows; ++row) {
    for (int i = 0; i < coding_.inputs; ++i) {
      if (!coding_.code_input(raw, row, i, *coded++)) fail_for(RowFault::feature, row);
    }
  }
}

Samples RowCoder::encode(const RawRows& raw, const Notify& notify) {
  const bool has_targets = raw.targets.data != nullptr;
  if (refusal_) return encode_any(as_dataset(raw), has_targets ? Wanted::all : Wanted::features, notify);
  Samples samples{.rows = raw.rows, .width = width_, .expansion = expansion_};
  const std::size_t count = samples.rows * (coding_.inputs + coding_.targets + 1);
  if (coded_.size() < count) coded_.resize(count);
  encode_features(raw, samples);
  if (!has_targets) return samples;
  float* coded = coded_.data() + samples.rows * coding_.inputs;
  samples.targets = borrowed(coded);
  for (u32 row = 0; row < raw.rows; ++row) {
    for (int i = 0; i < coding_.targets; ++i) {
      if (!coding_.code_target(raw, row, i, *coded++)) fail_for(coding_.target_fault(), row);
    }
  }
  if (raw.weights.data == nullptr && weighting_.class_totals.empty()) return samples;
  samples.weights = borrowed(coded);
  for (u32 row = 0; row < raw.rows; ++row) {
    if (!coding_.code_weight(raw, row, *coded++)) fail_for(RowFault::weight, row);
  }
  return samples;
}

}  // namespace snapfit
