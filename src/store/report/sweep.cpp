#include <algorithm>

#include "core/display.hpp"
#include "store/report/chart.hpp"
#include "store/report/sections.hpp"

namespace snapfit::report {
namespace {

constexpr std::size_t kLeaders = 20;
/// The characters that fit along an axis, shared among its names.
constexpr std::size_t kAxisCharacters = 56;

/// Where a member stands on `axis`. A word that is new to the axis is added to it.
double place_on(Axis& axis, const Setting& setting, bool numeric) {
  if (numeric) return setting.number.value_or(0);
  const auto place = std::ranges::find(axis.names, setting.text) - axis.names.begin();
  if (place == std::ssize(axis.names)) axis.names.push_back(setting.text);
  return static_cast<double>(place);
}

/// Replaces names that would overlap by numbers, and returns the key to those.
Html number_long_names(Axis& axis) {
  const auto fits = [&](const std::string& name) { return name.size() * axis.names.size() <= kAxisCharacters; };
  if (std::ranges::all_of(axis.names, fits)) return {};
  Html key;
  for (std::size_t i = 0; i < axis.names.size(); ++i) {
    key += Html("<figcaption>{}: {}</figcaption>", i + 1, axis.names[i]);
    axis.names[i] = std::to_string(i + 1);
  }
  return key;
}

Html score_against(const SweepResult& sweep, std::size_t setting) {
  const auto score_of = [&](std::size_t member) { return sweep.members[member].validation.at(sweep.metric); };
  const bool numeric = std::ranges::all_of(
      sweep.members, [&](const SweepMember& member) { return member.settings[setting].number.has_value(); });
  const std::string& name = sweep.members.front().settings[setting].name;
  Axis axis = {.label = name, .may_be_log = name != "seed"};
  Series members = {.name = "members"};
  Series best = {.name = "best", .ink = Ink::second};
  Series diverged = {.name = "diverged (drawn at the top)", .ink = Ink::bad};
  for (std::size_t i = 0; i < sweep.members.size(); ++i) {
    const double x = place_on(axis, sweep.members[i].settings[setting], numeric);
    if (sweep.members[i].status == Status::diverged) diverged.points.push_back({x, score_of(sweep.ranking.back())});
    if (sweep.members[i].status == Status::ok)
      (i == sweep.ranking.front() ? best : members).points.push_back({x, score_of(i)});
  }
  const Html key = number_long_names(axis);
  Html drawing = chart(axis, {.label = "validation " + sweep.metric, .may_be_log = true}, {members, diverged, best});
  drawing += key;
  return figure(formatted("{} against {}", sweep.metric, name), drawing);
}

}  // namespace

Html sweep_sections(const SweepResult& sweep) {
  if (sweep.ranking.empty()) return section("Leaderboard", Html("<p>No member has finished.</p>"));
  Html charts;
  for (std::size_t setting = 0; setting < sweep.members.front().settings.size(); ++setting) {
    charts += score_against(sweep, setting);
  }
  Html html = section("Score against each setting", charts);
  html += section("Leaderboard", figure(members_text(sweep), table(leaderboard_rows(sweep, kLeaders))));
  return html;
}

}  // namespace snapfit::report
