#include "engine/gpu/member_state.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "model/initial_weights.hpp"

namespace snapfit::gpu {
namespace {

constexpr i64 kAlignedFloats = 64;
/// Bounds the host memory that a large sweep's initial weights pass through.
constexpr std::size_t kFloatsPerUpload = 16 << 20;

}  // namespace

MemberState::MemberState(const Job& job, Context& context, Stream& stream, Profiler& profiler,
                         const Arrangement* arrangement)
    : stream_(stream),
      profiler_(profiler),
      arrangement_(arrangement),
      parameters_(arrangement != nullptr ? arrangement->size() : job.graph.parameters),
      stride_(round_up(greater<i64>(static_cast<i64>(parameters_), 1), kAlignedFloats)),
      result_slot_(job.result_slot()) {
  for (const Slot slot : job.slots()) {
    Buffer& buffer = slots_[static_cast<std::size_t>(slot)];
    buffer = context.allocate(job.members.size() * stride_ * sizeof(float));
    if (slot != Slot::parameters) stream.zero(buffer.as(), buffer.bytes());
  }
  draw_weights(job);
}

void MemberState::draw_weights(const Job& job) {
  const auto stride = static_cast<std::size_t>(stride_);
  const std::size_t group = lesser(job.members.size(), ceil_div(kFloatsPerUpload, stride));
  std::vector<float> weights(group * stride);
  for (std::size_t first = 0; first < job.members.size(); first += group) {
    const std::size_t count = lesser(group, job.members.size() - first);
    parallel_for(count, job.runtime.threads, [&](std::size_t i) {
      const std::span<float> own = std::span(weights).subspan(i * stride, job.graph.parameters);
      draw_initial_weights(job.graph, job.init, job.members[first + i].settings.seed, own);
      if (arrangement_ != nullptr) std::ranges::copy(arrangement_->arrange(own), &weights[i * stride]);
    });
    stream_.upload(at(static_cast<int>(first), Slot::parameters), weights.data(), count * stride * sizeof(float));
  }
}

float* MemberState::at(int member, Slot slot) const {
  auto* all = slots_[static_cast<std::size_t>(slot)].as<float>();
  return all == nullptr ? nullptr : all + member * stride_;
}

std::vector<float> MemberState::get(int member, Slot slot) const {
  std::vector<float> values(parameters_);
  profiler_.measure(Phase::device_to_host, {},
                    [&] { stream_.download(values.data(), at(member, slot), parameters_ * sizeof(float)); });
  return arrangement_ != nullptr ? arrangement_->restore(values) : std::move(values);
}

void MemberState::set(int member, Slot slot, std::span<const float> values) {
  std::vector<float> arranged;
  if (arrangement_ != nullptr) values = arranged = arrangement_->arrange(values);
  profiler_.measure(Phase::host_to_device, {},
                    [&] { stream_.upload(at(member, slot), values.data(), values.size_bytes()); });
}

void MemberState::keep_best(std::span<const int> members) {
  while (!members.empty()) {
    std::size_t run = 1;
    while (run < members.size() && members[run] == members[run - 1] + 1) ++run;
    stream_.copy(at(members[0], Slot::best), at(members[0], result_slot_), run * stride_ * sizeof(float));
    members = members.subspan(run);
  }
}

void MemberState::undoing(Context& context, const std::function<void()>& work) {
  const std::size_t bytes = stride_ * sizeof(float);
  if (saved_.bytes() == 0) saved_ = context.allocate(kMaxSlots * bytes);
  const auto for_slots = [&](auto visit) {
    char* kept = saved_.as<char>();
    for (const Buffer& slot : std::span(slots_).first(static_cast<std::size_t>(Slot::best))) {
      if (slot.bytes() > 0) visit(slot.as(), kept);
      kept += bytes;
    }
  };
  for_slots([&](void* own, void* kept) { stream_.copy(kept, own, bytes); });
  work();
  for_slots([&](void* own, void* kept) { stream_.copy(own, kept, bytes); });
}

}  // namespace snapfit::gpu
