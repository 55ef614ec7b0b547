// A wide network's answers when a few of its inputs change. Its first dense layer is linear, so each row's sums are
// worked out once and then corrected, and a pass costs the same however many columns there are.
#pragma once

#include <memory>
#include <vector>

#include "core/random.hpp"
#include "data/encoding/input_places.hpp"
#include "train/inference.hpp"

namespace snapfit {

class FirstLayerSums {
 public:
  /// Whether only layers that treat each input by itself come before a dense one, which has far fewer outputs than
  /// inputs.
  static bool suits(const ModelParts& model);

  /// `model` and `samples` must outlive this object. `passes` says how often it will run, to choose the device.
  FirstLayerSums(const ModelParts& model, const Samples& samples, std::size_t passes, const Runtime& runtime);

  /// The model on rows that each have `feature`, if there is one, from row `order(row)`.
  [[nodiscard]] Forward shuffled(std::optional<std::size_t> feature, const Permutation& order) const;

 private:
  struct Member {
    const Weights* own;
    std::vector<float> weights;              ///< Inputs x units, with any batchnorm before them folded in.
    std::vector<float> sums;                 ///< Rows x units.
    std::shared_ptr<const ModelParts> rest;  ///< The network from those sums on.
    std::shared_ptr<const Predictor> predictor;
  };

  /// Adds `sign` times what one input gives.
  void add(const Member& member, std::size_t input, float value, float sign, float* sums) const;

  const Graph& graph_;
  InputPlaces places_;
  const Samples& samples_;
  std::size_t units_ = 0;
  std::vector<Member> members_;
};

}  // namespace snapfit
