#include "data/encoding/input_places.hpp"

#include <algorithm>

namespace snapfit {

InputPlaces::InputPlaces(const Encoding& encoding) : encoding_(encoding) {
  for (const Feature& feature : encoding.features) {
    places_.push_back({first_statistic_, first_statistic_ + feature.width()});
    first_statistic_ = places_.back().end;
  }
  for (std::size_t i = 0; i < encoding.statistics.size(); ++i) {
    for (const int feature : encoding.statistics[i].features) places_[feature].statistics.push_back(i);
  }
  std::size_t next = first_statistic_ + CategoryStatistic::kWidth * encoding.statistics.size();
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (encoding.features[i].has_code()) places_[i].code = next++;
  }
}

int InputPlaces::category_code(std::size_t feature, const float* row) const {
  const Feature& category = encoding_.features[feature];
  if (category.embedded()) return static_cast<int>(row[code(feature)]);
  const std::span one_hot(row + first(feature), category.levels.size());
  const auto own = std::ranges::find_if(one_hot, [](float input) { return input != 0; });
  return own == one_hot.end() ? 0 : static_cast<int>(own - one_hot.begin()) + 1;
}

}  // namespace snapfit
