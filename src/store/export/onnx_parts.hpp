// The stages of a model's ONNX graph.
#pragma once

#include "data/encoding/encoding.hpp"
#include "model/graph.hpp"
#include "model/onnx_graph.hpp"

namespace snapfit::onnx {

struct EncodedInputs {
  Value features;     ///< As floats.
  Value exposures{};  ///< With an offset, a column of doubles that multiply the predictions. A gap gives NaN.
};

/// Declares the graph's inputs, with numbers of the type `numbers`.
EncodedInputs write_features(GraphWriter& out, const Encoding& encoding, Type numbers);

/// Returns one member's outputs, as [batch, outputs]. `row` is the shape of a row of `encoded`.
Value write_network(GraphWriter& out, const Graph& graph, std::span<const float> weights, const Value& encoded,
                    const Shape& row);

/// Likewise, as the mean over the views of `tta`.
Value write_views(GraphWriter& out, const Graph& graph, std::span<const float> weights, const Value& encoded, Tta tta);

}  // namespace snapfit::onnx
