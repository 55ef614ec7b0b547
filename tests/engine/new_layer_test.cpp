// What it takes to add a layer.
#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "engine/reference/backend.hpp"
#include "engine/select.hpp"
#include "model/layer_definition.hpp"
#include "support/conformance.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace snapfit::test {
namespace {

std::set<std::string> sources_that_mention(std::string_view word) {
  std::set<std::string> found;
  for (const char* folder : {"include", "src", "cli", "python"}) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source_path(folder))) {
      if (!std::set<std::string>{".hpp", ".cpp", ".cuh", ".cu", ".py"}.contains(entry.path().extension())) continue;
      std::string text = read_file(entry.path());
      std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
      if (text.find(word) != std::string::npos) found.insert(std::filesystem::relative(entry.path(), source_path("")));
    }
  }
  return found;
}

/// Other tests train this layer on the CPU and on a GPU, export it, and compare it with PyTorch's.
TEST(ALayer, IsAPublicNameADefinitionABodyAndAFileForEachEngineThatTookItOver) {
  EXPECT_EQ(sources_that_mention("prelu"),
            (std::set<std::string>{"include/snapfit/network.hpp", "src/model/layers/pointwise.cpp",
                                   "src/engine/element/layers/pointwise.hpp", "src/engine/cpu/other_layers.cpp",
                                   "src/store/export/c_jacobian.cpp", "python/snapfit/_from_torch.py",
                                   "python/snapfit/_to_torch.py"}));
}

TEST(ALayer, ThatTheCpuEngineHasNotTakenOverIsDeclinedByNameAndStillTrains) {
  Job job = make_job({"new", "dense(8) tanh dropout(0.25) dense(3)", {5}, 9});
  job.runtime.device = Device::cpu;
  const auto trained = [&](const Backend& backend) {
    const auto engine = backend.make_engine(job);
    engine->advance(all_members(job), {0, 3});
    return engine->get(0, Slot::parameters);
  };
  const std::vector<float> expected = trained(reference_backend());
  EXPECT_EQ(select_backend(job).name(), "cpu");

  // This is all that engines would know of dropout if it were new.
  job.graph.nodes[1].operation = Operation::other;
  EXPECT_EQ(select_backend(job).name(), "reference");
  EXPECT_EQ(trained(select_backend(job)), expected);
  job.runtime.engine = "cpu";
  EXPECT_TRUE(fails_with([&] { return select_backend(job).name(); }, {"cpu", "no kernel for dropout(0.25)"}));
}

TEST(EveryLayer, ThatMakesANodeHasAConformanceCaseAndBothExports) {
  std::set<LayerKind> seen;
  for (const auto& cases : {mlp_cases(), cnn_cases(), deep_cases(), other_layer_cases(), fixed_cases()}) {
    for (const JobSpec& spec : cases) {
      const Graph graph = build_graph(Network::parse(spec.model), spec.input);
      for (const Layer& layer : graph.layers) seen.insert(layer.kind);
    }
  }
  for (const LayerDefinition& definition : layer_definitions()) {
    EXPECT_EQ(definition.to_c != nullptr, seen.contains(definition.kind)) << definition.name;
    EXPECT_EQ(definition.to_onnx != nullptr, seen.contains(definition.kind)) << definition.name;
  }
}

}  // namespace
}  // namespace snapfit::test
