// The values of one column of a table.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <limits>
#include <span>
#include <utility>
#include <vector>

namespace snapfit {

/// Doubles or 32-bit integers that can be read and added to, and come back exactly as they went in.
/// One that is short as text, such as 0, 255 or 0.5, is stored in two bytes, so that a table takes
/// about as much memory as its file. A std::vector converts to it, and is then kept as it is.
template <class T>
class PackedVector {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = T;

    Iterator() = default;
    Iterator(const PackedVector* values, std::size_t index) : values_(values), index_(index) {}

    T operator*() const { return (*values_)[index_]; }
    Iterator& operator++() {
      ++index_;
      return *this;
    }
    Iterator operator++(int) { return {values_, index_++}; }
    bool operator==(const Iterator&) const = default;

   private:
    const PackedVector* values_ = nullptr;
    std::size_t index_ = 0;
  };
  using const_iterator = Iterator;

  PackedVector() = default;
  PackedVector(std::vector<T> values) : plain_(std::move(values)) {}  // NOLINT(google-explicit-constructor)
  PackedVector(std::initializer_list<T> values) : plain_(values) {}

  void append(std::span<const T> values);
  void push_back(T value) { append({&value, 1}); }

  T operator[](std::size_t index) const {
    if (packed_.empty()) return plain_[index];
    const int code = packed_[index];
    return code < kPage ? plain_[page_starts_[index / kPage] + static_cast<std::size_t>(code)] : unpack(code);
  }

  [[nodiscard]] std::size_t size() const { return packed_.empty() ? plain_.size() : packed_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, size()}; }
  [[nodiscard]] std::vector<T> to_vector() const;
  /// The memory that the values take.
  [[nodiscard]] std::size_t bytes() const { return plain_.size() * sizeof(T) + packed_.size() * sizeof(std::uint16_t); }

  friend bool operator==(const PackedVector& a, const PackedVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  // The codes, in rising order: places among a page's long values, NaN, whole numbers, and hundredths.
  static constexpr int kPage = 1 << 12;
  static constexpr int kNan = kPage;
  static constexpr int kWholeZero = 1 << 14;
  static constexpr int kFirstHundredth = 2 << 14;
  static constexpr int kHundredthZero = 3 << 14;

  static T unpack(int code) {
    if (code >= kFirstHundredth) return static_cast<T>((code - kHundredthZero) / 100.);
    return code == kNan ? std::numeric_limits<T>::quiet_NaN() : static_cast<T>(code - kWholeZero);
  }
  /// -1 for a value that has no code.
  static int pack(T value);

  std::vector<std::uint16_t> packed_;     ///< A code for each value, or none if packing does not pay.
  std::vector<T> plain_;                  ///< The values that have no code.
  std::vector<std::size_t> page_starts_;  ///< Where in `plain_` those of each page of values begin.
};

extern template class PackedVector<double>;
extern template class PackedVector<std::int32_t>;

}  // namespace snapfit
