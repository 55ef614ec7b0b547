// Adding up where an engine's time goes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/stopwatch.hpp"
#include "snapfit/runtime.hpp"

namespace snapfit {

class Profiler {
 public:
  /// What a device does round each measured stretch, such as waiting for it and naming a range.
  struct Hooks {
    void (*begin)(Phase, std::string_view layer) = nullptr;
    void (*end)() = nullptr;
  };

  Profiler(bool enabled, Hooks hooks) : enabled_(enabled), hooks_(hooks) {}

  [[nodiscard]] bool enabled() const { return enabled_; }
  [[nodiscard]] const std::vector<ProfileEntry>& entries() const { return entries_; }

  template <class Work>
  void measure(Phase phase, std::string_view layer, Work&& work) {
    if (!enabled_) return work();
    if (hooks_.begin != nullptr) hooks_.begin(phase, layer);
    const Stopwatch watch;
    work();
    if (hooks_.end != nullptr) hooks_.end();
    add(phase, layer, watch.seconds());
  }

  void add(Phase phase, std::string_view layer, double seconds) {
    for (ProfileEntry& entry : entries_) {
      if (entry.phase == phase && entry.layer == layer) {
        entry.seconds += seconds;
        return;
      }
    }
    entries_.push_back({phase, std::string(layer), seconds});
  }

 private:
  bool enabled_;
  Hooks hooks_;
  std::vector<ProfileEntry> entries_;
};

}  // namespace snapfit
