// Muon's update, as thirteen launches however many layers there are.
#pragma once

#include <span>
#include <vector>

#include "engine/tiled/muon_arguments.hpp"
#include "engine/tiled/operations.hpp"

namespace snapfit::tiled {

class Muon {
 public:
  /// `slices` are all those of the update, in which each tensor's follow each other.
  Muon(const Job& job, const Plan& plan, std::span<const UpdateSlice> slices, Arena& arena, gpu::Stream& stream);

  /// About what the constructor will allocate for each member.
  static std::size_t bytes_needed(const Job& job, const Plan& plan);

  /// `launch` has a warp for each of `slices`, which are on the device.
  void run(Operations& operations, const gpu::Launch& launch, const UpdateSlice* slices,
           const WeightUpdate& update) const;

 private:
  /// One launch of the iteration.
  struct Stage {
    std::string kernel;
    gpu::Launch launch;
    MuonProducts arguments;
  };

  void plan_rounds(const std::vector<MuonMatrix>& matrices, std::size_t values, const Plan& plan, Arena& arena,
                   gpu::Stream& stream);

  u32 count_ = 0;
  u32 largest_ = 0;
  const MuonSlice* uses_;
  const MuonMatrix* matrices_;
  PerMember<float> directions_;
  PerMember<MuonSquares> squares_;
  PerMember<muon::Factors> factors_;
  Tensor first_copy_;
  Tensor last_copy_;
  std::vector<Stage> stages_;
};

}  // namespace snapfit::tiled
