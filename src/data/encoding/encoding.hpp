// How a user's rows become a network's inputs, and how its outputs become predictions. It is plain
// data, saved in every model file and walked by the exporters, so the formulas here never change.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/loss.hpp"
#include "core/scaling.hpp"
#include "data/encoding/time_zone.hpp"
#include "snapfit/dataset.hpp"

namespace snapfit {

/// Version 1 reads times that have a zone in UTC, and knows no ranges. A run that it began is finished by its rules.
inline constexpr int kEncodingVersion = 2;

/// One column of a table or of a flat array. Its inputs follow those of the feature before it.
///
/// A date is days since 1970 on the clock of `zone`. A number among the encoding's missing values is a gap.
/// A number or a date x, after a gap is replaced by `fill`, gives in this order:
///   - gain * z, where z = (x - center) / scale, kept within kLargestInput of 0, and then
///     z / sqrt(1 + (z / soft_clip)^2) if soft_clip > 0;
///   - for each two neighbouring `edges` a and b, bin_gain * clamp(2 (x - a) / (b - a) - 1, -1, 1);
///   - for each of `periods`, sin(2 pi x / period) and cos(2 pi x / period);
///   - if `marks_gaps`, 1 for a gap and otherwise 0.
///
/// A category gives one input for each of `levels`, `gain` for its own and 0 for the rest, and then
/// the same mark for a gap. An unseen category gives zeros.
///
/// An embedded category gives nothing in its place. It gives a code: 1 + its index in `levels`, or 0 for a gap or an
/// unseen category. A number with an `embedding_size` gives a code too: how many of its `edges`, but for the last, lie
/// below it. The codes are a row's last inputs, after those of all features and statistics.
struct Feature {
  std::string name;
  ColumnKind kind = ColumnKind::number;  ///< Never identifier or text.
  bool marks_gaps = false;
  double gain = 1;

  double fill = 0;
  double center = 0;
  double scale = 1;
  double soft_clip = 0;
  std::vector<double> edges;  ///< None, or at least two, rising.
  double bin_gain = 1;
  std::vector<double> periods;
  std::vector<double> range;  ///< The least and the most in training, or nothing.
  Spelling spelling;
  TimeZone zone;
  bool boolean = false;  ///< A number that was yes and no, or true and false. Any other word is a gap.

  std::vector<std::string> levels;
  int embedding_size = 0;  ///< Positive for a feature that gives a code.

  [[nodiscard]] bool has_code() const { return embedding_size > 0; }
  [[nodiscard]] bool embedded() const { return has_code() && kind == ColumnKind::category; }
  /// How many different ones it can give.
  [[nodiscard]] int codes() const;
  /// The inputs that it gives in its place.
  [[nodiscard]] int width() const;
  bool operator==(const Feature&) const = default;
};

/// What the training rows say of each category of a feature, or of each pair of two features' categories. It gives
/// two inputs, after those of all features. With the `sums` and `counts` beside a row's key, or else zeros, they are
///   - m / sqrt(1 + m^2 / 9), where m = sum / (count + 2) / mean_scale;
///   - (log(1 + count) - count_center) / count_scale.
struct CategoryStatistic {
  static constexpr int kWidth = 2;

  /// With one feature, a row's key is its code. With two, it is the first's code times the second's `codes()`, plus
  /// the second's code.
  std::vector<int> features;
  std::vector<std::int64_t> keys;  ///< Rising.
  std::vector<double> sums;        ///< Of the standardised target.
  std::vector<int> counts;
  double mean_scale = 1;
  double count_center = 0;
  double count_scale = 1;

  [[nodiscard]] std::array<float, kWidth> inputs_for(double sum, double count) const;
  [[nodiscard]] std::array<float, kWidth> inputs_at(std::int64_t key) const;
  /// The inputs for an unknown key, and then for each of `keys`.
  [[nodiscard]] std::vector<float> input_table() const;
  /// `code_of(feature)` is of one row.
  template <class CodeOf>
  [[nodiscard]] std::int64_t key_of(const std::vector<Feature>& all, CodeOf code_of) const {
    std::int64_t key = 0;
    for (const int feature : features) key = key * all[feature].codes() + code_of(feature);
    return key;
  }
  bool operator==(const CategoryStatistic&) const = default;
};

/// For a target whose logarithm is learned: the network learns (log(value + shift) - center) / scale.
struct LogScaling {
  double shift = 0;
  double center = 0;
  double scale = 1;

  bool operator==(const LogScaling&) const = default;
};

/// One target column. It is encoded as (value - center) / scale, or as an index into `classes`. The network learns
/// that, unless there is a `log`.
struct Target {
  std::string name;
  double center = 0;
  double scale = 1;
  /// Empty for regression. Each of several class targets has two: its "no" and its "yes".
  std::vector<std::string> classes;
  Spelling spelling;              ///< Only its decimal mark and its type.
  std::optional<LogScaling> log;  ///< With it `center` is 0, so that small values keep their digits.

  bool operator==(const Target&) const = default;
};

enum class Source {
  pixels,  ///< No `features`: all values share one scale, or in a signal those of each channel.
  array,   ///< `features` are matched by position.
  table,   ///< `features` are matched by name.
};

enum class PixelScale {
  bytes,          ///< Whole numbers from 0 to 255, which are divided by 255.
  divided_bytes,  ///< The same, but the user had divided them.
  other,          ///< Used as they are.
};

/// What the training images were like. Later ones are read by this, whatever their type and their neighbours.
/// The two forms of bytes stand in for each other where a row can only be the other form.
struct Pixels {
  PixelScale scale = PixelScale::other;
  double least = 0;  ///< As the network saw it.
  double most = 0;
  bool channels_last = false;
  bool resized = false;

  bool operator==(const Pixels&) const = default;
};

/// One channel of a signal. Its x becomes (x - center) / scale.
struct Channel {
  double center = 0;
  double scale = 1;

  bool operator==(const Channel&) const = default;
};

struct Encoding {
  int version = kEncodingVersion;
  Source source = Source::table;
  Shape pixel_shape;
  /// Absent in format version 1. There, bytes are divided by 255, and so are other whole numbers up to 255 unless
  /// training had `large_pixels`: values that were not bytes and went beyond ±1.
  std::optional<Pixels> pixels;
  bool large_pixels = false;
  std::vector<Feature> features;
  Overrides overrides;

  Task task = Task::regression;
  Loss loss = Loss::mse;
  std::vector<float> quantiles;
  std::optional<float> loss_argument;  ///< Set just if the loss takes one.
  /// Classification with several targets means one-hot columns: each target stands for a class.
  std::vector<Target> targets;
  bool soft_labels = false;  ///< Those columns hold probabilities, and have no `classes`.
  int outputs = 1;           ///< The network's. Two classes may share one, which then stands for the second.
  /// The feature x that multiplies each prediction by exp(x - center). Its gain is 0, so the network never sees it.
  std::optional<int> offset;
  /// If the quantiles are calibrated, what is added to each of the network's outputs.
  std::vector<double> quantile_shifts;
  /// Only for signals, whose `pixel_shape` is channels x length and whose `pixels` are used as they are.
  std::vector<Channel> channels;
  std::vector<CategoryStatistic> statistics;
  Tta tta = Tta::none;  ///< Only for images.

  bool operator==(const Encoding&) const = default;
};

inline bool encodes_images(const Encoding& encoding) {
  return encoding.pixel_shape.size() > 1 && encoding.channels.empty();
}

/// The shape of an encoded row.
Shape input_shape(const Encoding& encoding);

/// `network`, after an `embed` layer if some features give codes and it has none.
Network with_embeddings(const Network& network, const Encoding& encoding);

/// What `Encoding::loss_argument` is to be: `given`, or the loss's usual one. Throws InputError if it does not suit.
std::optional<float> argument_for(Loss loss, std::optional<float> given = {});

Objective objective_of(const Encoding& encoding);

/// The classes, the labels of a multi-label task, or nothing for regression.
std::vector<std::string> class_names(const Encoding& encoding);

/// What each value of `decode_outputs` is: the class names, or the targets' names. Quantiles run
/// target by target ("price_q0.1"); Gaussian means come before their deviations ("price_deviation").
std::vector<std::string> prediction_names(const Encoding& encoding);

/// Turns one row's outputs into probabilities, or into values in the targets' own units.
/// `values` has a place for each of `prediction_names`. The row's offset is left to the caller.
void decode_outputs(const Encoding& encoding, std::span<const float> outputs, std::span<double> values);

std::string encoding_to_json(const Encoding& encoding);

/// Throws InputError unless `text` is a whole, consistent encoding within the limits.
Encoding encoding_from_json(std::string_view text);

}  // namespace snapfit
