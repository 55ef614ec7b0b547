// What every engine owes a trainer: fed steps, a caller's gradient and frozen layers.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "engine/reference/backend.hpp"
#include "model/initial_weights.hpp"
#include "support/gradient_probes.hpp"
#include "support/jobs.hpp"

namespace snapfit::test {

using MakeEngine = std::function<std::unique_ptr<Engine>(const Job&)>;

inline Job as_fed(Job job) {
  job.is_fed = true;
  job.batching = Feed{.batch = job.batching.size}.batching();
  job.data = {.rows = job.batching.size, .width = job.data.width, .type = job.data.type};
  job.validation = {};
  return job;
}

/// Freezes every other layer that has weights, from the first or the second.
inline void freeze_alternately(Job& job, bool from_first) {
  job.frozen.assign(job.graph.nodes.size(), false);
  int last = -1;
  bool frozen = !from_first;
  for (const ParameterTensor& tensor : job.graph.tensors) {
    if (tensor.offset >= job.graph.trainable || tensor.node == last) continue;
    last = tensor.node;
    job.frozen[last] = frozen = !frozen;
  }
}

/// Frozen tensors must have their first bytes, and the others must have moved as the reference's did.
inline void expect_updates_like(const Job& job, Engine& engine, Engine& reference) {
  const double tolerance = engine.info().precision == Precision::fp32 ? 2e-3 : 0.12;
  for (const int member : job.all_members()) {
    std::vector<float> initial(job.graph.parameters);
    draw_initial_weights(job.graph, job.init, job.members[member].settings.seed, initial);
    for (const Slot slot : job.updated_slots()) {
      std::vector<float> actual = engine.get(member, slot);
      std::vector<float> expected = reference.get(member, slot);
      for (std::size_t i = 0; (slot == Slot::parameters || slot == Slot::average) && i < initial.size(); ++i) {
        actual[i] -= initial[i];
        expected[i] -= initial[i];
      }
      for (const ParameterTensor& tensor : job.graph.tensors) {
        const auto own = std::span(actual).subspan(tensor.offset, tensor.size);
        if (job.is_frozen(tensor.node) && tensor.offset < job.graph.trainable) {
          EXPECT_EQ(std::ranges::count(own, 0.F), tensor.size) << tensor.name << " in " << slot_name(slot);
        } else if (!is_cancelled(job.graph, tensor)) {
          EXPECT_LT(relative_error(own, std::span(expected).subspan(tensor.offset, tensor.size)), tolerance)
              << tensor.name << " in " << slot_name(slot);
        }
      }
    }
  }
}

/// Whole batches go in one call, and each member has its own order.
inline double feed_an_epoch(const Job& run, Engine& fed) {
  const auto rows = static_cast<u32>(run.data.rows);
  std::vector<u32> order;
  for (const int member : run.all_members()) {
    for (u32 i = 0; i < rows; ++i) order.push_back(run.row_order(member, 0)(i));
  }
  const u32 size = run.batching.size;
  const u32 whole = rows / size;
  double loss = fed.feed({run.data, {0, whole}, size, rows, order.data()});
  if (rows % size > 0) loss += fed.feed({run.data, {whole, 1}, rows % size, rows, &order[whole * size]});
  return loss;
}

inline void expect_own_gradient(const MakeEngine& make, const Job& run) {
  Job job = as_fed(run);
  job.members.resize(1);
  const int width = job.graph.outputs();
  job.objective = {.outputs = width, .targets = width, .is_gradient = 1};
  job.target_scales.assign(width, 1);
  const auto engine = make(job);
  const auto reference = reference_backend().make_engine(job);
  for (i64 step = 0; step < 2; ++step) {
    const u32 rows = job.batching.size - (step == 1 && job.batching.size > 4 ? 2 : 0);
    // One more than the batch has, to show a write past its end.
    std::vector<float> actual((rows + 1) * width, 7);
    std::vector<float> expected = actual;
    Feed feed{run.data, {step, 1}, rows};
    feed.samples.targets = share(actual);
    const std::vector<float> before = engine->get(0, Slot::parameters);
    engine->rehearse(feed, actual.data());
    reference->rehearse(feed, expected.data());
    EXPECT_TRUE(engine->get(0, Slot::parameters) == before);
    EXPECT_EQ(std::ranges::count(actual, 7.F), width);
    actual.resize(rows * width);
    expected.resize(rows * width);
    EXPECT_LT(relative_error(actual, expected), engine->info().precision == Precision::fp32 ? 1e-4 : 0.02);
    for (std::size_t i = 0; i < expected.size(); ++i)
      expected[i] = 0.1F * expected[i] + (i % width == 0 ? 0.3F : -0.1F);
    feed.samples.targets = share(expected);
    engine->feed(feed);
    reference->feed(feed);
  }
  expect_updates_like(job, *engine, *reference);
}

enum class Freezing { none, from_first, from_second };

inline void expect_feeding(const MakeEngine& make, const JobSpec& spec, Freezing freezing,
                           Precision precision = Precision::automatic) {
  Job run = make_job(spec);
  run.runtime.precision = precision;
  for (Member& member : run.members) member.rows = nullptr;
  run.batching.steps_per_epoch = ceil_div(static_cast<u32>(run.data.rows), run.batching.size);
  run.validation = {};
  if (freezing != Freezing::none) freeze_alternately(run, freezing == Freezing::from_first);
  const auto whole = make(run);
  SCOPED_TRACE(spec.name + " on " + whole->info().engine + ", " + whole->info().detail);
  const StepRange epoch{0, run.batching.steps_per_epoch};
  const double loss = whole->advance(run.all_members(), epoch).total();
  const auto reference = reference_backend().make_engine(run);
  reference->advance(run.all_members(), epoch);
  expect_updates_like(run, *whole, *reference);

  const Job job = as_fed(run);
  const auto fed = make(job);
  EXPECT_NEAR(feed_an_epoch(run, *fed), loss, 1e-5 * std::abs(loss));
  for (const int member : run.all_members()) {
    for (const Slot slot : run.updated_slots())
      EXPECT_TRUE(fed->get(member, slot) == whole->get(member, slot)) << slot_name(slot) << " of member " << member;
  }
  expect_own_gradient(make, run);
}

inline constexpr Settings kDecaying{.seed = 3, .lr = 0.05F, .momentum = 0.5F, .weight_decay = 0.1F, .ema = 0.5F};
inline constexpr Settings kClipping{.seed = 4, .lr = 0.2F, .weight_decay = 0.02F, .clip_norm = 0.2F};

inline JobSpec fed_dense() {
  return {.name = "dense",
          .model = "dropout(0.1) dense(33) tanh dropout(0.2) dense(17) silu dense(3) tanh",
          .input = {7},
          .batch = 37,
          .loss = Loss::mse,
          .settings = kDecaying,
          .members = 2,
          .weighted = true};
}

inline JobSpec fed_table() {
  return {.name = "table",
          .model = "embed(30,5) dense(33) batchnorm tanh residual(dense(33) layernorm sigmoid) dense(3)",
          .input = {9},
          .batch = 33,
          .settings = kClipping};
}

inline JobSpec fed_signals() {
  return {.name = "signals",
          .model = "conv1d(7,5,pad=1) tanh conv1d(9,3,stride=2,pad=4,dilation=3) silu avgpool1d(2) dense(3)",
          .input = {3, 29},
          .batch = 9,
          .settings = kDecaying};
}

/// A grid starts at next to nothing, and this rate makes it matter within a step.
inline JobSpec fed_grid() {
  return {.name = "grid",
          .model = "hashgrid(5,2,entries=64,base=3) dense(17) tanh dense(3)",
          .input = {2},
          .batch = 33,
          .settings = {.seed = 3, .lr = 0.5F, .momentum = 0.5F, .weight_decay = 0.01F, .ema = 0.5F}};
}

inline JobSpec fed_waves() {
  return {.name = "waves",
          .model = "fourier(13,sigma=3) dense(17) tanh dense(3)",
          .input = {2},
          .batch = 33,
          .settings = kDecaying};
}

inline JobSpec fed_images() {
  return {.name = "images",
          .model = "conv(5,3) tanh avgpool(2) conv(9,2) batchnorm tanh flatten dense(3)",
          .input = {2, 9, 8},
          .batch = 7,
          .settings = kDecaying,
          .bytes = true,
          .augment = {true, 1}};
}

}  // namespace snapfit::test
