#include "train/copies.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "core/format.hpp"

namespace snapfit {
namespace {

std::size_t mixed(std::size_t hash, std::string_view bytes) { return 31 * hash + std::hash<std::string_view>()(bytes); }

struct RowBytes {
  std::string_view inputs;
  std::string_view targets;

  /// Copies differ in their last `statistics`, which leave out their own folds.
  RowBytes(const Samples& samples, u32 row, int targets_per_row, std::size_t statistics)
      : inputs(static_cast<const char*>(samples.row(row)), samples.row_bytes() - statistics * sizeof(float)),
        targets(reinterpret_cast<const char*>(samples.target(row, targets_per_row)), targets_per_row * sizeof(float)) {}

  /// Of a few bytes, which tell most rows apart without reading them whole.
  [[nodiscard]] std::size_t glance() const {
    constexpr std::size_t kCacheLine = 64;
    return mixed(mixed(mixed(0, targets), inputs.substr(0, kCacheLine)), inputs.substr(inputs.size() / 2, kCacheLine));
  }
  [[nodiscard]] std::size_t hash() const { return mixed(mixed(0, targets), inputs); }
};

}  // namespace

void mention_copies(const Problem& problem, const Split& split, const Notify& notify) {
  constexpr std::size_t kEnoughRows = 1000;
  if (!notify || problem.validation.rows == 0) return;
  const int targets = objective_of(problem.design.encoding).targets;
  const std::size_t statistics = CategoryStatistic::kWidth * problem.design.encoding.statistics.size();
  const std::size_t held = count_rows(split.validation_rows, problem.validation);
  const std::size_t checked = std::min(held, kEnoughRows);
  std::unordered_set<std::size_t> glances;
  std::unordered_map<std::size_t, std::size_t> counts;
  for (std::size_t i = 0; i < checked; ++i) {
    const auto place = static_cast<u32>(i * held / checked);
    const RowBytes row(problem.validation, split.validation_rows ? (*split.validation_rows)[place] : place, targets,
                       statistics);
    glances.insert(row.glance());
    ++counts[row.hash()];
  }
  std::size_t copies = 0;
  for (u32 i = 0, end = count_rows(split.rows, problem.data); i < end && copies < checked; ++i) {
    const RowBytes row(problem.data, split.rows ? (*split.rows)[i] : i, targets, statistics);
    if (!glances.contains(row.glance())) continue;
    if (const auto found = counts.extract(row.hash())) copies += found.mapped();
  }
  if (10 * copies < checked) return;
  notify(
      formatted("{}{}% of the validation rows are copies of training rows, so their score may be too good for new rows",
                checked < held ? "about " : "", 100 * copies / checked));
}

}  // namespace snapfit
