#include "train/trainer/fed_engine.hpp"

#include "core/limits.hpp"
#include "model/initial_weights.hpp"
#include "train/group_trainer.hpp"

namespace snapfit {

FedEngine::FedEngine(Job job, Notify explain)
    : job_(std::move(job)), own_objective_(job_.objective), explain_(std::move(explain)) {}

bool FedEngine::suits(const Need& need) const {
  return engine_ && need.rows <= job_.batching.size && need.type == job_.data.type &&
         need.takes_gradient == (job_.objective.is_gradient != 0);
}

void FedEngine::shape_job(const Need& need) {
  job_.data.rows = job_.batching.size = need.rows;
  job_.data.type = need.type;
  const int outputs = own_objective_.outputs;
  job_.objective =
      need.takes_gradient ? Objective{.outputs = outputs, .targets = outputs, .is_gradient = 1} : own_objective_;
  job_.target_scales.assign(job_.objective.targets, 1.F);
}

Engine& FedEngine::engine_for(const Need& need) {
  if (suits(need)) return *engine_;
  const Need before{job_.batching.size, job_.data.type, job_.objective.is_gradient != 0};
  Need wanted = need;
  // Batches that keep growing a little must not each start an engine.
  const u32 roomy = engine_ ? lesser<u32>(before.rows + before.rows / 4, limits::kArrayRows) : 0;
  wanted.rows = need.rows <= before.rows ? before.rows : greater(need.rows, roomy);
  if (engine_) {
    for (const int member : job_.all_members()) {
      for (const Slot slot : job_.updated_slots()) parked_[{member, slot}] = engine_->get(member, slot);
    }
    engine_.reset();
  }
  shape_job(wanted);
  try {
    const auto make = [&](const Backend& backend) {
      std::unique_ptr<Engine> fresh = start_engine(backend, job_);
      for (const auto& [key, values] : parked_) fresh->set(key.first, key.second, values);
      engine_ = std::move(fresh);
    };
    backend_ = start_backend(job_, make, explain_).backend;
  } catch (...) {
    shape_job(before);
    throw;
  }
  job_.runtime.keep_gpu = true;  // The caller's arrays may be there.
  parked_.clear();
  return *engine_;
}

Engine& FedEngine::engine() { return engine_ ? *engine_ : engine_for({.type = job_.data.type}); }

const Backend& FedEngine::backend() const { return backend_ != nullptr ? *backend_ : select_backend(job_); }

Weights FedEngine::get(int member, Slot slot) const {
  if (engine_) return engine_->get(member, slot);
  if (const auto found = parked_.find({member, slot}); found != parked_.end()) return found->second;
  Weights fresh(job_.graph.parameters);
  if (slot == Slot::parameters) draw_initial_weights(job_.graph, job_.init, job_.members[member].settings.seed, fresh);
  return fresh;
}

void FedEngine::set_lr(float lr) {
  for (Member& member : job_.members) member.settings.lr = lr;
}

}  // namespace snapfit
