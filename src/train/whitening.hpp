// Fitting a `whiten` layer to the training rows.
#pragma once

#include "engine/job.hpp"

namespace snapfit {

/// Whether its first layer is `whiten`, which no other layer may be.
bool whitens(const Graph& graph);

/// Sets `ParameterTensor::fitted` for that layer's weights and biases, from the patches in `rows` of `images`. Its
/// outputs then have a mean of zero, and the first half of them a covariance near the identity.
void fit_whitening(Graph& graph, const Samples& images, const RowSubset& rows);

}  // namespace snapfit
