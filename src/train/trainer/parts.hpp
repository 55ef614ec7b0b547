// The inside of a `Trainer`. Its steps are in steps.cpp, and the rest in trainer.cpp.
#pragma once

#include <optional>

#include "train/trainer/gpu_rows.hpp"
#include "train/trainer/row_coder.hpp"

namespace snapfit {

/// While steps are queued on the GPU, another thread owns the engine and the counts. `settle` takes them back.
class Trainer::Parts {
 public:
  Parts(TrainerState state, Notify notify);

  /// Takes the queued steps.
  TrainerState& settle();
  /// For what no step changes.
  [[nodiscard]] const TrainerState& fixed() const { return state_; }
  /// Every call with rows starts here. It throws during an epoch, whose rows the coder may hold.
  [[nodiscard]] RowCoder& coder();
  [[nodiscard]] const Notify& notify() const { return notify_; }
  /// For a single step, where looking through images for their range would take much of its time.
  [[nodiscard]] const Notify& step_notify() const { return step_notify_; }
  /// Says so if some queued steps were skipped and nobody has waited.
  void mention_skipped() const;
  [[nodiscard]] Refusal why_no_gpu_rows() const;

  using OnProgress = std::function<bool(const Progress&)>;
  double step(const Samples& rows, bool on_gpu = false);
  double step(const ArrayBatch& batch);
  double epoch(const Samples& rows, const OnProgress& on_progress);
  double epoch(const ArrayBatch& batch, const OnProgress& on_progress);
  void queue(const ArrayBatch& batch);
  /// For rows in main memory, whose step is taken at once. It is skipped if `encode` refuses them.
  void queue(const std::function<Samples()>& encode);
  double wait();
  void forward(const Samples& rows, std::span<float> outputs);
  void forward(const ArrayBatch& batch, std::span<float> outputs);
  void backward(const TensorView& gradient);
  void predict(const ArrayBatch& batch, std::span<float> values);
  /// Of the present weights.
  const Model& model();

 private:
  /// The rows of a `forward` that waits for its gradient.
  struct Rehearsal {
    Samples rows;
    std::vector<float> outputs;  ///< The network's own. Empty on the GPU.
    void* stream = nullptr;
  };

  /// What the queued steps have come to since the last wait.
  struct Tally {
    i64 steps = 0;
    double loss = 0;
    double rows = 0;
    i64 skipped = 0;
    std::string first_fault{};
  };

  void require_steps(i64 steps, u32 fewest_rows) const;
  GpuRows& gpu_rows(const FedEngine::Need& need, void* stream);
  /// Takes the steps, which start with the next one. Returns the sum of the rows' losses for the mean member.
  double feed(Feed rows, bool is_gradient = false);
  /// `take(order, feed)` completes a feed whose rows are those in `order`, and takes its steps.
  double run_epoch(u32 rows, const OnProgress& on_progress,
                   const std::function<double(std::span<const u32>, Feed)>& take);
  [[nodiscard]] Batching batching(std::size_t rows) const;
  void start_rehearsal(u32 rows, std::size_t room);
  void take_queued(const Samples& rows, i64 steps, bool on_gpu);
  void note_skipped(i64 number, const std::string& fault);

  friend class Trainer;

  TrainerState state_;
  Notify notify_;
  Notify step_notify_;
  RowCoder coder_;
  std::optional<Model> model_;
  std::optional<Rehearsal> rehearsal_;
  Tally tally_;
  i64 unsettled_ = 0;   ///< Queued since the last `settle`.
  i64 settled_at_ = 0;  ///< The steps that had been taken then.
  double step_seconds_ = 0;
  bool is_reporting_ = false;
  std::unique_ptr<GpuRows> gpu_;  ///< Last, since its thread uses the rest.
};

}  // namespace snapfit
