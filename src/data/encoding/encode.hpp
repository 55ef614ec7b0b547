// Applying an encoding to rows.
#pragma once

#include "core/samples.hpp"
#include "data/encoding/encoding.hpp"

namespace snapfit {

struct EncodeOptions {
  bool balance_classes = false;  ///< Weight rows so that every class counts as much as any other.
  int threads = 0;
  Notify notify;  ///< Hears of unseen categories and classes, and of gaps that training never had.
};

/// Features only, for predicting. Byte and float pixels are shared with `data`, not copied.
Samples encode_features(const Encoding& encoding, const Dataset& data, const EncodeOptions& options = {});

/// Features, targets and weights. A row of a class that the encoding lacks gets a weight of 0.
Samples encode(const Encoding& encoding, const Dataset& data, const EncodeOptions& options = {});

/// The column of `data.targets` for each of `encoding.targets`. Throws InputError if one is absent.
std::vector<const Column*> match_targets(const Encoding& encoding, const Dataset& data);

}  // namespace snapfit
