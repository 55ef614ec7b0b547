// What a predictor offers if its rows can stay on its device.
#pragma once

#include <functional>

#include "engine/engine.hpp"

namespace snapfit {

class DevicePredictor : public Predictor {
 public:
  /// Copies `rows` to the device. Each call of the result scores them there and waits, but fetches nothing,
  /// so that the pass can be timed apart from the copies.
  [[nodiscard]] virtual std::function<void()> stage(const Samples& rows) const = 0;
};

}  // namespace snapfit
