// The end of a step: clipping, and the update of every weight that a product has not already updated.
#pragma once

#include <optional>

#include "engine/tiled/muon.hpp"
#include "engine/tiled/operations.hpp"

namespace snapfit::tiled {

class Updater {
 public:
  Updater(const Job& job, const Plan& plan, const Workspace& space, Arena& arena, gpu::Stream& stream);

  void run(Operations& operations, const WeightUpdate& update) const;

 private:
  gpu::Launch launch_;
  UpdateSlice* slices_;
  PerMember<float> squares_;  ///< Null unless the job clips.
  std::optional<Muon> muon_;
};

}  // namespace snapfit::tiled
