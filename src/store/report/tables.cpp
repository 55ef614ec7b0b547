#include <algorithm>

#include "core/display.hpp"
#include "core/format.hpp"
#include "snapfit/report.hpp"

namespace snapfit {
namespace {

std::vector<std::string> leader_row(const SweepResult& result, std::size_t place) {
  const SweepMember& member = result.members[result.ranking[place]];
  std::vector<std::string> row = {std::to_string(place + 1), std::to_string(result.ranking[place])};
  for (const Setting& setting : member.settings) row.push_back(setting.text);
  for (const auto& [name, value] : member.validation) {
    row.push_back(metric_text(name, value));
    if (member.spread.contains(name)) row.back() += " +- " + metric_text(name, member.spread.at(name));
  }
  row.push_back(std::to_string(member.best_epoch));
  return row;
}

}  // namespace

TextTable class_rows(std::span<const ClassScore> classes) {
  TextTable rows = {{"class", "rows", "precision", "recall", "auc"}};
  for (const ClassScore& score : classes) {
    rows.push_back({score.name, std::to_string(score.rows), ratio_text(score.precision), ratio_text(score.recall),
                    ratio_text(score.auc)});
  }
  return rows;
}

TextTable leaderboard_rows(const SweepResult& result, std::size_t most) {
  if (result.ranking.empty()) return {};
  const SweepMember& best = result.members[result.ranking.front()];
  TextTable rows(1, {"rank", "member"});
  for (const Setting& setting : best.settings) rows.front().push_back(setting.name);
  for (const auto& metric : best.validation) rows.front().push_back(metric.first);
  rows.front().emplace_back("best epoch");
  for (std::size_t place = 0; place < std::min(result.ranking.size(), most); ++place) {
    rows.push_back(leader_row(result, place));
  }
  return rows;
}

std::string members_text(const SweepResult& result) {
  std::vector<std::string> counts;
  for (const Status status : {Status::ok, Status::diverged, Status::pending}) {
    const auto count = std::ranges::count(result.members, status, &SweepMember::status);
    if (count > 0) counts.push_back(formatted("{} {}", count, name_of(status)));
  }
  if (result.skipped > 0) counts.push_back(formatted("{} from an earlier run", result.skipped));
  return formatted("{}; ranked by validation {}", join(counts), result.metric);
}

}  // namespace snapfit
