#include "snapfit/model.hpp"

#include <algorithm>

#include "core/files.hpp"
#include "core/format.hpp"
#include "data/encoding/encode.hpp"
#include "data/file.hpp"
#include "data/load_for.hpp"
#include "snapfit/evaluate.hpp"
#include "snapfit/frame.hpp"
#include "store/model_file.hpp"
#include "train/inference.hpp"

namespace snapfit {
namespace {

LayerSummary summarize_node(const Graph& graph, const Node& node, bool signals) {
  const Extent out = node.output;
  LayerSummary layer{.text = graph.labels[node.index], .output = {out.channels}};
  if (out.pixels() > 1)
    layer.output = signals ? Shape{out.channels, out.width} : Shape{out.channels, out.height, out.width};
  for (const ParameterTensor& tensor : graph.tensors) {
    if (tensor.node == node.index && graph.learns(tensor)) layer.parameters += tensor.size;
  }
  return layer;
}

EncodedRows samples_to_predict(const ModelParts& model, const Dataset& data, const PredictOptions& options) {
  if (options.spread && model.members.size() == 1)
    fail("{} needs an ensemble: train with {} N", "spread"_option, "ensemble"_option);
  return encode_features(model.encoding, data, {.threads = options.runtime.threads, .notify = options.notify});
}

}  // namespace

Model::Model(std::shared_ptr<const ModelParts> parts) : parts_(std::move(parts)) {}

Model Model::load(const std::string& path) { return Model(model_from_bytes(path, read_bytes(path).view())); }

Model Model::from_bytes(std::span<const char> bytes) {
  return Model(model_from_bytes("these bytes", {bytes.data(), bytes.size()}));
}

void Model::save(const std::string& path) const { write_atomically(path, to_bytes()); }

std::string Model::to_bytes() const { return model_to_bytes(*parts_); }

Predictions Model::predict(const Dataset& data, const PredictOptions& options) const {
  const EncodedRows samples = samples_to_predict(*parts_, data, options);
  const auto predictor = predictor_for(*parts_, samples.rows, runtime_of(options));
  Predictions predictions = predict_samples(*parts_, *predictor, samples, options.spread);
  label_predictions(parts_->encoding, predictions);
  return predictions;
}

void Model::predict_in_blocks(const Dataset& data, const PredictOptions& options,
                              const std::function<void(std::size_t, const Predictions&)>& visit) const {
  const EncodedRows samples = samples_to_predict(*parts_, data, options);
  const auto predictor = predictor_for(*parts_, samples.rows, runtime_of(options));
  for_each_block(*parts_, forward_of(*predictor, samples), samples, options.spread,
                 [&](std::size_t first, Predictions& block) {
                   block.engine = predictor->info();
                   label_predictions(parts_->encoding, block);
                   visit(first, block);
                 });
}

Metrics Model::evaluate(const Dataset& data, const PredictOptions& options) const {
  return snapfit::evaluate(*this, data, {.predict = options, .keep_probabilities = false}).metrics;
}

const Network& Model::network() const { return parts_->network; }
Task Model::task() const { return parts_->encoding.task; }
const std::vector<std::string>& Model::class_names() const { return parts_->class_names; }
std::size_t Model::members() const { return parts_->members.size(); }
const std::optional<TrainingRecord>& Model::training() const { return parts_->training; }

ModelSummary Model::summary() const {
  const Encoding& encoding = parts_->encoding;
  ModelSummary summary{.input = input_shape(encoding),
                       .loss = encoding.loss,
                       .quantiles = encoding.quantiles,
                       .loss_argument = encoding.loss_argument};
  for (const Node& node : parts_->graph.nodes) {
    summary.layers.push_back(summarize_node(parts_->graph, node, !encoding.channels.empty()));
    summary.parameters += summary.layers.back().parameters;
  }
  if (encoding.source == Source::table) {
    for (const Feature& feature : encoding.features) summary.features.push_back(feature.name);
  }
  for (const Target& target : encoding.targets) summary.targets.push_back(target.name);
  summary.outputs = prediction_names(encoding);
  summary.values_per_row = encoding.source == Source::pixels ? parts_->graph.input.size() : encoding.features.size();
  if (!encoding.soft_labels) summary.label_type = encoding.targets.front().spelling.type;
  summary.overrides = encoding.overrides;
  if (encoding.targets.front().log) {
    const auto is_shifted = [](const Target& target) { return target.log->shift > 0; };
    summary.target_transform = std::ranges::any_of(encoding.targets, is_shifted) ? "log1p" : "log";
  }
  if (encoding.offset) summary.offset = encoding.features[*encoding.offset].name;
  summary.calibrated = !encoding.quantile_shifts.empty();
  return summary;
}

Dataset load_data_for(const Model& model, const std::string& source, const LoadOptions& options) {
  return load_rows_for(model.parts().encoding, source, options);
}

Dataset load_frame_for(const Model& model, Frame frame, const LoadOptions& options) {
  return frame_rows_for(model.parts().encoding, std::move(frame), options);
}

Dataset load_array_for(const Model& model, Array array, const std::string& name, const LoadOptions& options) {
  return array_rows_for(model.parts().encoding, std::move(array), name, options);
}

void for_each_chunk(const Model& model, const std::string& source, const LoadOptions& options,
                    const std::vector<std::string>& keep, const std::function<void(const RowChunk&)>& visit) {
  RowChunks chunks(model.parts().encoding, source, options, keep);
  while (std::optional<TableChunk> chunk = chunks.next()) {
    visit({std::move(chunk->data), std::move(chunk->kept), std::move(chunk->kept_names)});
  }
}

}  // namespace snapfit
