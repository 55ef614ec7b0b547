// Comparing an engine with the reference.
#pragma once

#include "engine/engine.hpp"
#include "support/jobs.hpp"

namespace snapfit::test {

/// Awkward stacks of dense layers, activations and dropout, with every loss and optimizer.
std::vector<JobSpec> mlp_cases();
/// Convolutions and pooling before dense layers.
std::vector<JobSpec> cnn_cases();
/// Normalisation, residual blocks and embeddings.
std::vector<JobSpec> deep_cases();
/// Averaged weights and clipped gradients: on dense networks first, then with every other kind of layer.
std::vector<JobSpec> update_cases();
/// Layers whose node is `Operation::other`, which a tuned engine may decline.
std::vector<JobSpec> other_layer_cases();
/// Those of them with `fourier` or `hashgrid`, which every engine takes.
std::vector<JobSpec> field_cases();
/// Layers with a tensor that never learns.
std::vector<JobSpec> fixed_cases();
/// Muon, alternating flips and batch normalisation's constants. `fused` declines these and the last.
std::vector<JobSpec> muon_cases();

/// Checks, against the reference: each tensor's update and moments, `gradient_faults`, epoch losses, validation
/// scores and predictions. Then checks that a second run, cut into other calls and moved to a new engine half
/// way, gives the same bytes, and that `keep_best` keeps. A refusal is a failure. `slack` multiplies the
/// tolerances, except that of a gradient's length.
void expect_conformance(const Backend& backend, const JobSpec& spec, const Runtime& runtime, double slack = 1);

}  // namespace snapfit::test
