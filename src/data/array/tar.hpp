// The files in a tar archive. Nothing is ever written to disk.
#pragma once

#include <string>
#include <vector>

#include "data/file.hpp"

namespace snapfit {

struct NamedBytes {
  std::string name;
  Bytes content;
};

/// The ordinary files, each named "ARCHIVE/PATH" and sharing the archive's memory.
std::vector<NamedBytes> read_tar(const NamedBytes& archive);

}  // namespace snapfit
