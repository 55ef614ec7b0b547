// Applying an encoding to rows.
#pragma once

#include "core/samples.hpp"
#include "data/encoding/encoding.hpp"

namespace snapfit {

/// `Samples` on which predictions are scored.
struct EncodedRows : Samples {
  /// With an offset: what multiplies each row's prediction.
  std::shared_ptr<const double> exposures{};
  /// What the network learns, where an offset or a transform makes that differ. See `add_learned_targets`.
  std::shared_ptr<const float> learned_targets{};
  std::shared_ptr<const float> learned_weights{};

  [[nodiscard]] double exposure(std::size_t row) const { return exposures ? exposures.get()[row] : 1; }
  [[nodiscard]] Samples for_engine() const {
    Samples samples = *this;
    if (learned_targets) samples.targets = learned_targets;
    if (learned_weights) samples.weights = learned_weights;
    return samples;
  }
};

struct EncodeOptions {
  bool balance_classes = false;  ///< Weight rows so that every class counts as much as any other.
  int threads = 0;
  Notify notify;                   ///< Hears of unseen categories and classes, and of gaps that training never had.
  bool store_short = false;        ///< Give rows with an `expansion`. See `StoredForm`.
  const Encoding* like = nullptr;  ///< As `StoredForm` takes it.
  /// The rows that the encoding was fitted on, or empty for all, if they are to be trained on. See
  /// `hide_own_targets`.
  std::optional<std::span<const u32>> fitted_rows{};
};

/// Features only, for predicting. Byte and float pixels are shared with `data`, not copied.
EncodedRows encode_features(const Encoding& encoding, const Dataset& data, const EncodeOptions& options = {});

/// Features, targets and weights. A row of a class that the encoding lacks gets a weight of 0.
EncodedRows encode(const Encoding& encoding, const Dataset& data, const EncodeOptions& options = {});

/// The column of `data.targets` for each of `encoding.targets`. Throws InputError if one is absent.
std::vector<const Column*> match_targets(const Encoding& encoding, const Dataset& data);

}  // namespace snapfit
