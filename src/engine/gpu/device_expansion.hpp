// The `Expansion` of a job's rows, where kernels can read it.
#pragma once

#include <vector>

#include "core/samples.hpp"
#include "engine/gpu/job_data.hpp"

namespace snapfit::gpu {

class DeviceExpansion {
 public:
  DeviceExpansion(const Samples& samples, Context& context, Stream& stream) {
    if (!samples.expansion) return;
    const auto place = [&]<class T>(const std::vector<T>& values) {
      return buffers_.emplace_back(upload<T>(context, stream, values)).template as<T>();
    };
    const Expansion& host = *samples.expansion;
    view_ = {place(host.runs),  place(host.run_of_input), place(host.lows), place(host.rates),
             place(host.gains), place(host.offsets),      host.stored};
  }

  [[nodiscard]] const ExpansionView& view() const { return view_; }

 private:
  std::vector<Buffer> buffers_;
  ExpansionView view_;
};

}  // namespace snapfit::gpu
