#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/format.hpp"
#include "core/stopwatch.hpp"
#include "data/encoding/columns.hpp"
#include "train/group_trainer.hpp"
#include "train/inference.hpp"
#include "train/trainer/parts.hpp"

namespace snapfit {
namespace {

/// Bounds the list of rows for one call of the engine, and their copies on a GPU.
constexpr std::size_t kMostValuesInCall = 16 << 20;

Samples with_own_features(const Samples& rows) {
  const auto* first = static_cast<const char*>(rows.features.get());
  return {.rows = rows.rows,
          .width = rows.width,
          .type = rows.type,
          .features = share(std::vector(first, first + rows.rows * rows.row_bytes())),
          .expansion = rows.expansion};
}

}  // namespace

Trainer::Parts::Parts(TrainerState state, Notify notify)
    : state_(std::move(state)),
      notify_(std::move(notify)),
      step_notify_(state_.design.encoding.source == Source::pixels ? Notify() : notify_),
      coder_(state_.design.encoding, state_.weighting, state_.job()) {}

RowCoder& Trainer::Parts::coder() {
  if (is_reporting_) fail("a trainer takes no other rows during an epoch");
  return coder_;
}

TrainerState& Trainer::Parts::settle() {
  if (unsettled_ > 0) gpu_->queue()->drain();
  unsettled_ = 0;
  return state_;
}

void Trainer::Parts::require_steps(i64 steps, u32 fewest_rows) const {
  const Settings& settings = state_.settings();
  if (settings.schedule != Schedule::constant && steps > settings.total_steps) {
    fail("the {} ends after {}, and this would make {}: give a new trainer more {}, or a constant schedule",
         "schedule"_option, counted(settings.total_steps, "step"), steps, "steps"_option);
  }
  if (fewest_rows == 1) require_two_rows(state_.design.graph, "a step of two rows or more");
}

double Trainer::Parts::feed(Feed rows, bool is_gradient) {
  Engine& engine = state_.engine->engine_for({rows.batch, rows.samples.type, is_gradient});
  rows.steps.first = state_.step;
  const double loss = engine.feed(rows) / static_cast<double>(state_.job().members.size());
  state_.step = rows.steps.end();
  model_.reset();
  rehearsal_.reset();
  if (std::isfinite(loss)) return loss;
  fail<DivergedError>("training diverged: the loss became NaN or infinite by step {}; try a lower {} than {}",
                      state_.steps_taken(), "lr"_option, state_.settings().lr);
}

double Trainer::Parts::step(const Samples& rows, bool on_gpu) {
  const auto count = static_cast<u32>(rows.rows);
  require_steps(settle().steps_taken() + 1, count);
  return feed({.samples = rows, .steps = {.count = 1}, .batch = count, .on_device = on_gpu}) / count;
}

Refusal Trainer::Parts::why_no_gpu_rows() const {
  const Backend& backend = state_.engine->backend();
  if (!backend.takes_device_rows()) return formatted("the {} engine takes rows only from main memory", backend.name());
  if (coder_.refusal()) return formatted("the model has {}, which only the CPU encodes", *coder_.refusal());
  return {};
}

GpuRows& Trainer::Parts::gpu_rows(const FedEngine::Need& need, void* stream) {
  if (!gpu_ || !state_.engine->suits(need) || !state_.engine->backend().takes_device_rows()) {
    settle();
    // Starting may fall back to another engine, so the answer is only sure afterwards.
    if (!why_no_gpu_rows()) state_.engine->engine_for(need);
    if (const Refusal reason = why_no_gpu_rows()) fail("the rows are on the GPU, but {}", *reason);
    if (!gpu_) gpu_ = std::make_unique<GpuRows>(state_.job().runtime, coder_.coding());
  }
  gpu_->follow(stream);
  return *gpu_;
}

double Trainer::Parts::step(const ArrayBatch& batch) {
  const RawRows raw = coder().measure(batch, Wanted::all);
  settle();
  if (!batch.on_gpu) return step(coder_.encode(raw, step_notify_));
  return step(gpu_rows({raw.rows}, batch.stream).encode(raw), true);
}

Batching Trainer::Parts::batching(std::size_t rows) const {
  return batching_for(state_.hyper, state_.design.graph, static_cast<u32>(rows), static_cast<u32>(rows));
}

double Trainer::Parts::run_epoch(u32 rows, const OnProgress& on_progress,
                                 const std::function<double(std::span<const u32>, Feed)>& take) {
  const Batching cut = batching(rows);
  const u32 steps = cut.steps_per_epoch;
  require_steps(settle().steps_taken() + steps, batch_in_epoch(cut, rows, 0, steps - 1).rows);
  const std::vector<Member>& members = state_.job().members;
  const std::size_t step_values = members.size() * cut.size * (coder_.coding().inputs + coder_.coding().targets);
  const u32 whole_steps = lesser(steps, rows / cut.size);
  const i64 epoch = state_.epoch;
  std::vector<u32> order;
  double loss = 0;
  u32 rows_done = 0;
  for (u32 done = 0; done < steps;) {
    const double fitting = lesser(step_seconds_ > 0 ? kCallSeconds / step_seconds_ : 1,
                                  1. * kMostValuesInCall / static_cast<double>(step_values));
    const u32 count = greater(1U, lesser(static_cast<u32>(fitting), whole_steps - lesser(done, whole_steps)));
    const Batch batch = batch_in_epoch(cut, rows, epoch, done);
    const u32 each = count * batch.rows;
    order.clear();
    for (const Member& member : members) {
      const RowOrder shuffled(cut, member.settings.seed, epoch, rows, nullptr);
      for (u32 i = 0; i < each; ++i) order.push_back(shuffled(batch.first + i));
    }
    const Stopwatch watch;
    loss += take(order, {.steps = {.count = count}, .batch = batch.rows, .member_stride = each});
    if (batch.rows == cut.size) step_seconds_ = watch.seconds() / count;
    state_.epoch = epoch + 1;
    done += count;
    rows_done += each;
    is_reporting_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> afterwards(&is_reporting_, [](bool* flag) { *flag = false; });
    if (on_progress && !on_progress({.steps_done = done, .steps = steps, .epochs = 1})) break;
  }
  return loss / rows_done;
}

double Trainer::Parts::epoch(const Samples& rows, const OnProgress& on_progress) {
  return run_epoch(static_cast<u32>(rows.rows), on_progress, [&](std::span<const u32> order, Feed some) {
    some.samples = rows;
    some.order = order.data();
    return feed(std::move(some));
  });
}

double Trainer::Parts::epoch(const ArrayBatch& batch, const OnProgress& on_progress) {
  const RawRows raw = coder().measure(batch, Wanted::all);
  settle();
  if (!batch.on_gpu) return epoch(coder_.encode(raw, notify_), on_progress);
  GpuRows& gpu = gpu_rows({batching(raw.rows).size}, batch.stream);
  gpu.check(raw);
  return run_epoch(raw.rows, on_progress, [&](std::span<const u32> order, Feed some) {
    some.samples = gpu.encode(raw, order);
    some.on_device = true;
    return feed(std::move(some));
  });
}

void Trainer::Parts::note_skipped(i64 number, const std::string& fault) {
  if (tally_.skipped++ == 0) tally_.first_fault = formatted("in number {}, {}", number, fault);
}

void Trainer::Parts::take_queued(const Samples& rows, i64 steps, bool on_gpu) {
  const auto each = static_cast<u32>(rows.rows / steps);
  tally_.loss += feed({.samples = rows, .steps = {.count = steps}, .batch = each, .on_device = on_gpu});
  tally_.rows += static_cast<double>(rows.rows);
}

void Trainer::Parts::queue(const std::function<Samples()>& encode) {
  settle();
  Samples rows;
  try {
    rows = encode();
  } catch (const InputError& fault) {
    return note_skipped(++tally_.steps, cause_of(fault));
  }
  require_steps(state_.steps_taken() + 1, static_cast<u32>(rows.rows));
  take_queued(rows, 1, false);
  ++tally_.steps;
}

void Trainer::Parts::queue(const ArrayBatch& batch) {
  const RawRows raw = coder().measure(batch, Wanted::all);
  if (!batch.on_gpu) return queue([&] { return coder_.encode(raw, step_notify_); });
  // Some of the queued steps may be skipped, and so leave room in the schedule.
  const Settings& settings = state_.settings();
  if (settings.schedule != Schedule::constant && settled_at_ + unsettled_ >= settings.total_steps) settle();
  GpuRows& gpu = gpu_rows({raw.rows}, batch.stream);
  if (gpu.queue() == nullptr || gpu.queue()->most_rows() < raw.rows) {
    settle();
    gpu.open_queue(state_.job().batching.size,
                   {[this](const Samples& rows, i64 steps) { take_queued(rows, steps, true); },
                    [this](i64 number, RowFault fault) { note_skipped(number, describe(fault)); }});
  }
  if (unsettled_ == 0) settled_at_ = state_.steps_taken();
  require_steps(settled_at_ + unsettled_ + 1, raw.rows);
  gpu.queue()->push(raw, tally_.steps + 1);
  ++tally_.steps;
  ++unsettled_;
}

double Trainer::Parts::wait() {
  settle();
  if (gpu_) gpu_->finish();
  const Tally tally = std::exchange(tally_, {});
  if (tally.skipped > 0) {
    fail("{} of the {} queued since the last wait {} skipped: {}", tally.skipped, counted(tally.steps, "step"),
         tally.skipped == 1 ? "was" : "were", tally.first_fault);
  }
  return tally.rows > 0 ? tally.loss / tally.rows : NAN;
}

void Trainer::Parts::mention_skipped() const {
  if (notify_ && tally_.skipped > 0)
    notify_(formatted("{} skipped: {}", counted(tally_.skipped, "queued step was", "queued steps were"),
                      tally_.first_fault));
}

void Trainer::Parts::start_rehearsal(u32 rows, std::size_t room) {
  const Encoding& encoding = settle().design.encoding;
  if (const std::size_t members = state_.job().members.size(); members > 1)
    fail("your own gradient needs one member, but {} is {}", "ensemble"_option, members);
  if (encoding.offset) fail("your own gradient needs a model without an {}", "offset"_option);
  if (room != std::size_t{rows} * encoding.outputs)
    fail("{} have {} outputs, but there is room for {}", counted(rows, "row"), std::size_t{rows} * encoding.outputs,
         room);
  require_steps(state_.steps_taken() + 1, rows);
}

void Trainer::Parts::forward(const Samples& rows, std::span<float> outputs) {
  const auto count = static_cast<u32>(rows.rows);
  start_rehearsal(count, outputs.size());
  Rehearsal next{with_own_features(rows), std::vector<float>(outputs.size())};
  next.rows.targets = share(next.outputs);  // An engine may take a whole step, and undo it.
  state_.engine->engine_for({count, rows.type, true})
      .rehearse({next.rows, {state_.step, 1}, count}, next.outputs.data());
  const ArrayCoding& coding = coder_.coding();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = static_cast<float>(coding.scalings[i % coding.outputs].value_of(next.outputs[i]));
  rehearsal_ = std::move(next);
}

void Trainer::Parts::forward(const ArrayBatch& batch, std::span<float> outputs) {
  const RawRows raw = coder().measure(batch, Wanted::features);
  if (!batch.on_gpu) return forward(coder_.encode(raw, step_notify_), outputs);
  start_rehearsal(raw.rows, outputs.size());
  const FedEngine::Need need{.rows = raw.rows, .takes_gradient = true};
  GpuRows& gpu = gpu_rows(need, batch.stream);
  rehearsal_.reset();
  const auto find = [&](const Samples& rows, float* found) {
    state_.engine->engine_for(need).rehearse(
        {.samples = rows, .steps = {state_.step, 1}, .batch = raw.rows, .on_device = true}, found);
  };
  gpu.rehearse(raw, find, outputs.data());
  rehearsal_ = {.rows = {.rows = raw.rows}, .stream = batch.stream};
}

void Trainer::Parts::backward(const TensorView& gradient) {
  settle();
  if (!rehearsal_) fail("a gradient needs its outputs: call forward first, and take no other step between the two");
  const ArrayCoding& coding = coder_.coding();
  const auto count = static_cast<u32>(rehearsal_->rows.rows);
  if (gradient.data == nullptr || gradient.size != std::size_t{count} * coding.outputs)
    fail("the gradient has {}, but the outputs were {} x {}", counted(gradient.size, "value"), count, coding.outputs);
  const RawArray given{gradient.data, gradient.type};
  Feed rows{
      .samples = rehearsal_->rows, .steps = {.count = 1}, .batch = count, .on_device = rehearsal_->outputs.empty()};
  if (rows.on_device) {
    rows.samples = gpu_rows({.rows = count, .takes_gradient = true}, rehearsal_->stream).with_gradient(given, count);
  } else {
    std::vector<float> targets(gradient.size);
    for (std::size_t i = 0; i < targets.size(); ++i) {
      targets[i] =
          code_gradient(coding.scalings[i % coding.outputs], rehearsal_->outputs[i], given[static_cast<i64>(i)], count);
      if (!std::isfinite(targets[i]))
        fail("{}", describe(RowFault{RowFault::gradient, static_cast<u32>(i / coding.outputs)}));
    }
    rows.samples.targets = share(std::move(targets));
  }
  feed(std::move(rows), true);
}

const Model& Trainer::Parts::model() {
  settle();
  if (!model_) model_ = state_.model(state_.result_slot(), false);
  return *model_;
}

void Trainer::Parts::predict(const ArrayBatch& batch, std::span<float> values) {
  const RawRows raw = coder().measure(batch, Wanted::features);
  const Job& job = settle().job();
  if (const std::size_t count = raw.rows * prediction_width(state_.design.encoding); values.size() != count)
    fail("{} have {} predicted values, but there is room for {}", counted(raw.rows, "row"), count, values.size());
  if (!batch.on_gpu) {
    const PredictOptions options{.runtime = {.device = Device::cpu, .threads = job.runtime.threads}, .notify = notify_};
    std::ranges::transform(model().predict(coder_.as_dataset(raw), options).values, values.begin(),
                           [](double value) { return static_cast<float>(value); });
    return;
  }
  if (state_.design.encoding.tta != Tta::none)
    fail("with {}, a trainer predicts only rows that are in the host's memory", "tta"_option);
  const auto find = [&](const Samples& rows, float* found) {
    state_.engine->engine().predict(rows, state_.result_slot(), found);
  };
  gpu_rows({1, job.data.type, job.objective.is_gradient != 0}, batch.stream)
      .predict(raw, static_cast<int>(job.members.size()), find, values.data());
}

}  // namespace snapfit
