#include <algorithm>
#include <mutex>

#include "engine/tiled/engine.hpp"
#include "engine/tiled/operations.hpp"

namespace snapfit::tiled {
namespace {

class TiledPredictor final : public Predictor {
 public:
  TiledPredictor(const PredictJob& job, const Variant& variant)
      : variant_(variant),
        plan_(job.graph, precision_for(job.runtime)),
        context_(gpu::open(job.runtime)),
        stream_(context_->make_stream()),
        arena_(context_.get()),
        capacity_(choose_capacity(job)),
        operations_(plan_, {.inference = capacity_}, variant, *context_, *stream_),
        features_(arena_.make<float>(std::size_t{capacity_} * job.graph.input.size())),
        packed_(arena_.make<float>(std::size_t{capacity_} * job.graph.outputs())) {
    for (const std::span<const float> values : job.members) {
      auto* parameters = arena_.make<float>(plan_.size());
      const Tensor operands = copy_bytes() == 0 ? Tensor{parameters} : arena_.make(plan_.size(), plan_.storage());
      stream_->upload(parameters, plan_.arrange(values).data(), plan_.size() * sizeof(float));
      operations_.refresh(members_.emplace_back(Weights{parameters, operands}));
    }
  }

  [[nodiscard]] EngineInfo info() const override {
    return {std::string(variant_.name), Device::cuda, plan_.precision(), context_->name()};
  }

  void forward(const Samples& samples, std::span<float> outputs) const override {
    const std::scoped_lock lock(mutex_);
    const std::size_t width = plan_.graph().outputs();
    Profiler unused(false, {});
    for (std::size_t first = 0; first < samples.rows; first += capacity_) {
      const auto rows = static_cast<u32>(lesser<std::size_t>(capacity_, samples.rows - first));
      stream_->upload(features_, samples.row(first), rows * samples.row_bytes());
      for (std::size_t member = 0; member < members_.size(); ++member) {
        operations_.begin({members_[member], rows});
        if (member == 0) operations_.load({.source = {features_, samples.type, nullptr, nullptr, unshuffled(nullptr)}});
        walk_forward(plan_.graph(), operations_, Mode::inference, unused);
        operations_.run(launch_for_threads(rows * width), PackOutputs{{}, operations_.outputs(), packed_});
        stream_->download(&outputs[(member * samples.rows + first) * width], packed_, rows * width * sizeof(float));
      }
    }
  }

 private:
  [[nodiscard]] std::size_t copy_bytes() const { return plan_.storage() == Storage::f32 ? 0 : plan_.size() * 2; }

  /// As many rows as are worth taking at once, and fit.
  [[nodiscard]] u32 choose_capacity(const PredictJob& job) const {
    constexpr std::size_t kValuesAtOnce = 64 << 20;
    constexpr std::size_t kUsualRows = 256;
    constexpr std::size_t kMostRows = 16384;
    const auto bytes_for = [&](u32 rows) {
      return Operations::bytes_needed(plan_, {.inference = rows}, variant_, context_->limits()) +
             sizeof(float) * rows * (job.graph.input.size() + job.graph.outputs()) +
             job.members.size() * (plan_.size() * sizeof(float) + copy_bytes());
    };
    const std::size_t wanted = std::clamp(job.expected_rows, kUsualRows, kMostRows);
    auto rows = static_cast<u32>(std::clamp<std::size_t>(kValuesAtOnce / plan_.row_values(), 1, wanted));
    while (rows > 1 && bytes_for(rows) > context_->free_memory() / 2) rows /= 2;
    require_memory(*context_, bytes_for(rows));
    return rows;
  }

  Variant variant_;
  Plan plan_;
  std::unique_ptr<gpu::Context> context_;
  std::unique_ptr<gpu::Stream> stream_;
  Arena arena_;
  u32 capacity_;
  mutable std::mutex mutex_;
  mutable Operations operations_;
  float* features_;
  float* packed_;
  std::vector<Weights> members_;
};

}  // namespace

std::unique_ptr<Predictor> make_predictor(const PredictJob& job, const Variant& variant) {
  return std::make_unique<TiledPredictor>(job, variant);
}

}  // namespace snapfit::tiled
