// A model in forms that run without snapfit. Both hold its encoding, and every member of an ensemble.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "snapfit/model.hpp"

namespace snapfit {

struct OnnxOptions {
  bool float64 = false;  ///< Take numbers and give predictions as doubles.
  Notify notify;         ///< Hears of a column or a target for which floats are too coarse.
};

/// The bytes of an ONNX file whose first output is `Predictions::values`.
std::string to_onnx(const Model& model, const OnnxOptions& options = {});

/// Further functions for the file of `to_c`.
struct COptions {
  bool jacobian = false;  ///< As `jacobian` gives it.
  bool spread = false;    ///< As `Predictions::spread`. It needs an ensemble.
};

/// One C99 file that needs only libm and allocates nothing. Its public names begin with `prefix`.
std::string to_c(const Model& model, const std::string& prefix = "model", const COptions& options = {});

/// What the file of `to_c` takes on a device, apart from its code, which is a few kilobytes.
struct CFootprint {
  std::size_t flash_bytes = 0;  ///< Its constants: weights, scaling and names.
  std::size_t ram_bytes = 0;    ///< The scratch memory of one prediction.
};

CFootprint c_footprint(const Model& model);

/// Writes what either gave. Like `Model::save`, it replaces `path` atomically.
void save_export(const std::string& path, std::string_view content);

}  // namespace snapfit
