// The runs of PyTorch that tests/fixtures/make_pytorch.py stored.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/engine.hpp"

namespace snapfit::test {

class StoredRun {
 public:
  explicit StoredRun(const std::string& path);

  [[nodiscard]] const std::string& text(const std::string& key) const { return fields_.at(key); }
  [[nodiscard]] float number(const std::string& key) const { return numbers(key).at(0); }
  [[nodiscard]] std::vector<float> numbers(const std::string& key) const;
  /// The values whose keys start with "start.", in the graph's layout.
  [[nodiscard]] std::vector<float> start(const Graph& graph) const;
  [[nodiscard]] Job job() const;

 private:
  [[nodiscard]] float number_or(const std::string& key, float usual) const {
    return fields_.contains(key) ? number(key) : usual;
  }
  [[nodiscard]] Settings settings() const;

  std::map<std::string, std::string> fields_;
};

/// Trains in fp32, and compares each step's loss, and the last weights and outputs.
void expect_same_as_pytorch(const Backend& backend, const StoredRun& run);

}  // namespace snapfit::test
