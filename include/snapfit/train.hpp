// Training one model, or one ensemble.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "snapfit/dataset.hpp"
#include "snapfit/model.hpp"
#include "snapfit/network.hpp"
#include "snapfit/runtime.hpp"

namespace snapfit {

/// As `TrainOptions::batch`: every row in each step.
inline constexpr int kFullBatch = -1;

struct Epoch {
  double loss = 0;
  std::optional<double> validation_loss;
};

struct Progress {
  std::int64_t steps_done = 0;
  std::int64_t steps = 0;
  int epochs = 0;
  std::span<const Epoch> finished_epochs;
};

/// An option left empty takes the recipe's value, or with your own network a plain default.
struct TrainOptions {
  /// With no network: "mlp", "cnn", "resnet9", "quick", or empty for the one that suits the data.
  std::string preset;

  std::optional<Task> task;
  std::optional<Loss> loss;
  std::vector<float> quantiles;  ///< For Loss::quantile.
  std::optional<float> label_smoothing;
  bool balance_classes = false;

  std::optional<Optimizer> optimizer;
  std::optional<float> lr;
  std::optional<float> momentum;
  std::optional<float> beta1;
  std::optional<float> beta2;
  std::optional<float> weight_decay;
  std::optional<float> dropout;  ///< Replaces the rate of every dropout layer.
  std::optional<Schedule> schedule;
  std::optional<double> warmup;  ///< Below 1, a share of all steps; from 1, a number of steps.

  std::optional<int> batch;
  std::optional<int> epochs;
  std::optional<Init> init;
  std::optional<Augment> augment;
  std::uint64_t seed = 0;

  std::optional<double> validation_fraction;
  const Dataset* validation_data = nullptr;
  std::uint64_t split_seed = 0;
  std::optional<int> patience;  ///< Stop after this many epochs without a better validation loss.
  std::optional<int> ensemble;

  const Dataset* test = nullptr;  ///< Scored once, after training.
  const Model* warm_start = nullptr;

  Runtime runtime;
  Notify notify;
  Notify explain;  ///< Receives details, such as why an engine was passed over.
  /// Called every few tens of milliseconds. Returning false stops the run and keeps its model.
  std::function<bool(const Progress&)> on_progress;
};

struct TrainResult {
  Model model;
  EngineInfo engine;
  std::vector<Epoch> epochs;
  std::optional<Metrics> validation;
  std::optional<Metrics> test;
  bool stopped_early = false;
  double setup_seconds = 0;
  double train_seconds = 0;
  std::vector<ProfileEntry> profile;
};

TrainResult train(const Network& network, const Dataset& data, const TrainOptions& options = {});

/// Trains the network that `options.preset` names, sized to the data, with its recipe.
TrainResult train(const Dataset& data, const TrainOptions& options = {});

}  // namespace snapfit
