// Running the real program, as a user's shell would.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.hpp"

namespace snapfit::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// A scratch folder that holds the samples of `write_samples`. Commands run in it under `bash -e`, with
/// `snapfit` on the path, no GPU, and nowhere to download from.
class Workspace : public ScratchFolder {
 public:
  Workspace();

  Outcome run(std::string_view script) const;  // NOLINT(modernize-use-nodiscard)
  /// The standard output of a script that must succeed.
  std::string output(std::string_view script) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] std::string read(std::string_view name) const { return read_file(path(name)); }

  /// Whether `script` fails, prints no result, and ends with one line of error that holds all of `parts`.
  [[nodiscard]] testing::AssertionResult refuses(std::string_view script,
                                                 std::initializer_list<std::string_view> parts) const;
};

/// Small seeded data sets under the names that the documentation uses:
///   mnist/, fashion-mnist/     IDX files of 28x28 patterns in ten classes, with test files
///   houses.csv, new.csv        id, rooms, area, district, built, garden, agent, weight, price
///   flowers.csv                four numbers and a species
///   x.npy, y.npy               rows of 50 numbers and their targets
///   features.txt, targets.txt  the same, one value a line
///   photos/, cat.png           the class folders cat and dog, and one more cat
///   bench/workloads.json       the project's own
void write_samples(const ScratchFolder& folder);

std::vector<std::string> split(std::string_view text, char separator);
inline std::vector<std::string> lines_of(std::string_view text) { return split(text, '\n'); }

inline testing::AssertionResult holds(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text.substr(0, 2000);
}

}  // namespace snapfit::test
