// Predictions from the forward-only kernel.
#include <algorithm>
#include <mutex>
#include <numeric>

#include "engine/fused/engine.hpp"
#include "engine/fused/forward_pass.hpp"

namespace snapfit::fused {
namespace {

class FusedPredictor final : public Predictor {
 public:
  explicit FusedPredictor(const PredictJob& job)
      : gpu_(job.runtime),
        problem_(problem_of(job, gpu_.context().limits())),
        input_(job.graph.input),
        parameters_(job.graph.parameters),
        members_(job.members.size()),
        weights_(gpu_.context().allocate(members_.size() * parameters_ * sizeof(float))),
        pass_(gpu_, problem_, members_.size()) {
    std::iota(members_.begin(), members_.end(), 0);
    for (const int member : members_) {
      gpu_.stream().upload(weights_.as<float>() + member * parameters_, job.members[member].data(),
                           parameters_ * sizeof(float));
    }
  }

  [[nodiscard]] EngineInfo info() const override { return gpu_.info(pass_.plan()); }

  void forward(const Samples& samples, std::span<float> outputs) const override {
    if (samples.rows == 0) return;
    const std::scoped_lock lock(mutex_);
    const std::size_t width = problem_.objective.outputs;
    const std::size_t packed_bytes = pass_.plan().row_bytes();
    const std::size_t output_bytes = pass_.capacity() * width * sizeof(float);
    const std::size_t piece = std::clamp<std::size_t>(
        gpu_.scratch_budget() / (samples.row_bytes() + packed_bytes + output_bytes), 1, samples.rows);
    const gpu::Buffer raw = gpu_.context().allocate(piece * samples.row_bytes());
    const gpu::Buffer packed = gpu_.context().allocate(piece * packed_bytes);
    const gpu::Buffer results = gpu_.context().allocate(piece * output_bytes);
    const Packing packing{raw.as(),         samples.type, input_, problem_.precision, problem_.stack.input_chain,
                          packed.as<char>()};

    for (std::size_t first = 0; first < samples.rows; first += piece) {
      const std::size_t count = lesser(piece, samples.rows - first);
      const RowRange range{0, static_cast<i64>(count)};
      gpu_.stream().upload(raw.as(), samples.row(first), count * samples.row_bytes());
      gpu_.prepare("pack_rows", 32 * range.count, PackRowsArguments{packing, range});
      for (std::size_t member = 0; member < members_.size(); member += pass_.capacity()) {
        const std::size_t teams = lesser(pass_.capacity(), members_.size() - member);
        pass_.publish({{weights_.as<float>()}, parameters_}, std::span(members_).subspan(member, teams));
        pass_.run({.features = packed.as<char>(), .packed_range = 1, .range = range, .outputs = results.as<float>()});
        for (std::size_t team = 0; team < teams; ++team) {
          gpu_.stream().download(&outputs[((member + team) * samples.rows + first) * width],
                                 results.as<float>() + team * count * width, count * width * sizeof(float));
        }
      }
    }
  }

 private:
  Gpu gpu_;
  Problem problem_;
  Extent input_;
  i64 parameters_;
  std::vector<int> members_;
  gpu::Buffer weights_;
  mutable std::mutex mutex_;
  mutable ForwardPass pass_;
};

}  // namespace

std::unique_ptr<Predictor> make_predictor(const PredictJob& job) { return std::make_unique<FusedPredictor>(job); }

}  // namespace snapfit::fused
