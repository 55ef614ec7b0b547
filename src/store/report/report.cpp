#include "snapfit/report.hpp"

#include "core/display.hpp"
#include "store/report/chart.hpp"
#include "store/report/sections.hpp"

namespace snapfit {
namespace report {
namespace {

Html cards(const Metrics& metrics, std::string_view suffix) {
  Html html;
  for (const auto& [name, value] : metrics) {
    html += Html("<div><b>{}</b>{}{}</div>", metric_text(name, value), name, suffix);
  }
  return html;
}

Html headline(const Report& report) {
  const bool has_run = report.training != nullptr || report.sweep != nullptr;
  Html scores;
  Html notes;
  if (report.evaluation != nullptr) scores += cards(report.evaluation->metrics, has_run ? ", " + report.rows_name : "");
  if (const TrainResult* training = report.training) {
    if (training->validation) scores += cards(*training->validation, ", validation");
    notes = Html("<p>{}<br>Engine: {}</p>", training->model.network().text(), engine_text(training->engine));
    if (training->ending == Ending::stopped || training->ending == Ending::time_limit) {
      notes += Html("<p>The run was stopped before its end.</p>");
    }
  }
  if (const SweepResult* sweep = report.sweep; sweep != nullptr && !sweep->ranking.empty()) {
    scores += cards(sweep->members[sweep->ranking.front()].validation, ", validation");
    notes = Html("<p>The scores are those of the best member.</p>");
  }
  return Html(R"(<div class="cards">{}</div>{})", scores, notes);
}

Html curves(const TrainResult& result) {
  Series training = {.name = "training", .joined = true};
  Series validation = {.name = "validation", .ink = Ink::second, .joined = true};
  for (const Epoch& epoch : result.epochs) {
    const auto number = static_cast<double>(training.points.size() + 1);
    training.points.push_back({number, epoch.loss});
    if (epoch.validation_loss) validation.points.push_back({number, *epoch.validation_loss});
  }
  if (training.points.empty()) return {};
  return figure(result.best_epoch ? formatted("Loss; the weights are those of epoch {}", *result.best_epoch) : "Loss",
                chart({.label = "epoch"}, {.label = "loss", .may_be_log = true}, {training, validation}));
}

Html settings(const TrainResult& result) {
  std::vector<Cells> rows = {{"flag", "value"}};
  for (const auto& [name, value] : result.settings) rows.push_back({name, value});
  return figure("Settings, with the defaults filled in", table(rows));
}

void add_time(std::vector<Bar>& entries, std::string name, double seconds) {
  if (seconds > 0) entries.push_back({std::move(name), seconds, duration_text(seconds)});
}

Html time_spent(const Report& report) {
  std::vector<Bar> stages;
  const auto add_stages = [&](const auto* result) {
    if (result == nullptr) return;
    add_time(stages, "set up", result->setup_seconds);
    add_time(stages, "train", result->train_seconds);
  };
  add_time(stages, "load", report.load_seconds);
  add_stages(report.training);
  add_stages(report.sweep);
  add_time(stages, "evaluate", report.evaluate_seconds);
  Html html = stages.empty() ? Html() : figure("By stage", bars(stages));
  if (report.training == nullptr || report.training->profile.empty()) return html;

  std::vector<Bar> phases;
  for (const ProfileEntry& entry : report.training->profile) {
    add_time(phases, formatted("{} {}", phase_name(entry.phase), entry.layer), entry.seconds);
  }
  html += figure("By phase and layer", bars(phases));
  return html;
}

Html body(const Report& report) {
  Html html = headline(report);
  if (report.training != nullptr) {
    html += section("Training", Html("{}{}", curves(*report.training), settings(*report.training)));
  }
  if (report.sweep != nullptr) html += sweep_sections(*report.sweep);
  if (report.evaluation != nullptr) html += evaluation_sections(report);
  html += section("Where the time went", time_spent(report));
  if (!report.command.empty()) html += section("To run it again", Html("<pre>{}</pre>", report.command));
  return html;
}

}  // namespace
}  // namespace report

std::string to_html(const Report& report) { return report::page(report.title, report::body(report)).markup(); }

}  // namespace snapfit
