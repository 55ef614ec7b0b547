// Members of one job that weigh the inputs differently.
//
// Under Adam, an input's gain sets how soon it is learned, and no other setting does that for some inputs alone. The
// first dense layer is linear, so a member's gains can be moved into its weights, and all members then share one
// encoding.
#pragma once

#include "engine/engine.hpp"

namespace snapfit {

/// The members of each view train together on an engine of `backend`.
std::unique_ptr<Engine> make_engine_by_view(const Backend& backend, const Job& job);

/// The weights that give the same outputs from the rows as they are. The graph must start with a dense layer, or an
/// embedding and then one. A code's gain is 0 or 1.
std::vector<float> without_view(const Graph& graph, const InputView& view, std::vector<float> weights);

}  // namespace snapfit
