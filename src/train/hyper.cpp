#include "train/hyper.hpp"

#include <algorithm>

#include "train/options/option.hpp"

namespace snapfit {
namespace {

constexpr float kPlainSgdRate = 0.01F;
constexpr float kPlainAdamwDecay = 0.01F;
constexpr float kPlainMuonRate = 0.02F;
constexpr float kPlainMuonMomentum = 0.6F;

/// A recipe's rate suits only its own kind of optimizer, and its decay only that very one.
TrainOptions fitted_to_optimizer(TrainOptions recipe, const TrainOptions& options) {
  const Optimizer own = recipe.optimizer.value_or(Optimizer::adam);
  const Optimizer chosen =
      options.optimizer.value_or(options.momentum > 0 && !takes_momentum(own) ? Optimizer::sgd : own);
  recipe.optimizer = chosen;
  if (chosen != own) recipe.weight_decay = recipe.momentum = std::nullopt;
  if (chosen != own && (takes_momentum(chosen) || takes_momentum(own))) recipe.lr.reset();
  if (chosen == Optimizer::muon && !recipe.lr) recipe.lr = kPlainMuonRate;
  if (chosen == Optimizer::muon && !recipe.momentum) recipe.momentum = kPlainMuonMomentum;
  if (chosen == Optimizer::sgd && !recipe.lr) recipe.lr = kPlainSgdRate;
  if (chosen == Optimizer::adamw && !recipe.weight_decay) recipe.weight_decay = kPlainAdamwDecay;
  return recipe;
}

void replace_dropout(std::vector<Layer>& layers, float rate) {
  for (Layer& layer : layers) {
    if (layer.kind == LayerKind::dropout) layer.rate = rate;
    replace_dropout(layer.body, rate);
  }
}

bool any_dropout(const std::vector<Layer>& layers) {
  return std::ranges::any_of(
      layers, [](const Layer& layer) { return layer.kind == LayerKind::dropout || any_dropout(layer.body); });
}

}  // namespace

Hyper resolve(const TrainOptions& options, const Recipe& recipe) {
  const TrainOptions usual = fitted_to_optimizer(recipe.defaults, options);
  Hyper hyper{.drop_short_batch = options.drop_last.value_or(recipe.drop_short_batch), .precise = recipe.precise};
  for (const Option& option : option_table()) {
    if (option.resolve) option.resolve(options, usual, hyper);
  }
  return hyper;
}

NamedValues describe(const Hyper& hyper) {
  NamedValues values;
  for (const Option& option : option_table()) {
    if (!option.in_force) continue;
    if (std::optional<std::string> text = option.in_force(hyper)) values.emplace_back(option.name, std::move(*text));
  }
  return values;
}

TrainingRecord record_training(const TrainOptions& options, bool has_own_network, const Hyper& hyper, i64 steps) {
  TrainingRecord record{.steps = steps};
  for (auto& [name, text] : describe(hyper)) record.settings[name] = std::move(text);
  for (const Option& option : option_table()) {
    if (!option.identifies_run) continue;
    if (std::optional<std::string> text = option.given(options)) record.options[std::string(option.name)] = *text;
  }
  if (record.options.contains("betas")) {
    for (const char* part : {"beta1", "beta2"}) record.options.erase(part);
  }
  // The encoding has these, however they were chosen.
  for (const char* name : {"task", "loss"}) record.options.erase(name);
  if (!has_own_network) record.options["preset"] = options.preset.empty() ? "auto" : options.preset;
  return record;
}

bool has_dropout(const Network& network) { return any_dropout(network.layers()); }

Network with_dropout(const Network& network, const Settings& settings) {
  std::vector<Layer> layers = network.layers();
  if (settings.dropout >= 0) replace_dropout(layers, settings.dropout);
  return Network(std::move(layers));
}

}  // namespace snapfit
