// Which of an encoded row's inputs come from which feature.
#pragma once

#include <vector>

#include "data/encoding/encoding.hpp"

namespace snapfit {

class InputPlaces {
 public:
  /// `encoding` must outlive this object.
  explicit InputPlaces(const Encoding& encoding);

  /// The first of the inputs that it gives in its place.
  [[nodiscard]] std::size_t first(std::size_t feature) const { return places_[feature].first; }
  /// For a feature that has one.
  [[nodiscard]] std::size_t code(std::size_t feature) const { return places_[feature].code; }

  /// Calls `visit(input, value)` for each input that depends on `feature`, with the value that row `own` has there once
  /// it takes that feature from row `other`.
  template <class Visit>
  void for_each_change(std::size_t feature, const float* own, const float* other, Visit visit) const {
    const Place& place = places_[feature];
    for (std::size_t input = place.first; input < place.end; ++input) visit(input, other[input]);
    if (encoding_.features[feature].has_code()) visit(place.code, other[place.code]);
    for (const std::size_t index : place.statistics) {
      const CategoryStatistic& statistic = encoding_.statistics[index];
      const auto code_of = [&](std::size_t i) { return category_code(i, i == feature ? other : own); };
      std::size_t input = first_statistic_ + index * CategoryStatistic::kWidth;
      for (const float value : statistic.inputs_at(statistic.key_of(encoding_.features, code_of)))
        visit(input++, value);
    }
  }

 private:
  struct Place {
    std::size_t first = 0;
    std::size_t end = 0;
    std::size_t code = 0;
    std::vector<std::size_t> statistics{};
  };

  [[nodiscard]] int category_code(std::size_t feature, const float* row) const;

  const Encoding& encoding_;
  std::vector<Place> places_;
  std::size_t first_statistic_ = 0;
};

}  // namespace snapfit
