#include "engine/gpu/job_data.hpp"

#include "engine/gpu/row_stream.hpp"

namespace snapfit::gpu {
namespace {

/// A fed job's rows go to the device in pieces of about this size.
constexpr std::size_t kFedBytes = 4 << 20;

/// What may be filled with rows. Graphs and kernels that are loaded later need a little too.
std::size_t room_in(const Context& context) {
  constexpr std::size_t kMostReserved = 512 << 20;
  const std::size_t free = context.free_memory();
  return free - lesser(free / 16, kMostReserved);
}

std::size_t bytes_of(const Job& job, const Samples& samples) {
  return samples.rows == 0 ? 0 : RowLayout(samples, job.objective.targets, samples.rows).bytes;
}

}  // namespace

JobData::JobData(const Job& job, Context& context, Stream& stream, Profiler& profiler, OwnFeatures own)
    : job_(job), context_(context), stream_(stream), profiler_(profiler) {
  place_members();
  if (job.is_fed) return;
  const std::size_t room = room_in(context);
  const bool shares_rows = job.validation.features == job.data.features;
  const std::size_t validation_bytes = shares_rows ? 0 : bytes_of(job, job.validation);
  const std::size_t least_to_stream = RowStream::least_bytes(job);
  const bool fits = bytes_of(job, job.data) + validation_bytes <= greater(room, least_to_stream);
  if (own.training || own.validation || (job.runtime.streaming == Streaming::automatic && fits)) {
    training_ = place(job.data, !own.training);
    validation_ = place(job.validation, !own.validation);
    return;
  }
  const bool keeps_validation = !shares_rows && 2 * validation_bytes + least_to_stream <= room;
  if (keeps_validation) validation_ = place(job.validation);
  profiler.measure(Phase::allocation, {}, [&] {
    row_stream_ =
        std::make_unique<RowStream>(job, context, stream, profiler, room - (keeps_validation ? validation_bytes : 0));
  });
}

JobData::~JobData() = default;

void JobData::place_members() {
  const auto place_subset = [&](const RowSubset& subset) {
    return subset ? static_cast<const u32*>(place(subset->data(), subset->size() * sizeof(u32))) : nullptr;
  };
  for (const Member& member : job_.members) {
    host_members_.push_back({member.settings, place_subset(member.rows), place_subset(member.validation_rows),
                             count_rows(member.rows, job_.data), count_rows(member.validation_rows, job_.validation)});
  }
  members_ = static_cast<const DeviceMember*>(place(host_members_.data(), std::span(host_members_).size_bytes()));
}

DeviceRows JobData::place(const Samples& samples, bool with_features) {
  const std::size_t column_bytes = samples.rows * sizeof(float);
  return {.features = with_features ? place(samples.features.get(), samples.rows * samples.row_bytes(), kFeatureSlack)
                                    : nullptr,
          .targets = static_cast<const float*>(place(samples.targets.get(), job_.objective.targets * column_bytes)),
          .weights = static_cast<const float*>(place(samples.weights.get(), column_bytes))};
}

const void* JobData::place(const void* host, std::size_t bytes, std::size_t slack) {
  if (host == nullptr || bytes == 0) return nullptr;
  Buffer& copy = copies_[{host, bytes + slack}];
  if (copy.bytes() == 0) {
    profiler_.measure(Phase::allocation, {}, [&] { copy = context_.allocate(bytes + slack); });
    profiler_.measure(Phase::host_to_device, {}, [&] {
      stream_.upload(copy.as(), host, bytes);
      stream_.zero(copy.as<char>() + bytes, slack);
    });
  }
  return copy.as();
}

void JobData::renew_rates() {
  if (host_members_.front().settings.lr == job_.members.front().settings.lr) return;
  for (std::size_t i = 0; i < host_members_.size(); ++i) host_members_[i].settings = job_.members[i].settings;
  const std::size_t bytes = std::span(host_members_).size_bytes();
  stream_.upload(copies_.at({host_members_.data(), bytes}).as(), host_members_.data(), bytes);
}

DeviceRows JobData::send(const Feed& feed, StepRange steps) {
  const u32 each = static_cast<u32>(steps.count) * feed.batch;
  const bool has_own_rows = feed.member_stride > 0;
  const RowLayout layout(feed.samples, job_.objective.targets, each * (has_own_rows ? job_.members.size() : 1));
  if (fed_.bytes() < layout.bytes) fed_ = context_.allocate(layout.bytes);
  gathered_.resize(fed_.bytes());
  const std::size_t start = (steps.first - feed.steps.first) * feed.batch;
  const auto choose = [&](std::size_t first, std::span<u32> chosen) {
    for (std::size_t i = first; i < first + chosen.size(); ++i) {
      const std::size_t place = start + i / each * feed.member_stride + i % each;
      chosen[i - first] = feed.order != nullptr ? feed.order[place] : static_cast<u32>(place);
    }
  };
  gather_rows(feed.samples, layout, choose, job_.runtime.threads, gathered_.data());
  stream_.upload(fed_.as(), gathered_.data(), layout.bytes);
  DeviceRows rows = layout.view(fed_.as<char>());
  rows.first_step = steps.first;
  rows.member_stride = has_own_rows ? each : 0;
  rows.gathered = true;
  return rows;
}

float* JobData::room_for_outputs(const Feed& feed, float* outputs) {
  if (feed.on_device) return outputs;
  if (outputs_.bytes() == 0) outputs_ = context_.allocate(job_.data.rows * job_.objective.outputs * sizeof(float));
  return outputs_.as<float>();
}

void JobData::deliver_outputs(const Feed& feed, float* outputs) {
  if (feed.on_device) return stream_.synchronize();
  stream_.download(outputs, outputs_.as(), sizeof(float) * feed.batch * job_.objective.outputs);
}

void JobData::for_each_training_chunk(std::span<const int> members, StepRange steps,
                                      const std::function<void(const TrainingChunk&)>& work, const Feed* feed) {
  if (members.empty()) return;
  if (feed != nullptr) {
    renew_rates();
    const Samples& samples = feed->samples;
    if (feed->on_device) {
      return work({0,
                   members,
                   steps,
                   {samples.features.get(), samples.targets.get(), samples.weights.get(), feed->steps.first,
                    feed->member_stride, true}});
    }
    const std::size_t step_rows = feed->batch * (feed->member_stride > 0 ? members.size() : 1);
    const std::size_t fitting = RowLayout::rows_in(kFedBytes, samples, job_.objective.targets) / step_rows;
    const i64 most = greater<i64>(1, static_cast<i64>(fitting));
    for (i64 first = steps.first; first < steps.end(); first += most) {
      const StepRange some{first, lesser(most, steps.end() - first)};
      work({0, members, some, send(*feed, some)});
    }
    return;
  }
  if (streams()) return row_stream_->train(members, steps, work);
  work({0, members, steps, training_});
}

void JobData::for_each_validation_chunk(std::span<const int> members,
                                        const std::function<void(const ValidationChunk&)>& work) {
  u32 most = 0;
  for (const int member : members) most = greater(most, job_.validation_rows_of(member));
  if (most == 0) return;
  if (streams() && validation_.features == nullptr) return row_stream_->validate(members, work);
  work({0, members, most, validation_});
}

}  // namespace snapfit::gpu
