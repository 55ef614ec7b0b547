// Laying buffers out in one memory, so that those that are never live together share their bytes.
#pragma once

#include <functional>
#include <limits>
#include <vector>

#include "core/portable.hpp"

namespace snapfit::fused {

/// The phases of a step, both ends included, from a buffer's first write to its last read. A barrier must
/// lie between any two phases. The default is for what outlasts a step, or what other blocks write to.
struct Lifetime {
  int first = 0;
  int last = std::numeric_limits<int>::max();
  /// After the one phase and before the other, the buffer's contents are kept elsewhere.
  int leaves = 0;
  int returns = 0;

  [[nodiscard]] bool meets(const Lifetime& other) const {
    return first <= other.last && other.first <= last && !is_away_for(other) && !other.is_away_for(*this);
  }
  [[nodiscard]] bool is_away_for(const Lifetime& other) const { return leaves < other.first && other.last < returns; }
};

struct Placement {
  i64 offset = 0;
  i64 bytes = 0;
  Lifetime lifetime;
};

class Allocator {
 public:
  explicit Allocator(int alignment = 128) : alignment_(alignment) {}

  /// Places a buffer that is always live after all that are placed so far.
  i64 take(i64 bytes);

  /// Asks for a buffer whose `offset` is set by `finish`, and must stay in place until then.
  template <class Offset>
  void request(Offset& offset, i64 bytes, Lifetime lifetime) {
    requests_.push_back({{0, round_up<i64>(bytes, alignment_), lifetime},
                         [&offset](i64 found) { offset = static_cast<Offset>(found); }});
  }

  /// Places what was requested, the largest first and each as low as it fits. Returns `used()`.
  i64 finish();

  [[nodiscard]] i64 used() const { return used_; }
  /// In the order of their offsets.
  [[nodiscard]] const std::vector<Placement>& placements() const { return placed_; }

 private:
  struct Request {
    Placement buffer;
    std::function<void(i64)> set_offset;
  };

  int alignment_;
  i64 used_ = 0;
  std::vector<Placement> placed_;
  std::vector<Request> requests_;
};

}  // namespace snapfit::fused
