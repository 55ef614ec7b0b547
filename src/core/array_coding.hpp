// The part of an encoding that plain arrays need, as tables that the host and a GPU both read. It gives the same bytes
// as the formulas beside `Feature` and `Target`.
#pragma once

#include "core/pixels.hpp"
#include "core/scaling.hpp"

namespace snapfit {

SNAPFIT_SHARED bool is_finite(double value) { return ::fabs(value) <= 1.7976931348623157e308; }
SNAPFIT_SHARED double bounded(double value) { return lesser(greater(value, -kLargestInput), kLargestInput); }

/// What a `StoredForm` keeps of a number that is no gap.
SNAPFIT_SHARED float stored_distance(double x, double center) {
  constexpr double kLargestStored = 1e37;
  return static_cast<float>(lesser(greater(x - center, -kLargestStored), kLargestStored));
}

/// The caller's numbers.
struct RawArray {
  const void* data = nullptr;
  ScalarType type = ScalarType::f32;

  /// Calls `use` with a pointer of their type.
  template <class Use>
  SNAPFIT_SHARED auto with(Use use) const {
    switch (type) {
      case ScalarType::u8: return use(static_cast<const u8*>(data));
      case ScalarType::i32: return use(static_cast<const int*>(data));
      case ScalarType::i64: return use(static_cast<const i64*>(data));
      case ScalarType::f64: return use(static_cast<const double*>(data));
      case ScalarType::f32: break;
    }
    return use(static_cast<const float*>(data));
  }

  SNAPFIT_SHARED double operator[](i64 index) const {
    return with([index](const auto* values) { return static_cast<double>(values[index]); });
  }
};

struct RawRows {
  RawArray features;
  RawArray targets;  ///< Null if the rows are only run forward.
  RawArray weights;
  u32 rows = 0;
};

/// Why a row cannot be used. All zero if it can.
struct alignas(8) RowFault {
  enum Kind : u32 { none, feature, target, label, weight, gradient };
  Kind kind;
  u32 row;
};

/// One value of an encoded row: an input of the network, or a `distance` that the engine expands into some.
struct InputRule {
  enum Kind { number, bin, gap_mark, distance };
  Kind kind = number;
  int column = 0;
  bool takes_gaps = false;
  double fill = 0;
  double center = 0;  ///< Or a bin's lower edge.
  double scale = 1;   ///< Or its upper edge.
  double soft_clip = 0;
  double gain = 1;

  [[nodiscard]] SNAPFIT_SHARED bool accepts(double x) const { return is_finite(x) || (takes_gaps && !(::fabs(x) > 0)); }

  SNAPFIT_SHARED float operator()(double x) const {
    const bool gap = !is_finite(x);
    if (kind == gap_mark) return gap ? 1.F : 0.F;
    if (kind == distance) return gap ? static_cast<float>(x) : stored_distance(x, center);
    if (gap) x = fill;
    if (kind == bin) {
      const double share = (x / 2 - center / 2) / (scale / 2 - center / 2);
      return static_cast<float>(gain * (share > 0 ? lesser(2 * share - 1, 1.) : -1));
    }
    double z = bounded((x - center) / scale);
    if (soft_clip > 0) z /= ::sqrt(1 + z * z / (soft_clip * soft_clip));
    return static_cast<float>(gain * z);
  }
};

struct TargetRule {
  double center = 0;
  double scale = 1;
};

/// What an engine takes as a target, for the gradient of the caller's whole loss at one output's value. An engine
/// divides by the batch's rows.
SNAPFIT_SHARED float code_gradient(const OutputScaling& scaling, float output, double gradient, u32 rows) {
  return static_cast<float>(gradient * scaling.slope_at(output) * rows);
}

struct ClassRule {
  double label = 0;
  double total = 1;  ///< What divides its rows' weights.
};

struct ArrayCoding {
  Task task = Task::regression;
  Loss loss = Loss::mse;
  int columns = 0;  ///< The caller's features in a row.
  int inputs = 0;   ///< The values in an encoded row.
  int targets = 0;
  int classes = 0;
  int outputs = 0;
  const InputRule* input_rules = nullptr;  ///< Null for pixels, which have one of the next two factors.
  float byte_factor = 1;
  float pixel_factor = 1;
  const TargetRule* target_rules = nullptr;
  const ClassRule* class_rules = nullptr;
  const OutputScaling* scalings = nullptr;  ///< They leave logits as they are.
  double mean_weight = 1;

  /// Each of these three returns false for a value that cannot be used.
  SNAPFIT_SHARED bool code_input(const RawRows& raw, i64 row, int input, float& coded) const {
    if (input_rules == nullptr) {
      const float factor = raw.features.type == ScalarType::u8 ? byte_factor : pixel_factor;
      coded = static_cast<float>(raw.features[row * columns + input]) * factor;
      return is_finite(coded);
    }
    const InputRule& rule = input_rules[input];
    const double x = raw.features[row * columns + rule.column];
    coded = rule(x);
    return rule.accepts(x);
  }

  SNAPFIT_SHARED bool code_target(const RawRows& raw, i64 row, int target, float& coded) const {
    const double y = raw.targets[row * targets + target];
    if (task == Task::classification) {
      coded = static_cast<float>(class_of(y));
      return coded >= 0;
    }
    coded = static_cast<float>(bounded((y - target_rules[target].center) / target_rules[target].scale));
    return task == Task::multilabel ? y == 0 || y == 1 : is_finite(y);
  }

  SNAPFIT_SHARED bool code_weight(const RawRows& raw, i64 row, float& coded) const {
    // Without weights of their own, rows count 1 each, unless their classes are balanced.
    const double given = raw.weights.data != nullptr ? static_cast<float>(raw.weights[row]) : 1;
    const double total = task == Task::classification ? class_rules[greater(class_of(raw.targets[row]), 0)].total : 1;
    coded = raw.weights.data != nullptr || total != 1 ? static_cast<float>(given / total / mean_weight) : 1.F;
    return given >= 0 && is_finite(coded);
  }

  [[nodiscard]] SNAPFIT_SHARED RowFault::Kind target_fault() const {
    return task == Task::regression ? RowFault::target : RowFault::label;
  }

  /// -1 if there is none. Classes are mostly 0, 1, 2 and so on.
  [[nodiscard]] SNAPFIT_SHARED int class_of(double label) const {
    if (label >= 0 && label < classes && class_rules[static_cast<int>(label)].label == label)
      return static_cast<int>(label);
    for (int i = 0; i < classes; ++i) {
      if (class_rules[i].label == label) return i;
    }
    return -1;
  }
};

}  // namespace snapfit
