// Training step by step, inside your own loop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "snapfit/train.hpp"

namespace snapfit {

/// Borrowed numbers, one after another.
struct TensorView {
  const void* data = nullptr;
  std::size_t size = 0;
  ScalarType type = ScalarType::f32;

  TensorView() = default;
  TensorView(const std::uint8_t* first, std::size_t count) : data(first), size(count), type(ScalarType::u8) {}
  TensorView(const std::int32_t* first, std::size_t count) : data(first), size(count), type(ScalarType::i32) {}
  TensorView(const std::int64_t* first, std::size_t count) : data(first), size(count), type(ScalarType::i64) {}
  TensorView(const float* first, std::size_t count) : data(first), size(count) {}
  TensorView(const double* first, std::size_t count) : data(first), size(count), type(ScalarType::f64) {}
  template <class T>
  TensorView(std::span<T> values) : TensorView(values.data(), values.size()) {}
  template <class T>
  TensorView(const std::vector<T>& values) : TensorView(values.data(), values.size()) {}
};

/// Rows as plain arrays, in the data's own units. It spares a step the cost of a `Dataset`, and may be on the GPU.
struct ArrayBatch {
  TensorView features;   ///< Row after row. An image has its channels first, and the scale that training's had.
  TensorView targets{};  ///< Each row's values, its labels as 0 and 1, or its class if the classes are numbers.
  TensorView weights{};  ///< One a row, or none.
  /// All three are in the memory of the trainer's GPU. They are read in the order of `stream`, a `cudaStream_t`, so
  /// later work there may overwrite them. The stream must last until the next `Trainer::wait`.
  bool on_gpu = false;
  void* stream = nullptr;
};

/// What a trainer must be told because it has not seen all the rows.
struct TrainerOptions {
  /// The length of the schedule. If empty, it is that of `train` on the first rows.
  std::optional<std::int64_t> steps{};
  std::vector<std::string> classes{};  ///< All of them, if the first rows may lack some.
};

/// Keeps a model's weights, its optimizer, its schedule and its random streams between calls. A call that throws
/// InputError leaves all of them as they were. One thread may use it at a time.
class Trainer {
 public:
  /// `first` settles the encoding, the task and a preset as it would for `train`, but is not yet learned from. An empty
  /// `network` means `options.preset`. Options that validate, stop or save a run are refused.
  Trainer(const Network& network, const Dataset& first, const TrainOptions& options = {},
          const TrainerOptions& more = {});
  /// For rows of this shape, which are not scaled, and nor are their targets.
  Trainer(const Network& network, const Shape& input, const TrainOptions& options = {},
          const TrainerOptions& more = {});
  /// Goes on from the weights and the encoding of `model`, with a fresh optimizer.
  explicit Trainer(const Model& model, const TrainOptions& options = {}, const TrainerOptions& more = {});
  Trainer(Trainer&& other) noexcept;
  Trainer& operator=(Trainer&& other) noexcept;
  ~Trainer();

  /// The file has the whole state, and nothing of the engine.
  static Trainer load(const std::string& path, const Runtime& runtime = {}, const Notify& notify = {});
  static Trainer from_bytes(std::span<const char> bytes, const Runtime& runtime = {}, const Notify& notify = {});
  /// Replaces `path` atomically.
  void save(const std::string& path);
  [[nodiscard]] std::string to_bytes();

  /// One update from all these rows. Returns their mean loss before it.
  double step(const Dataset& rows);
  double step(const ArrayBatch& rows);

  /// A step for each batch of these rows, shuffled as `train` would in this epoch. Returns their mean loss.
  /// `on_progress` is called every few tens of milliseconds, and returns false to leave the rest out.
  double epoch(const Dataset& rows, const std::function<bool(const Progress&)>& on_progress = {});
  double epoch(const ArrayBatch& rows, const std::function<bool(const Progress&)>& on_progress = {});
  /// The batches that `train` makes of so many rows in an epoch, counted from 0, for its first member.
  [[nodiscard]] std::vector<std::vector<std::size_t>> batches(std::size_t rows, std::int64_t epoch) const;

  /// As `step`, but it does not wait for rows on the GPU. A step with a value that `step` would refuse, such as NaN, is
  /// skipped as if it had not been given.
  void queue(const ArrayBatch& rows);
  void queue(const Dataset& rows);
  /// Finishes the queued steps, and returns the mean loss of those since the last wait, or NaN if there were none.
  /// Throws InputError if some were skipped.
  double wait();

  /// The outputs that the next step finds for these rows, with its dropout and its batch's statistics: rows x
  /// `outputs()` logits, or for regression values in the targets' units. It needs no targets, and a lone member.
  [[nodiscard]] std::vector<float> forward(const Dataset& rows);
  /// `outputs` is in the same memory as the rows, and is ready in the order of their stream.
  void forward(const ArrayBatch& rows, std::span<float> outputs);
  /// Takes that step, given the gradient of your whole loss at those outputs, in the same memory as they are.
  void backward(const TensorView& gradient);

  /// Writes rows x `values()` of what `model().predict` gives, to the same memory as the rows are in.
  void predict(const ArrayBatch& rows, std::span<float> values);
  /// A copy of the weights as they are now, or of their moving average.
  [[nodiscard]] Model model();

  /// The steps taken since the trainer was first made.
  [[nodiscard]] std::int64_t steps();
  /// The next step's learning rate.
  [[nodiscard]] float lr();
  /// Replaces `TrainOptions::lr`, which the schedule still scales.
  void set_lr(float lr);

  [[nodiscard]] std::size_t outputs() const;
  [[nodiscard]] std::size_t values() const;
  /// Of a row in an `ArrayBatch`.
  [[nodiscard]] Shape input() const;
  /// The first step starts the engine, unless this has. A step with more rows than any before starts it anew.
  [[nodiscard]] EngineInfo engine();
  /// Which GPU takes an `ArrayBatch` that is `on_gpu`, or nothing if the engine or the encoding takes none.
  [[nodiscard]] std::optional<int> gpu();

 private:
  class Parts;
  explicit Trainer(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace snapfit
