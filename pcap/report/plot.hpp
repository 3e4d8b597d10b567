#pragma once

#include <string>
#include <vector>

namespace sluice::pcap {

struct Point {
  double x = 0;
  double y = 0;
};

struct Curve {
  std::vector<Point> line;
  std::vector<Point> marks;
};

// An SVG chart whose axes start at 0. Curve N has the CSS class cN. The labels are put in as they are.
std::string plot(const std::vector<Curve>& curves, std::string_view x_label, std::string_view y_label);

}  // namespace sluice::pcap
