#include "pcap/report/plot.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"

namespace sluice::pcap {
namespace {

constexpr double kLeft = 52;
constexpr double kRight = 385;
constexpr double kTop = 24;
constexpr double kBottom = 194;

// From 0 to a round number, in at most five steps.
struct Axis {
  Axis(double most, double from_pixel, double to_pixel) : from(from_pixel), to(to_pixel) {
    if (most <= 0) return;
    const double decade = std::pow(10, std::floor(std::log10(most / 5)));
    for (const double factor : {10, 5, 2, 1}) {
      if (5 * factor * decade >= most) step = factor * decade;
    }
    steps = static_cast<int>(std::ceil(most / step));
  }

  double pixel(double value) const { return from + (to - from) * value / (step * steps); }

  std::string label(int tick) const {
    const double value = tick * step;
    if (value >= 1e6) return fmt::format("{:g}M", value / 1e6);
    return value >= 1e3 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
  }

  double from;
  double to;
  double step = 1;
  int steps = 1;
};

std::string grid(const Axis& x, const Axis& y) {
  std::string svg;
  for (int tick = 0; tick <= y.steps; tick++) {
    svg += fmt::format(R"(<path class="grid" d="M{0} {2:.1f}H{1}"/><text x="{3}" y="{2:.1f}" dy="4" )"
                       R"(text-anchor="end">{4}</text>)",
                       kLeft, kRight, y.pixel(tick * y.step), kLeft - 6, y.label(tick));
  }
  for (int tick = 0; tick <= x.steps; tick++) {
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)", x.pixel(tick * x.step),
                       kBottom + 16, x.label(tick));
  }
  return svg;
}

}  // namespace

std::string plot(const std::vector<Curve>& curves, std::string_view x_label, std::string_view y_label) {
  Point most;
  for (const Curve& curve : curves) {
    for (const Point& point : curve.line) most = {std::max(most.x, point.x), std::max(most.y, point.y)};
  }
  const Axis x(most.x, kLeft, kRight);
  const Axis y(most.y, kBottom, kTop);
  std::string svg =
      fmt::format(R"(<svg viewBox="0 0 400 230" role="img" aria-label="{1} over time">)"
                  R"(<text x="4" y="11">{1}</text><text x="{2}" y="227" text-anchor="end">{0}</text>)",
                  x_label, y_label, kRight);
  svg += grid(x, y);
  std::string marks;
  for (size_t i = 0; i < curves.size(); i++) {
    svg += fmt::format(R"(<polyline class="c{}" points=")", i);
    for (const Point& point : curves[i].line)
      svg += fmt::format("{:.1f},{:.1f} ", x.pixel(point.x), y.pixel(point.y));
    svg += "\"/>";
    for (const Point& point : curves[i].marks) {
      marks +=
          fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="1.4"/>)", x.pixel(point.x), y.pixel(point.y));
    }
  }
  return svg + marks + "</svg>";
}

}  // namespace sluice::pcap
