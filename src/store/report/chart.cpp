#include "store/report/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace snapfit::report {
namespace {

constexpr double kWidth = 470;
constexpr double kHeight = 290;
constexpr double kLeft = 76;
constexpr double kRight = kWidth - 12;
constexpr double kTop = 24;
constexpr double kBottom = kHeight - 42;
constexpr std::size_t kMostPoints = 2000;
constexpr std::size_t kMostMarkedOnLine = 30;
constexpr double kLeastLogRatio = 20;
constexpr double kMostTicks = 7;
/// Ticks more steps than this from zero would need too many digits to tell them apart.
constexpr double kMostStepsFromZero = 1e5;

struct Tick {
  double value = 0;
  std::string label;
};

/// The least of 1, 2 and 5 times a power of ten that is at least `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

/// Maps one coordinate of the points to pixels.
class Scale {
 public:
  Scale(const Axis& axis, const std::vector<Series>& all_series, double Point::* coordinate, double from, double to)
      : names_(axis.names), from_(from), to_(to) {
    for (const Series& series : all_series) {
      for (const Point& point : series.points) include(point.*coordinate);
    }
    if (low_ > high_) low_ = high_ = 0;
    log_ = axis.may_be_log && names_.empty() && low_ > 0 && high_ >= kLeastLogRatio * low_;
    low_ = warped(low_);
    high_ = warped(high_);
    const double margin = names_.empty() && high_ > low_ ? 0.04 * (high_ - low_) : 0.5 + 0.01 * std::abs(high_);
    low_ -= margin;
    high_ += margin;
  }

  [[nodiscard]] double pixel(double value) const {
    return from_ + (warped(value) - low_) / (high_ - low_) * (to_ - from_);
  }

  [[nodiscard]] std::vector<Tick> ticks() const {
    std::vector<Tick> ticks;
    ticks.reserve(names_.size());
    for (const std::string& name : names_) ticks.push_back({static_cast<double>(ticks.size()), name});
    if (!ticks.empty()) return ticks;
    for (int i = 0; i <= static_cast<int>(kMostTicks); ++i) {
      const double place = (first_step() + i) * step();
      if (place > high_) break;
      const double value = log_ ? std::pow(10, place) : place;
      ticks.push_back({value, is_far_from_zero() ? formatted("+{:.7g}", i * step()) : formatted("{:.7g}", value)});
    }
    return ticks;
  }

  /// `label`, and what the ticks count from if that is not zero.
  [[nodiscard]] std::string title(const std::string& label) const {
    return is_far_from_zero() ? formatted("{}, from {:.15g}", label, first_step() * step()) : label;
  }

 private:
  [[nodiscard]] double step() const {
    const double rough = (high_ - low_) / kMostTicks;
    return round_step(log_ || whole_ ? std::max(rough, 1.0) : rough);
  }
  [[nodiscard]] double first_step() const { return std::ceil(low_ / step()); }
  [[nodiscard]] bool is_far_from_zero() const { return std::abs(first_step()) > kMostStepsFromZero; }

  void include(double value) {
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
    whole_ = whole_ && value == std::floor(value);
  }
  [[nodiscard]] double warped(double value) const { return log_ ? std::log10(value) : value; }

  std::vector<std::string> names_;
  double from_;
  double to_;
  double low_ = std::numeric_limits<double>::max();
  double high_ = std::numeric_limits<double>::lowest();
  bool log_ = false;
  bool whole_ = true;
};

Series drawable(Series series) {
  std::erase_if(series.points, [](const Point& point) { return !std::isfinite(point.x) || !std::isfinite(point.y); });
  const std::size_t count = series.points.size();
  if (count <= kMostPoints) return series;
  for (std::size_t i = 0; i < kMostPoints; ++i) series.points[i] = series.points[i * (count - 1) / (kMostPoints - 1)];
  series.points.resize(kMostPoints);
  return series;
}

Html colour(Ink ink) {
  constexpr std::array kNames = {"first", "second", "bad"};
  return Html("var(--{})", kNames.at(static_cast<std::size_t>(ink)));
}

Html draw_axes(const Axis& x, const Axis& y, const Scale& across, const Scale& up) {
  Html svg;
  for (const Tick& tick : across.ticks()) {
    svg += Html(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
                across.pixel(tick.value), kTop, kBottom, kBottom + 16, tick.label);
  }
  for (const Tick& tick : up.ticks()) {
    svg += Html(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)",
        up.pixel(tick.value), kLeft, kRight, kLeft - 6, tick.label);
  }
  svg += Html(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", (kLeft + kRight) / 2, kHeight - 6,
              across.title(x.label));
  svg += Html(R"svg(<text transform="translate(12 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
              (kTop + kBottom) / 2, up.title(y.label));
  return svg;
}

Html draw_series(const Series& series, const Scale& across, const Scale& up) {
  const bool crowded = series.points.size() > (series.joined ? kMostMarkedOnLine : kMostPoints / 8);
  Html line;
  Html dots;
  for (const Point& point : series.points) {
    const double x = across.pixel(point.x);
    const double y = up.pixel(point.y);
    if (series.joined) line += Html("{:.1f},{:.1f} ", x, y);
    if (!series.joined || (!crowded && !series.name.empty())) {
      dots += Html(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)", x, y, crowded ? 2 : 3);
    }
  }
  Html svg(R"(<g fill="{}" fill-opacity="{}">{}</g>)", colour(series.ink), crowded ? 0.35 : 0.8, dots);
  if (series.joined)
    svg += Html(R"(<polyline fill="none" stroke="{}" stroke-width="2" points="{}"/>)", colour(series.ink), line);
  return svg;
}

}  // namespace

Html chart(const Axis& x, const Axis& y, const std::vector<Series>& all_series) {
  std::vector<Series> shown(all_series.size());
  std::ranges::transform(all_series, shown.begin(), drawable);
  const Scale across(x, shown, &Point::x, kLeft, kRight);
  const Scale up(y, shown, &Point::y, kBottom, kTop);
  Html svg = draw_axes(x, y, across, up);
  Html legend;
  for (const Series& series : shown) {
    svg += draw_series(series, across, up);
    if (series.name.empty() || series.points.empty()) continue;
    legend += Html(R"(<tspan dx="14" fill="{}">&#9679; {}</tspan>)", colour(series.ink), series.name);
  }
  return Html(R"(<svg role="img" width="{0}" viewBox="0 0 {0} {1}">{2}<text x="{3}" y="14">{4}</text></svg>)", kWidth,
              kHeight, svg, kLeft - 14, legend);
}

}  // namespace snapfit::report
