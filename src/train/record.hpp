// Fields kept as a tensor of doubles, which unlike JSON holds every value exactly, NaN included.
#pragma once

#include <vector>

#include "core/format.hpp"

namespace snapfit {

struct RecordWriter {
  std::vector<double> values;

  template <class... Fields>
  void real(Fields... fields) {
    (values.push_back(fields), ...);
  }

  template <class Field>
  void whole(Field field, long /*most*/) {
    values.push_back(static_cast<double>(static_cast<long>(field)));
  }
};

/// Throws InputError if the values run out, or one is out of range.
class RecordReader {
 public:
  explicit RecordReader(std::vector<double> values) : values_(std::move(values)) {}

  [[nodiscard]] bool done() const { return next_ == values_.size(); }

  template <class... Fields>
  void real(Fields&... fields) {
    ((fields = take()), ...);
  }

  template <class Field>
  void whole(Field& field, long most) {
    const double value = take();
    if (!(value >= 0 && value <= static_cast<double>(most))) fail("its records hold {}, which is out of range", value);
    field = static_cast<Field>(static_cast<long>(value));
  }

 private:
  double take() {
    if (done()) fail("its records are cut short");
    return values_[next_++];
  }

  std::vector<double> values_;
  std::size_t next_ = 0;
};

}  // namespace snapfit
