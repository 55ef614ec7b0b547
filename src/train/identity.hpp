// What makes two runs the same run, so that one may go on from the other's files.
#pragma once

#include <string>

#include "store/safetensors.hpp"
#include "train/hyper.hpp"

namespace snapfit {

/// The name of a checksum that stands for settings with no entry of their own. It is reported only if no other differs.
inline constexpr std::string_view kEverythingElse = "settings for some members";

/// The data, and the options that decide how it is encoded and split.
NamedValues identify_data(const Dataset& data, const TrainOptions& options);

/// Whether the identity in the file at `path` has `name`, or nothing if there is no such file.
std::optional<bool> identity_has(const std::string& path, std::string_view name);

/// Its value, which is empty if it has none.
std::optional<std::string> identity_value(const std::string& path, std::string_view name);

void write_identity(const NamedValues& identity, TensorFile& file);

/// Such as "lr (0.1 there, 0.2 here)" for each value that `file` has otherwise, or empty if none.
std::string differences(const NamedValues& identity, const TensorFile& file);

}  // namespace snapfit
