#include "snapfit/packed_vector.hpp"

#include <cmath>

#include "data/pages.hpp"

namespace snapfit {
namespace {

/// Capacity that is never written takes no memory, so growing fourfold costs nothing and copies less.
template <class T>
void make_room(std::vector<T>& values, std::size_t more) {
  constexpr std::size_t kLargeBytes = 256 << 20;
  if (values.size() + more <= values.capacity()) return;
  std::vector<T> larger;
  larger.reserve(values.size() * (values.size() * sizeof(T) < kLargeBytes ? 4 : 2) + more);
  prefer_huge_pages(larger.data(), larger.capacity() * sizeof(T));
  larger.assign(values.begin(), values.end());
  values.swap(larger);
}

}  // namespace

template <class T>
inline int PackedVector<T>::pack(T value) {
  constexpr double kMostHundredths = kHundredthZero - kFirstHundredth - 1;
  const double number = value;
  if (number > kNan - kWholeZero && number < kFirstHundredth - kWholeZero) {
    const int whole = static_cast<int>(number);
    if (whole == number) return whole == 0 && std::signbit(number) ? -1 : kWholeZero + whole;
    if (std::abs(number) * 100 > kMostHundredths) return -1;
    const int code = static_cast<int>(number * 100 + (kHundredthZero + 0.5));
    return unpack(code) == value ? code : -1;
  }
  return std::isnan(number) ? kNan : -1;
}

template <class T>
void PackedVector<T>::append(std::span<const T> values) {
  if (packed_.empty() && !plain_.empty()) {
    make_room(plain_, values.size());
    plain_.insert(plain_.end(), values.begin(), values.end());
    return;
  }
  make_room(packed_, values.size());
  std::size_t index = packed_.size();
  packed_.resize(index + values.size());
  for (const T value : values) {
    if (index % kPage == 0) page_starts_.push_back(plain_.size());
    int code = pack(value);
    if (code < 0) {
      code = static_cast<int>(plain_.size() - page_starts_.back());
      make_room(plain_, 1);
      plain_.push_back(value);
    }
    packed_[index++] = static_cast<std::uint16_t>(code);
  }
  if (size() >= kPage && bytes() > size() * sizeof(T)) *this = to_vector();
}

template <class T>
std::vector<T> PackedVector<T>::to_vector() const {
  return packed_.empty() ? plain_ : std::vector<T>(begin(), end());
}

template class PackedVector<double>;
template class PackedVector<std::int32_t>;

}  // namespace snapfit
