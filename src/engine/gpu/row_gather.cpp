#include "engine/gpu/row_gather.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <array>
#include <bit>
#include <cstring>

#include "core/parallel.hpp"
#include "engine/cpu/team.hpp"

namespace snapfit::gpu {
namespace {

constexpr std::size_t kAlignment = 256;
constexpr std::size_t kTaskBytes = 256 << 10;
constexpr std::size_t kCacheLine = 64;
/// How far ahead to ask for rows, since shuffled rows defeat the hardware's prefetching.
constexpr std::size_t kLookAheadBytes = 2048;

/// Copies a cache line past the caches: only the GPU will read it.
void write_line(char* destination, const char* source) {
#ifdef __SSE2__
  for (std::size_t i = 0; i < kCacheLine; i += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(destination + i),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + i)));
  }
#else
  std::memcpy(destination, source, kCacheLine);
#endif
}

/// Copies `source` while asking for the same bytes of `upcoming`.
void copy_row(char* destination, const char* source, const char* upcoming, std::size_t bytes) {
  std::size_t done = lesser(bytes, -std::bit_cast<std::size_t>(destination) % kCacheLine);
  __builtin_prefetch(upcoming);
  __builtin_prefetch(upcoming + bytes - 1);
  std::memcpy(destination, source, done);
  for (; done + kCacheLine <= bytes; done += kCacheLine) {
    __builtin_prefetch(upcoming + done);
    write_line(destination + done, source + done);
  }
  std::memcpy(destination + done, source + done, bytes - done);
}

void copy_rows(const void* source, std::size_t row_bytes, std::span<const u32> rows, char* destination) {
  const auto at = [&](u32 row) { return static_cast<const char*>(source) + (row == kNoRow ? 0 : row * row_bytes); };
  const std::size_t ahead = ceil_div(kLookAheadBytes, greater(row_bytes, kCacheLine));
  for (std::size_t i = 0; i < rows.size(); ++i, destination += row_bytes) {
    if (rows[i] == kNoRow) {
      std::memset(destination, 0, row_bytes);
    } else {
      copy_row(destination, at(rows[i]), at(rows[lesser(i + ahead, rows.size() - 1)]), row_bytes);
    }
  }
#ifdef __SSE2__
  _mm_sfence();
#endif
}

}  // namespace

RowLayout::RowLayout(const Samples& samples, int targets_per_row, std::size_t row_count)
    : targets(targets_per_row),
      rows(row_count),
      targets_offset(round_up(rows * samples.row_bytes() + kFeatureSlack, kAlignment)),
      weights_offset(round_up(targets_offset + rows * targets * sizeof(float), kAlignment)),
      bytes(weights_offset + (samples.weights ? round_up(rows * sizeof(float), kAlignment) : 0)) {}

std::size_t RowLayout::rows_in(std::size_t room, const Samples& samples, int targets_per_row) {
  const std::size_t padding = kFeatureSlack + 3 * kAlignment;
  const std::size_t each = samples.row_bytes() + (targets_per_row + (samples.weights ? 1 : 0)) * sizeof(float);
  return room > padding ? (room - padding) / each : 0;
}

DeviceRows RowLayout::view(const char* block) const {
  return {.features = block,
          .targets = reinterpret_cast<const float*>(block + targets_offset),
          .weights = bytes > weights_offset ? reinterpret_cast<const float*>(block + weights_offset) : nullptr};
}

void gather_rows(const Samples& samples, const RowLayout& layout, const ChooseRows& choose, int threads, char* block) {
  const std::size_t row_bytes = samples.row_bytes();
  const std::size_t target_bytes = layout.targets * sizeof(float);
  const std::size_t task_rows = ceil_div(kTaskBytes, greater<std::size_t>(row_bytes, kCacheLine));
  // A chunk lasts a millisecond or two, so threads that are started afresh for each would come too late.
  const cpu::Team team(threads > 0 ? threads : available_threads());
  const auto tasks = static_cast<i64>(ceil_div(layout.rows, task_rows));
  team.run(tasks, static_cast<i64>(layout.bytes), [&](i64 task, int /*worker*/) {
    const std::size_t first = task * task_rows;
    std::array<u32, kTaskBytes / kCacheLine> room;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled next
    const std::span rows(room.data(), lesser(task_rows, layout.rows - first));
    choose(first, rows);
    copy_rows(samples.features.get(), row_bytes, rows, block + first * row_bytes);
    copy_rows(samples.targets.get(), target_bytes, rows, block + layout.targets_offset + first * target_bytes);
    if (samples.weights) {
      copy_rows(samples.weights.get(), sizeof(float), rows, block + layout.weights_offset + first * sizeof(float));
    }
  });
  std::memset(block + layout.rows * row_bytes, 0, kFeatureSlack);
}

}  // namespace snapfit::gpu
