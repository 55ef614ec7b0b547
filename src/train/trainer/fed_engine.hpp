// An engine for batches whose size, type and loss are not known in advance.
#pragma once

#include <map>
#include <memory>
#include <utility>

#include "engine/engine.hpp"
#include "trained/model_parts.hpp"

namespace snapfit {

/// An engine is planned for one kind of batch. This starts one when it is first needed, and moves the state to a new
/// one when a batch does not suit it.
class FedEngine {
 public:
  /// `job` is fed. Its members start from their initial weights.
  FedEngine(Job job, Notify explain);
  FedEngine(const FedEngine&) = delete;
  FedEngine& operator=(const FedEngine&) = delete;
  ~FedEngine() = default;

  struct Need {
    u32 rows = 1;
    ElementType type = ElementType::f32;
    bool takes_gradient = false;
  };
  [[nodiscard]] bool suits(const Need& need) const;
  /// If it throws, the state is as it was.
  Engine& engine_for(const Need& need);
  /// Whichever there is.
  Engine& engine();

  [[nodiscard]] const Job& job() const { return job_; }
  /// The engine's, or the one that would be tried first.
  [[nodiscard]] const Backend& backend() const;

  [[nodiscard]] Weights get(int member, Slot slot) const;
  /// Only before the first engine starts.
  void set(int member, Slot slot, Weights values) { parked_[{member, slot}] = std::move(values); }
  void set_lr(float lr);

 private:
  void shape_job(const Need& need);

  Job job_;
  Objective own_objective_;
  Notify explain_;
  const Backend* backend_ = nullptr;
  std::unique_ptr<Engine> engine_;
  std::map<std::pair<int, Slot>, Weights> parked_;  ///< The state while there is no engine, where it is not fresh.
};

}  // namespace snapfit
