#include "train/default_preset.hpp"

#include "core/format.hpp"
#include "engine/select.hpp"
#include "train/identity.hpp"
#include "train/problem.hpp"

namespace snapfit {
namespace {

bool is_open(const std::string& preset) { return preset.empty() || preset == "auto"; }

/// Whether a tuned engine starts on a GPU. A card that is busy or too old must not leave `best` to the CPU.
bool trains_fast_on_gpu(const Runtime& runtime) {
  if (runtime.device == Device::cpu) return false;
  Job probe{.graph = build_graph({layers::dense(1)}, {1}), .data = {.rows = 1, .width = 1}, .target_scales = {1}};
  probe.members.resize(1);
  probe.runtime = runtime;
  probe.runtime.on_fallback = nullptr;
  try {
    const std::string_view engine = start_backend(probe, [](const Backend&) {}).backend->name();
    return engine == "fused" || engine == "tiled" || engine == "cublas";
  } catch (const Error&) {
    return false;  // The run's own start reports it.
  }
}

/// A rate or a decay that was meant for AdamW would not suit Muon, and a small limit on memory not its batches.
bool suits_fastnet(const Dataset& data, const TrainOptions& options) {
  constexpr std::size_t kLeastMemory = std::size_t{4} << 30;
  const Shape& image = data.array.shape;
  const bool is_tuned = options.optimizer || options.lr || options.momentum || options.beta1 || options.beta2 ||
                        options.weight_decay || options.loss;
  const bool has_room = options.runtime.gpu_memory == 0 || options.runtime.gpu_memory >= kLeastMemory;
  return image.size() == 3 && image[0] == 3 && !is_tuned && has_room && options.warm_start == nullptr &&
         infer_task(data, encoding_options({}, {}, options)) == Task::classification;
}

std::string choose_for_pixels(const Dataset& data, const TrainOptions& options) {
  if (const auto model = options.resume ? identity_value(options.checkpoint, "model") : std::nullopt)
    return model->starts_with("whiten") ? "fastnet" : options.preset;
  if (!suits_fastnet(data, options)) return options.preset;
  // `fused` declines it, and `naive` is too slow.
  const bool is_fast = options.runtime.engine != "fused" && trains_fast_on_gpu(options.runtime);
  if (options.notify && !is_fast)
    options.notify(
        formatted("using a small network; {} fastnet scores better, and is meant for a GPU", "preset"_option));
  if (options.notify && is_fast && !options.augment) {
    options.notify(formatted("using {} fastnet, which mirrors images; if that changes their class, give {} shift=2",
                             "preset"_option, "augment"_option));
  }
  return is_fast ? "fastnet" : options.preset;
}

}  // namespace

std::string choose_preset(const Dataset& data, const TrainOptions& options) {
  if (!is_open(options.preset)) return options.preset;
  if (data.holds_pixels()) return choose_for_pixels(data, options);
  if (const std::optional<bool> mixes = options.resume ? identity_has(options.checkpoint, kVariantsKey) : std::nullopt)
    return *mixes ? "best" : "balanced";
  // `ensemble` asks for just so many members.
  return !options.ensemble && options.warm_start == nullptr && trains_fast_on_gpu(options.runtime) ? "best"
                                                                                                   : "balanced";
}

void mention_preset(const Recipe& recipe, const TrainOptions& options) {
  const std::string& used = recipe.table_preset;
  if (!options.notify || used.empty() || used == options.preset) return;
  if (!is_open(options.preset)) {
    return options.notify(formatted("using {} {}, since {} {}", "preset"_option, used, options.preset,
                                    options.warm_start != nullptr
                                        ? "cannot start from a model"
                                        : "mixes its settings on held-out rows, and there are none"));
  }
  if (options.warm_start != nullptr) return;
  options.notify(used == "best" ? formatted("using {} best; {} balanced is faster, with a smaller model",
                                            "preset"_option, "preset"_option)
                                : formatted("using {} balanced; {} best scores better, and is meant for a GPU",
                                            "preset"_option, "preset"_option));
}

}  // namespace snapfit
