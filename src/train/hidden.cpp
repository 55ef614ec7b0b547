// A hidden layer's values are the outputs of the network that ends there.
#include "snapfit/hidden.hpp"

#include <algorithm>

#include "core/memory.hpp"
#include "data/encoding/columns.hpp"
#include "data/encoding/encode.hpp"
#include "engine/select.hpp"
#include "model/graph_builder.hpp"
#include "train/cpu_only.hpp"
#include "train/inference.hpp"

namespace snapfit {
namespace {

/// How many of the network's layers run.
int layers_to_run(const Network& network, std::optional<int> layer) {
  const std::vector<Layer>& all = network.layers();
  const auto count = static_cast<int>(all.size());
  if (!layer) {
    for (int i = count - 1; i > 0; --i) {
      if (all[i].kind == LayerKind::dense || all[i].kind == LayerKind::conv || all[i].kind == LayerKind::conv1d)
        return i;
    }
    fail("\"{}\" has no hidden layer before a dense layer or a convolution: choose one with {}", network.text(),
         "layer"_option);
  }
  if (*layer < -count || *layer >= count) {
    fail("{} must be from {} to {} for \"{}\", not {}", "layer"_option, -count, count - 1, network.text(), *layer);
  }
  const int index = *layer < 0 ? *layer + count : *layer;
  if (all[index].kind == LayerKind::softmax) {
    fail("{} {} is the softmax, whose values are the predicted probabilities", "layer"_option, *layer);
  }
  return index + 1;
}

/// The first `count` layers. They keep the whole network's layout of parameters, so its weights serve as they are.
Graph first_layers(const ModelParts& model, int count, Shape& output) {
  std::vector<Layer> kept(model.network.layers().begin(), model.network.layers().begin() + count);
  kept.push_back(layers::activation(Activation::identity));  // `flatten` alone would make no node.
  GraphBuilder builder(input_shape(model.encoding), takes_signals(model.network));
  builder.add_layers(kept);
  output = builder.shape();
  builder.add_layers({layers::dense(1)});  // A graph is refused unless it has something to learn.
  Graph graph = std::move(builder).finish();
  graph.nodes.pop_back();
  graph.layers.pop_back();
  graph.labels.pop_back();
  graph.tensors = model.graph.tensors;
  const auto is_cut = [&](const ParameterTensor& tensor) { return std::stoi(tensor.name) >= count; };
  std::erase_if(graph.tensors, is_cut);
  for (const ParameterTensor& tensor : graph.tensors) {
    if (tensor.role == ParameterRole::running_mean || tensor.role == ParameterRole::frequency)
      graph.nodes[tensor.node].statistics = tensor.offset;
  }
  graph.trainable = model.graph.trainable;
  graph.parameters = model.graph.parameters;
  return graph;
}

}  // namespace

HiddenValues hidden_values(const Model& model, const Dataset& data, std::optional<int> layer,
                           const PredictOptions& options) {
  const ModelParts& parts = model.parts();
  const Runtime runtime = cpu_only(options, "hidden values");
  HiddenValues hidden{.members = model.members()};
  const Graph graph = first_layers(parts, layers_to_run(parts.network, layer), hidden.shape);
  const Samples samples = encode_features(parts.encoding, data, {.threads = runtime.threads, .notify = options.notify});
  hidden.rows = samples.rows;
  const std::size_t width = graph.outputs();
  const std::size_t row_values = hidden.members * width;
  require_memory(samples.rows * row_values * sizeof(float),
                 formatted("holding {} hidden values for each of {}", row_values, counted(samples.rows, "row")));
  hidden.values.resize(samples.rows * row_values);

  constexpr std::size_t kBlockValues = 1 << 22;
  const std::size_t block = std::clamp<std::size_t>(samples.rows, 1, ceil_div(kBlockValues, row_values));
  const PredictJob job{graph, {parts.members.begin(), parts.members.end()}, block, runtime};
  const std::unique_ptr<Predictor> predictor = select_backend(job).make_predictor(job);
  const Forward forward = forward_of(*predictor, samples);
  std::vector<float> by_member;
  for (std::size_t first = 0; first < samples.rows; first += block) {
    const std::size_t rows = std::min(block, samples.rows - first);
    by_member.resize(rows * row_values);
    forward(first, rows, by_member);
    for (std::size_t i = 0; i < rows * hidden.members; ++i) {
      std::copy_n(&by_member[i * width], width, &hidden.values[(first + i % rows) * row_values + i / rows * width]);
    }
  }
  return hidden;
}

}  // namespace snapfit
