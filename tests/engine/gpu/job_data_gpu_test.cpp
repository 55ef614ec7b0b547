#include <gtest/gtest.h>

#include <map>

#include "engine/gpu/job_data.hpp"
#include "engine/gpu/member_state.hpp"
#include "engine/reference/backend.hpp"
#include "support/errors.hpp"
#include "support/gpu.hpp"
#include "support/jobs.hpp"

namespace snapfit::test {
namespace {

using Bytes = std::vector<char>;

Job job_with(Streaming streaming, std::size_t cap, bool bytes = false) {
  Job job = make_job({.model = "dense(2)",
                      .input = {301},
                      .batch = 10,
                      .rows = 204,
                      .loss = Loss::mse,
                      .steps = 50,
                      .members = 3,
                      .bytes = bytes,
                      .weighted = !bytes});
  job.runtime = {.gpu_memory = cap, .streaming = streaming};
  return job;
}

/// Stands for an engine. As a kernel would, it reads rows on the stream, and waits only at the end of a call.
class Reader {
 public:
  explicit Reader(const Job& job) : job_(job) {}

  [[nodiscard]] bool streams() const { return data_.streams(); }
  [[nodiscard]] int chunks() const { return chunks_; }

  void train(const std::vector<int>& members, StepRange steps) {
    std::map<int, i64> done;
    data_.for_each_training_chunk(members, steps, [&](const gpu::TrainingChunk& chunk) {
      ++chunks_;
      for (int position = 0; const int member : chunk.members) {
        EXPECT_EQ(members[chunk.first_position + position], member);
        EXPECT_EQ(chunk.steps.first, steps.first + done[member]);
        done[member] += chunk.steps.count;
        for (i64 step = chunk.steps.first; step < chunk.steps.end(); ++step)
          read_batch(chunk.rows, position, member, step);
        ++position;
      }
    });
    for (const int member : members) EXPECT_EQ(done[member], steps.count);
    compare();
  }

  void validate(const std::vector<int>& members) {
    std::map<int, u32> done;
    data_.for_each_validation_chunk(members, [&](const gpu::ValidationChunk& chunk) {
      EXPECT_EQ(members[chunk.first_position], chunk.members[0]);
      for (const int member : chunk.members) {
        const RowSubset& subset = job_.members[member].validation_rows;
        for (u32 i = 0; i < (chunk.rows.gathered ? chunk.count : job_.validation_rows_of(member));
             ++i, ++done[member]) {
          const u32 row = subset ? subset->at(done[member]) : done[member];
          read_row(chunk.rows, chunk.rows.gathered ? i : row, job_.validation, row);
        }
      }
    });
    for (const int member : members) EXPECT_EQ(done[member], job_.validation_rows_of(member));
    compare();
  }

 private:
  void read_batch(const gpu::DeviceRows& rows, int position, int member, i64 step) {
    const Batch batch = batch_at(job_.batching, job_.rows_of(member), step);
    const RowOrder order = job_.row_order(member, batch.epoch);
    for (u32 i = 0; i < batch.rows; ++i) {
      const u32 row = order(batch.first + i);
      read_row(rows, rows.gathered ? rows.gathered_batch(job_.batching, position, step) + i : row, job_.data, row);
    }
  }

  void read_row(const gpu::DeviceRows& rows, std::size_t place, const Samples& samples, u32 row) {
    const int targets = job_.objective.targets;
    read(static_cast<const char*>(rows.features) + place * samples.row_bytes(), samples.row(row), samples.row_bytes());
    read(rows.targets + place * targets, samples.target(row, targets), targets * sizeof(float));
    ASSERT_EQ(rows.weights != nullptr, samples.weights != nullptr);
    if (samples.weights) read(rows.weights + place, samples.weights.get() + row, sizeof(float));
  }

  void read(const void* device, const void* host, std::size_t bytes) {
    stream_->copy(seen_.as<char>() + expected_.size(), device, bytes);
    expected_.insert(expected_.end(), static_cast<const char*>(host), static_cast<const char*>(host) + bytes);
  }

  void compare() {
    Bytes seen(expected_.size());
    stream_->download(seen.data(), seen_.as(), seen.size());
    EXPECT_TRUE(seen == expected_);
    expected_.clear();
  }

  const Job& job_;
  gpu::Buffer seen_ = gpu::open({})->allocate(2 << 20);
  std::unique_ptr<gpu::Context> context_ = gpu::open(job_.runtime);
  std::unique_ptr<gpu::Stream> stream_ = context_->make_stream();
  Profiler profiler_{false, {}};
  gpu::JobData data_{job_, *context_, *stream_, profiler_};
  Bytes expected_;
  int chunks_ = 0;
};

/// Calls that go on from the last, change members, jump, follow validation and pass the planned end.
void read_as_a_trainer_might(Reader& reader) {
  reader.train({0, 1, 2}, {0, 1});
  reader.train({0, 1, 2}, {1, 29});
  reader.validate({0, 2, 1});
  reader.train({0, 1, 2}, {30, 3});
  reader.train({2, 1}, {33, 8});
  reader.train({2, 1}, {5, 2});
  reader.train({1}, {45, 5});
  reader.train({1}, {50, 20});
}

TEST(JobData, StaysOnTheDeviceWhenItFits) {
  SNAPFIT_NEED_GPU();
  const Job job = job_with(Streaming::automatic, 400'000);
  Reader reader(job);
  EXPECT_FALSE(reader.streams());
  read_as_a_trainer_might(reader);
  EXPECT_EQ(reader.chunks(), 7);
}

TEST(JobData, StreamsEveryMembersRowsInOrder) {
  SNAPFIT_NEED_GPU();
  // The caps leave room for a step of one member, of two, and for several steps of all three.
  for (const Job& job : {job_with(Streaming::automatic, 50'000), job_with(Streaming::automatic, 100'000),
                         job_with(Streaming::overlapped, 400'000), job_with(Streaming::blocking, 400'000),
                         job_with(Streaming::overlapped, 0), job_with(Streaming::automatic, 70'000, true)}) {
    SCOPED_TRACE(job.runtime.gpu_memory);
    Reader reader(job);
    EXPECT_TRUE(reader.streams());
    read_as_a_trainer_might(reader);
  }
}

TEST(JobData, ValidationThatSharesTheRowsTakesNoMemory) {
  SNAPFIT_NEED_GPU();
  for (const std::size_t cap : {280'000, 200'000}) {
    Job job = job_with(Streaming::automatic, cap);
    job.validation = job.data;
    Reader reader(job);
    EXPECT_EQ(reader.streams(), cap < job.data.rows * job.data.row_bytes());
    read_as_a_trainer_might(reader);
  }
}

TEST(JobData, ABatchThatCannotFitIsAnError) {
  SNAPFIT_NEED_GPU();
  const Job job = job_with(Streaming::automatic, 30'000);
  EXPECT_TRUE(fails_with<DeviceError>([&] { const Reader reader(job); }, {"needs at least", "30000 bytes"}));
}

TEST(MemberState, StartsAsTheReferenceAndKeepsOnlyTheNamedMembers) {
  SNAPFIT_NEED_GPU();
  const Job job = make_job({.model = "dense(3)", .input = {5}, .settings = {.momentum = 0.9F}, .members = 4});
  const auto context = gpu::open({});
  const auto stream = context->make_stream();
  Profiler profiler(false, {});
  gpu::MemberState state(job, *context, *stream, profiler);
  const auto reference = reference_backend().make_engine(job);
  const std::vector<int> kept = {0, 1, 3};
  state.keep_best(kept);
  reference->keep_best(kept);
  state.set(1, Slot::first_moment, reference->get(0, Slot::parameters));
  reference->set(1, Slot::first_moment, reference->get(0, Slot::parameters));
  EXPECT_EQ(state.at(0, Slot::second_moment), nullptr);
  for (const int member : all_members(job)) {
    for (const Slot slot : {Slot::parameters, Slot::first_moment, Slot::best}) {
      EXPECT_EQ(state.get(member, slot), reference->get(member, slot)) << member;
    }
  }
}

}  // namespace
}  // namespace snapfit::test
