// All JSON that the command line reads or prints. Each text is one object on one line.
#pragma once

#include <string>
#include <vector>

#include "snapfit/bench.hpp"
#include "snapfit/evaluate.hpp"
#include "snapfit/summary.hpp"
#include "snapfit/sweep.hpp"

namespace snapfit::cli {

struct NamedWorkload {
  std::string name;
  Workload workload;
};

std::string to_json(const TrainResult& result, double load_seconds);
std::string to_json(const SweepResult& result, double load_seconds);
std::string to_json(const Evaluation& evaluation);
std::string to_json(const Model& model);
std::string to_json(const DataSummary& summary);
std::string to_json(const Machine& machine);
std::string to_json(const NamedWorkload& named, const Timing& timing, bool predicting);

/// Those that `names` lists, or with no names all, in the file's order.
std::vector<NamedWorkload> read_workloads(const std::string& path, const std::vector<std::string>& names);

}  // namespace snapfit::cli
