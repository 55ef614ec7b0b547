#include "snapfit/trainer.hpp"

#include "core/files.hpp"
#include "core/format.hpp"
#include "core/limits.hpp"
#include "data/file.hpp"
#include "data/idle_rows.hpp"
#include "engine/select.hpp"
#include "snapfit/options.hpp"
#include "train/inference.hpp"
#include "train/trainer/parts.hpp"

namespace snapfit {

Trainer::Trainer(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Trainer::Trainer(const Network& network, const Dataset& first, const TrainOptions& options, const TrainerOptions& more)
    : Trainer(std::make_unique<Parts>(start_state(network, first, options, more), options.notify)) {}

Trainer::Trainer(const Network& network, const Shape& input, const TrainOptions& options, const TrainerOptions& more)
    : Trainer(std::make_unique<Parts>(start_state(network, input, options, more), options.notify)) {}

Trainer::Trainer(const Model& model, const TrainOptions& options, const TrainerOptions& more)
    : Trainer(std::make_unique<Parts>(start_state(model, options, more), options.notify)) {}

Trainer::Trainer(Trainer&& other) noexcept = default;
Trainer& Trainer::operator=(Trainer&& other) noexcept = default;
Trainer::~Trainer() = default;

Trainer Trainer::load(const std::string& path, const Runtime& runtime, const Notify& notify) {
  return Trainer(
      std::make_unique<Parts>(state_from_bytes(path, read_bytes(path).view(), reporting_to(notify, runtime)), notify));
}

Trainer Trainer::from_bytes(std::span<const char> bytes, const Runtime& runtime, const Notify& notify) {
  return Trainer(std::make_unique<Parts>(
      state_from_bytes("the bytes", {bytes.data(), bytes.size()}, reporting_to(notify, runtime)), notify));
}

void Trainer::save(const std::string& path) { write_atomically(path, to_bytes()); }

std::string Trainer::to_bytes() {
  const TrainerState& state = parts_->settle();
  parts_->mention_skipped();
  return state_to_bytes(state);
}

double Trainer::step(const Dataset& rows) {
  return parts_->step(parts_->coder().encode(rows, Wanted::all, parts_->step_notify()));
}

double Trainer::step(const ArrayBatch& rows) { return parts_->step(rows); }

double Trainer::epoch(const Dataset& rows, const std::function<bool(const Progress&)>& on_progress) {
  check_labelled(rows, "training");
  std::vector<u32> places;
  const std::optional<Dataset> kept = without_idle_rows(rows, parts_->notify(), places);
  return parts_->epoch(parts_->coder().encode(kept ? *kept : rows, Wanted::all, parts_->notify()), on_progress);
}

double Trainer::epoch(const ArrayBatch& rows, const std::function<bool(const Progress&)>& on_progress) {
  return parts_->epoch(rows, on_progress);
}

std::vector<std::vector<std::size_t>> Trainer::batches(std::size_t rows, std::int64_t epoch) const {
  if (rows == 0 || rows > limits::kArrayRows || epoch < 0)
    fail("batches need from 1 to {} rows and an epoch from 0, not {} and {}", limits::kArrayRows, rows, epoch);
  const Settings& settings = parts_->fixed().settings();
  const Batching cut = parts_->batching(rows);
  const auto count = static_cast<u32>(rows);
  const RowOrder order(cut, settings.seed, settings.first_step / cut.steps_per_epoch + epoch, count, nullptr);
  std::vector<std::vector<std::size_t>> all(cut.steps_per_epoch);
  for (u32 step = 0; step < cut.steps_per_epoch; ++step) {
    const Batch batch = batch_in_epoch(cut, count, epoch, step);
    for (u32 i = 0; i < batch.rows; ++i) all[step].push_back(order(batch.first + i));
  }
  return all;
}

void Trainer::queue(const ArrayBatch& rows) { parts_->queue(rows); }

void Trainer::queue(const Dataset& rows) {
  RowCoder& coder = parts_->coder();
  parts_->queue([&] { return coder.encode(rows, Wanted::all, parts_->step_notify()); });
}

double Trainer::wait() { return parts_->wait(); }

std::vector<float> Trainer::forward(const Dataset& rows) {
  const Samples samples = parts_->coder().encode(rows, Wanted::features, parts_->step_notify());
  std::vector<float> found(samples.rows * outputs());
  parts_->forward(samples, found);
  return found;
}

void Trainer::forward(const ArrayBatch& rows, std::span<float> outputs) { parts_->forward(rows, outputs); }

void Trainer::backward(const TensorView& gradient) { parts_->backward(gradient); }

void Trainer::predict(const ArrayBatch& rows, std::span<float> values) { parts_->predict(rows, values); }

Model Trainer::model() {
  const Model& present = parts_->model();
  parts_->mention_skipped();
  return present;
}

std::int64_t Trainer::steps() { return parts_->settle().steps_taken(); }

float Trainer::lr() { return learning_rate(parts_->fixed().settings(), steps()); }

void Trainer::set_lr(float lr) {
  const TrainOptions given{.lr = lr};
  check_options(given);
  TrainerState& state = parts_->settle();
  state.engine->set_lr(lr);
  state.record.options["lr"] = state.record.settings["lr"] = get_option(given, "lr").value();
  parts_->model_.reset();
}

std::size_t Trainer::outputs() const { return parts_->fixed().design.encoding.outputs; }

std::size_t Trainer::values() const { return prediction_width(parts_->fixed().design.encoding); }

Shape Trainer::input() const { return parts_->coder_.shape(); }

EngineInfo Trainer::engine() { return parts_->settle().engine->engine().info(); }

std::optional<int> Trainer::gpu() {
  return parts_->why_no_gpu_rows() ? std::nullopt : std::optional(parts_->fixed().job().runtime.gpu);
}

}  // namespace snapfit
