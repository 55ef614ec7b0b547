// The backend of an engine that is only a runner.
#pragma once

#include "engine/element/engine.hpp"

namespace snapfit::element {

class RunnerBackend : public Backend {
 public:
  [[nodiscard]] Refusal why_not(const Job& job) const final { return why_not_with(job.runtime); }
  [[nodiscard]] Refusal why_not(const PredictJob& job) const final { return why_not_with(job.runtime); }
  [[nodiscard]] std::unique_ptr<Engine> make_engine(const Job& job) const final {
    return element::make_engine(job, make_runner(job.runtime));
  }
  [[nodiscard]] std::unique_ptr<Predictor> make_predictor(const PredictJob& job) const final {
    return element::make_predictor(job, make_runner(job.runtime));
  }

 private:
  [[nodiscard]] virtual Refusal why_not_with(const Runtime& runtime) const { return why_not_fp32(runtime); }
  [[nodiscard]] virtual std::unique_ptr<Runner> make_runner(const Runtime& runtime) const = 0;
};

}  // namespace snapfit::element
