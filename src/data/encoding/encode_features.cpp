#include <algorithm>
#include <cmath>
#include <mutex>
#include <numbers>

#include "core/format.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "data/encoding/category_statistics.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/encode.hpp"
#include "data/encoding/feature_columns.hpp"
#include "data/encoding/fit_parts.hpp"
#include "data/encoding/pixels.hpp"
#include "data/encoding/ranges.hpp"
#include "data/encoding/signals.hpp"
#include "data/encoding/stored_form.hpp"
#include "data/encoding/transforms.hpp"
#include "data/idle_rows.hpp"

namespace snapfit {
namespace {

/// New rows from the same source often pass the ends of a range by a little.
constexpr double kRangeMargin = 0.03;

/// What rows held that training did not.
struct Surprises {
  std::vector<std::size_t> unseen;  ///< For each feature, the rows with an unknown category. Or empty.
  std::size_t gaps = 0;             ///< In features that mark none.
  Outsiders outsiders;
};

/// Writes one row's inputs, feature by feature, by the formulas beside `Feature`. With a `form` it writes what that
/// stores.
class RowWriter {
 public:
  RowWriter(const Encoding& encoding, const StoredForm* form, const Dataset& data, float* out)
      : encoding_(encoding), form_(form), data_(data), out_(out), codes_(encoding.features.size()) {
    for (std::size_t i = 0; i < codes_.size(); ++i) {
      if (encoding.features[i].has_code() && !is_short(i)) coded_.push_back(i);
    }
  }

  void watch(const Bounds& bounds, std::size_t feature, double x, std::size_t row) {
    if (bounds.exclude(x)) [[unlikely]]
      outsiders_.add(feature, row, x);
  }

  void number(std::size_t index, double x, std::size_t row) {
    const Feature& feature = encoding_.features[index];
    const bool gap = !std::isfinite(x);
    if (gap) [[unlikely]] {
      if (std::isinf(x) && !has_weight_zero(data_, row))
        fail("row {} has an infinite value in {}", row_number(data_, row), in_quotes(feature.name));
      surprising_gaps_ += feature.marks_gaps || feature.gain == 0 ? 0 : 1;
    }
    if (is_short(index)) return put(form_->number(index, x));
    if (gap) x = feature.fill;
    double z = std::clamp((x - feature.center) / feature.scale, -kLargestInput, kLargestInput);
    if (feature.soft_clip > 0) z /= std::sqrt(1 + z * z / (feature.soft_clip * feature.soft_clip));
    put(feature.gain * z);
    if (!feature.edges.empty()) bins(feature, x);
    for (const double period : feature.periods) {
      const double angle = 2 * std::numbers::pi * (std::fmod(x, period) / period);
      put(std::sin(angle));
      put(std::cos(angle));
    }
    if (feature.marks_gaps) put(gap ? 1 : 0);
    if (!feature.has_code()) return;
    const std::vector<double>& edges = feature.edges;
    codes_[index] = static_cast<int>(std::lower_bound(edges.begin(), edges.end() - 1, x) - edges.begin());
  }

  /// `code` is the column's own, or -1 for a gap. `level` is -1 for a gap or an unseen category.
  void category(std::size_t index, int code, int level) {
    const Feature& feature = encoding_.features[index];
    codes_[index] = level + 1;
    if (feature.embedded()) return;
    const bool gap = code < 0;
    surprising_gaps_ += gap && !feature.marks_gaps && feature.gain != 0 ? 1 : 0;
    if (is_short(index)) return put(form_->category(index, code, level));
    std::fill_n(out_, feature.levels.size(), 0.F);
    if (level >= 0) out_[level] = static_cast<float>(feature.gain);
    out_ += feature.levels.size();
    if (feature.marks_gaps) put(gap ? 1 : 0);
  }

  void finish_row() {
    if (form_ == nullptr) statistics();
    for (const std::size_t feature : coded_) put(codes_[feature]);
    if (form_ != nullptr) statistics();
  }

  void add_to(Surprises& surprises) const {
    surprises.gaps += surprising_gaps_;
    surprises.outsiders.merge(outsiders_);
  }

 private:
  [[nodiscard]] bool is_short(std::size_t feature) const { return form_ != nullptr && form_->is_short(feature); }

  void put(double value) { *out_++ = static_cast<float>(value); }

  void statistics() {
    for (const CategoryStatistic& statistic : encoding_.statistics) {
      const std::int64_t key = statistic.key_of(encoding_.features, [&](int feature) { return codes_[feature]; });
      out_ = std::ranges::copy(statistic.inputs_at(key), out_).out;
    }
  }

  void bins(const Feature& feature, double x) {
    const std::vector<double>& edges = feature.edges;
    const auto gain = static_cast<float>(feature.bin_gain);
    const auto bin = std::upper_bound(edges.begin() + 1, edges.end() - 1, x) - edges.begin() - 1;
    out_ = std::fill_n(out_, bin, gain);
    const double share = (x / 2 - edges[bin] / 2) / (edges[bin + 1] / 2 - edges[bin] / 2);
    put(feature.bin_gain * (share > 0 ? std::min(2 * share - 1, 1.) : -1));
    out_ = std::fill_n(out_, std::ssize(edges) - 2 - bin, -gain);
  }

  const Encoding& encoding_;
  const StoredForm* form_;
  const Dataset& data_;
  float* out_;
  std::vector<int> codes_;
  std::vector<std::size_t> coded_;  ///< The features whose codes are written.
  std::size_t surprising_gaps_ = 0;
  Outsiders outsiders_;
};

/// Calls `write_row(writer, row)` for every row, in parallel if there are many.
template <class WriteRow>
Samples write_rows(const Encoding& encoding, const Dataset& data, const FeatureColumns* columns,
                   const EncodeOptions& options, Surprises& surprises, WriteRow write_row) {
  const std::size_t rows = data.rows();
  const std::size_t width = input_shape(encoding).front();
  std::optional<StoredForm> form;
  if (options.store_short) form.emplace(encoding, columns, options.like);
  const std::size_t stored = form ? form->expansion().stored : width;
  require_memory(rows * stored * sizeof(float),
                 formatted("encoding {} as {} each", counted(rows, "row"), counted(stored, "input")));
  const std::shared_ptr<float[]> values = std::make_shared_for_overwrite<float[]>(rows * stored);
  const std::size_t block = (1 << 17) / std::max<std::size_t>(width, 1) + 1;
  std::mutex mutex;
  parallel_for((rows + block - 1) / block, options.threads, [&](std::size_t part) {
    RowWriter writer(encoding, form ? &*form : nullptr, data, values.get() + part * block * stored);
    for (std::size_t row = part * block; row < std::min(rows, (part + 1) * block); ++row) {
      write_row(writer, row);
      writer.finish_row();
    }
    const std::scoped_lock lock(mutex);
    writer.add_to(surprises);
  });
  if (!form) return {.rows = rows, .width = width, .features = {values, values.get()}};
  if (options.fitted_rows) {
    float* const statistics = values.get() + stored - CategoryStatistic::kWidth * encoding.statistics.size();
    hide_own_targets(encoding, data, *options.fitted_rows, statistics, stored, options.threads);
  }
  return {.rows = rows,
          .width = width,
          .features = {values, values.get()},
          .expansion = std::make_shared<Expansion>(form->expansion())};
}

/// Calls `use` with a typed pointer to the array's values.
template <class Use>
Samples with_values(const Array& array, Use use) {
  if (array.type == ElementType::u8) return use(static_cast<const u8*>(array.data.get()));
  if (array.type == ElementType::f32) return use(static_cast<const float*>(array.data.get()));
  return use(static_cast<const double*>(array.data.get()));
}

Samples encode_array(const Encoding& encoding, const Dataset& data, const EncodeOptions& options,
                     Surprises& surprises) {
  const Array array = feature_array(encoding, data);
  const std::vector<Feature>& features = encoding.features;
  const std::vector<Bounds> bounds = bounds_of(features, kRangeMargin);
  return with_values(array, [&](const auto* values) {
    return write_rows(encoding, data, nullptr, options, surprises, [&](RowWriter& writer, std::size_t row) {
      const auto* own = values + row * features.size();
      for (std::size_t i = 0; i < features.size(); ++i) {
        writer.watch(bounds[i], i, own[i], row);
        writer.number(i, own[i], row);
      }
    });
  });
}

Samples encode_table(const Encoding& encoding, const Dataset& data, const EncodeOptions& options,
                     Surprises& surprises) {
  const std::vector<Feature>& features = encoding.features;
  const std::vector<Bounds> bounds = bounds_of(features, kRangeMargin);
  const FeatureColumns columns(encoding, data, options.notify);
  std::vector<std::vector<int>> levels(features.size());
  surprises.unseen.resize(features.size());
  for (std::size_t i = 0; i < features.size(); ++i) {
    surprises.unseen[i] = columns.strays(i);
    if (features[i].kind != ColumnKind::category) continue;
    levels[i] = match_levels(columns[i].levels, features[i].levels);
    surprises.unseen[i] +=
        std::ranges::count_if(columns[i].codes, [&](int code) { return code >= 0 && levels[i][code] < 0; });
  }
  return write_rows(encoding, data, &columns, options, surprises, [&](RowWriter& writer, std::size_t row) {
    for (std::size_t i = 0; i < features.size(); ++i) {
      if (features[i].kind == ColumnKind::category) {
        const int code = columns[i].codes[row];
        writer.category(i, code, code < 0 ? -1 : levels[i][code]);
      } else {
        const double x = columns[i].numbers[row];
        writer.watch(bounds[i], i, x, row);
        writer.number(i, x, row);
      }
    }
  });
}

void report_surprises(const Encoding& encoding, const Surprises& surprises, const Notify& notify) {
  if (!notify) return;
  for (std::size_t i = 0; i < surprises.unseen.size(); ++i) {
    if (surprises.unseen[i] == 0) continue;
    const Feature& feature = encoding.features[i];
    notify(formatted("column {} has {} with a category that was unseen{} in training", in_quotes(feature.name),
                     counted(surprises.unseen[i], "row"), feature.embedded() ? " or rare" : ""));
  }
  if (surprises.gaps > 0)
    notify(formatted("filled {} in columns that had none in training", counted(surprises.gaps, "gap")));
  if (const std::size_t rows = surprises.outsiders.rows(); rows > 0) {
    notify(formatted("{} {} outside the range of training, where predictions are less sure: {}", counted(rows, "row"),
                     rows == 1 ? "lies" : "lie", surprises.outsiders.examples(encoding.features)));
  }
}

}  // namespace

EncodedRows encode_features(const Encoding& encoding, const Dataset& data, const EncodeOptions& options) {
  Surprises surprises;
  if (!encoding.channels.empty()) return {encode_signals(encoding, data, options.threads)};
  if (encoding.source == Source::pixels) return {encode_pixels(encoding, data, options.threads, options.notify)};
  const std::shared_ptr<const double> exposures = encoding.offset ? share(exposures_of(encoding, data)) : nullptr;
  const Samples samples = data.array.shape.empty() ? encode_table(encoding, data, options, surprises)
                                                   : encode_array(encoding, data, options, surprises);
  report_surprises(encoding, surprises, options.notify);
  return {samples, exposures};
}

}  // namespace snapfit
