#include "engine/fused/operands.hpp"

#include <algorithm>

namespace snapfit::fused {

Operands::Operands(const Gpu& gpu, const Job& job, const Problem& problem, std::size_t step_rows, std::size_t steps)
    : gpu_(gpu),
      job_(job),
      problem_(problem),
      training_expansion_(job.data, gpu.context(), gpu.stream()),
      validation_expansion_(job.validation, gpu.context(), gpu.stream()) {
  const std::size_t row_bytes = problem.program.row_bytes();
  const Chain& chain = problem.program.input_chain;
  const bool varies =
      job.is_fed || changes_images(job.augment) ||
      std::any_of(chain.links, chain.links + chain.count, [](const Pointwise& link) { return link.mask >= 0; });
  // With half of the memory to spare, the rest of the data is sure to stay on the device too.
  const std::size_t target_bytes = (job.objective.targets + 1) * sizeof(float);
  const std::size_t needed = job.data.rows * (job.data.row_bytes() + row_bytes + target_bytes) +
                             job.validation.rows * (job.validation.row_bytes() + row_bytes + target_bytes);
  if (job.runtime.streaming == Streaming::automatic && needed < gpu.context().free_memory() / 2) {
    if (!varies) whole_training_ = gpu.context().allocate(job.data.rows * row_bytes);
    if (!varies && job.validation.features == job.data.features && job.validation.rows == job.data.rows) {
      whole_validation_ = whole_training_;
    } else if (job.validation.rows > 0) {
      whole_validation_ = gpu.context().allocate(job.validation.rows * row_bytes);
    }
  }
  if (!packs_training_whole()) {
    scratch_rows_ = greater(step_rows, gpu.scratch_budget(steps * step_rows * row_bytes) / row_bytes);
    scratch_ = gpu.context().allocate(scratch_rows_ * row_bytes);
  }
}

void Operands::pack_whole() const {
  if (packs_training_whole()) pack_from_host(job_.data, whole_training_);
  if (packs_validation_whole() && whole_validation() != whole_training())
    pack_from_host(job_.validation, whole_validation_);
}

const char* Operands::pack_batches(const gpu::DeviceRows& rows, const Agenda& agenda, const Teams& teams) const {
  gpu_.prepare(
      "pack_batches", 32 * agenda.rows(teams.count),
      PackBatchesArguments{packing(rows.features, job_.data, scratch_.as<char>()), agenda, teams, job_.augment});
  return scratch_.as<char>();
}

const char* Operands::pack_range(const gpu::DeviceRows& rows, const RowRange& range,
                                 const gpu::DeviceMember* member) const {
  gpu_.prepare("pack_rows", 32 * range.count,
               PackRowsArguments{packing(rows.features, job_.validation, scratch_.as<char>()), range, member});
  return scratch_.as<char>();
}

Packing Operands::packing(const void* features, const Samples& samples, char* packed) const {
  Packing packing = problem_.program.packing(features, samples.type, problem_.precision, packed);
  packing.expansion = (&samples == &job_.data ? training_expansion_ : validation_expansion_).view();
  return packing;
}

void Operands::pack_from_host(const Samples& samples, const gpu::Buffer& buffer) const {
  const Program& program = problem_.program;
  const std::size_t most = std::clamp<std::size_t>(gpu_.scratch_budget() / samples.row_bytes(), 1, samples.rows);
  const gpu::Buffer piece = gpu_.context().allocate(most * samples.row_bytes());
  for (std::size_t first = 0; first < samples.rows; first += most) {
    const std::size_t count = lesser(most, samples.rows - first);
    gpu_.stream().upload(piece.as(), samples.row(first), count * samples.row_bytes());
    char* packed = buffer.as<char>() + first * program.row_bytes();
    const RowRange range{0, static_cast<i64>(count)};
    gpu_.prepare("pack_rows", 32 * range.count, PackRowsArguments{packing(piece.as(), samples, packed), range});
  }
  gpu_.stream().synchronize();
}

}  // namespace snapfit::fused
