// What a `Trainer` keeps, and the ways to come by it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "snapfit/trainer.hpp"
#include "store/safetensors.hpp"
#include "train/problem.hpp"
#include "train/trainer/fed_engine.hpp"

namespace snapfit {

/// Later rows are weighed as the first were, so that a weight means the same in every batch.
struct RowWeighting {
  double mean = 1;
  std::vector<double> class_totals{};  ///< Empty unless the classes are balanced.
};

struct TrainerState {
  Design design;
  Hyper hyper;  ///< The first member's. The job has the counts of steps.
  TrainingRecord record;
  RowWeighting weighting;
  std::unique_ptr<FedEngine> engine;
  /// Where the random streams stand. A warm start goes on from its model's.
  i64 step = 0;
  i64 epoch = 0;

  [[nodiscard]] const Job& job() const { return engine->job(); }
  [[nodiscard]] const Settings& settings() const { return job().members.front().settings; }
  [[nodiscard]] i64 steps_taken() const { return step - settings().first_step; }
  /// The weights that predict.
  [[nodiscard]] Slot result_slot() const { return steps_taken() > 0 ? job().result_slot() : Slot::parameters; }
  /// Throws DivergedError if a weight is NaN or huge. A checkpoint needs `every_digit`.
  [[nodiscard]] Model model(Slot slot, bool every_digit) const;
};

// In setup.cpp.
TrainerState start_state(const Network& network, const Dataset& first, const TrainOptions& options,
                         const TrainerOptions& more);
TrainerState start_state(const Network& network, const Shape& input, const TrainOptions& options,
                         const TrainerOptions& more);
TrainerState start_state(const Model& model, const TrainOptions& options, const TrainerOptions& more);

/// A fed job for steps of up to `rows` rows. The counts of steps in `hyper.settings` are kept.
Job fed_job(const Design& design, const Hyper& hyper, std::size_t members, u32 rows, const TrainOptions& options);

// In state_file.cpp.
std::string state_to_bytes(const TrainerState& state);
/// An InputError names `source`.
TrainerState state_from_bytes(const std::string& source, std::string_view bytes, const Runtime& runtime);
/// What that does once the checksum holds. It trusts nothing in `file`.
TrainerState state_from_tensors(const TensorFile& file, const Runtime& runtime);

}  // namespace snapfit
