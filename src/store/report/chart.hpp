// Line and scatter charts as inline SVG.
#pragma once

#include <string>
#include <vector>

#include "store/report/html.hpp"

namespace snapfit::report {

struct Point {
  double x = 0;
  double y = 0;
};

enum class Ink { first, second, bad };

struct Series {
  std::string name;  ///< Empty leaves it out of the legend.
  Ink ink = Ink::first;
  bool joined = false;
  std::vector<Point> points;  ///< Those that are not finite are left out, and very many are thinned.
};

struct Axis {
  std::string label;
  bool may_be_log = false;         ///< It is, if its values are positive and span a wide range.
  std::vector<std::string> names;  ///< If given, the value i stands for names[i].
};

Html chart(const Axis& x, const Axis& y, const std::vector<Series>& all_series);

}  // namespace snapfit::report
