// Checking and encoding the rows that a trainer is given.
#pragma once

#include <string>
#include <vector>

#include "core/array_coding.hpp"
#include "engine/cpu/kernels.hpp"
#include "train/trainer/state.hpp"

namespace snapfit {

/// Such as "row 3 has a feature that is NaN or infinite".
std::string describe(RowFault fault);

enum class Wanted { features, all };

class RowCoder {
 public:
  /// `encoding` and `weighting` must outlive it. Rows get the form that `job` takes.
  RowCoder(const Encoding& encoding, const RowWeighting& weighting, const Job& job);
  RowCoder(const RowCoder&) = delete;
  RowCoder& operator=(const RowCoder&) = delete;
  ~RowCoder() = default;

  /// For rows in main memory. The result may borrow them, and lasts until the next call.
  [[nodiscard]] Samples encode(const Dataset& data, Wanted wanted, const Notify& notify);
  [[nodiscard]] Samples encode(const RawRows& raw, const Notify& notify);

  /// Throws InputError unless the sizes make whole rows.
  [[nodiscard]] RawRows measure(const ArrayBatch& batch, Wanted wanted) const;
  /// It may borrow the arrays.
  [[nodiscard]] Dataset as_dataset(const RawRows& raw) const;

  /// Of one row of an array.
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// Only its scalings are of use if there is a `refusal`.
  [[nodiscard]] const ArrayCoding& coding() const { return coding_; }
  /// What the encoding has that an `ArrayCoding` cannot do.
  [[nodiscard]] const Refusal& refusal() const { return refusal_; }

 private:
  Refusal list_inputs();
  Refusal list_features();
  Refusal list_targets();
  /// Nothing unless `data` is a flat array with targets that are plainly the model's.
  std::optional<RawRows> as_arrays(const Dataset& data, Wanted wanted);
  [[nodiscard]] Samples encode_any(const Dataset& data, Wanted wanted, const Notify& notify) const;
  void weigh(const Dataset& data, EncodedRows& rows) const;
  /// False if some value needs more care.
  bool standardize(const RawRows& raw);
  void encode_features(const RawRows& raw, Samples& samples);

  const Encoding& encoding_;
  const RowWeighting& weighting_;
  int threads_;
  std::size_t width_;
  std::shared_ptr<const Expansion> expansion_;
  const cpu::Kernels* kernels_;
  Shape shape_;
  std::vector<InputRule> inputs_;
  std::vector<TargetRule> targets_;
  std::vector<ClassRule> classes_;
  std::vector<OutputScaling> scalings_;
  ArrayCoding coding_;
  Refusal refusal_;
  /// Each feature's, for enough rows to fill many vectors, if all that the encoding does is to centre and scale them.
  std::vector<double> centers_;
  std::vector<double> scales_;
  std::vector<double> gathered_targets_;
  std::vector<float> coded_;
};

}  // namespace snapfit
