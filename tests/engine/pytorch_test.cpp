// The reference and `cpu` against the runs of PyTorch that tests/fixtures/make_pytorch.py stored.
#include <gtest/gtest.h>

#include <set>

#include "data/folder.hpp"
#include "engine/cpu/backend.hpp"
#include "engine/reference/backend.hpp"
#include "snapfit/names.hpp"
#include "support/files.hpp"
#include "support/stored_run.hpp"

namespace snapfit::test {
namespace {

std::vector<std::string> stored_runs() { return list_folder(fixture("pytorch")).files; }

class PyTorch : public testing::TestWithParam<std::string> {};

TEST_P(PyTorch, HasTheSameLossesWeightsAndOutputs) {
  expect_same_as_pytorch(reference_backend(), StoredRun(GetParam()));
}
TEST_P(PyTorch, HasTheSameAsTheCpuEngine) { expect_same_as_pytorch(cpu_backend(), StoredRun(GetParam())); }

INSTANTIATE_TEST_SUITE_P(Reference, PyTorch, testing::ValuesIn(stored_runs()), [](const auto& instance) {
  const std::string name = base_name(instance.param);
  return name.substr(0, name.find('.'));
});

TEST(StoredRuns, CoverEveryLossOptimizerScheduleAndActivation) {
  std::set<std::string> seen = {"identity"};
  for (const std::string& path : stored_runs()) {
    const StoredRun run(path);
    for (const char* key : {"loss", "optimizer", "schedule"}) seen.insert(run.text(key));
    for (const Node& node : run.job().graph.nodes) seen.emplace(name_of(node.activation.kind));
  }
  for (const auto& names :
       {all_names<Loss>(), all_names<Optimizer>(), all_names<Schedule>(), all_names<Activation>()}) {
    for (const std::string& name : names) EXPECT_TRUE(seen.contains(name)) << name;
  }
}

}  // namespace
}  // namespace snapfit::test
