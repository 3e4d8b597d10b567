#include "tools/perf/report/table.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace sluice::tools::perf {
namespace {

struct Cell {
  std::string title;
  std::string text;
};

std::string title_of(const EndState& end) {
  return fmt::format("{} on {} at {}{}", as_text(end.driver), as_text(end.host), to_string(end.address),
                     end.core ? fmt::format(", core {}", *end.core) : "");
}

std::string heading_of(const Trial& trial) {
  switch (trial.mode) {
    case Mode::kLatency: return "microseconds one way, as half of a round trip";
    case Mode::kPing: return "microseconds for a round trip of raw datagrams";
    case Mode::kRate:
    case Mode::kStream: return fmt::format("messages in windows of {}", trial.window);
    case Mode::kTxOnly: return "raw datagrams sent";
    default: return "raw datagrams received";
  }
}

std::vector<Cell> cells_of(const Result& result) {
  const auto decimal = [](double value) { return fmt::format("{:.3f}", value); };
  const Trial& trial = result.trial;
  std::vector<Cell> cells{{"bytes", std::to_string(trial.size)}, {"count", std::to_string(result.count)}};
  for (const auto& [name, microseconds] : result.times) cells.push_back({name, decimal(microseconds)});
  if (trial.mode != Mode::kLatency && trial.mode != Mode::kPing) {
    const double bytes = result.per_second(result.count * trial.size);
    cells.push_back({"M/s", decimal(result.per_second(result.count) / 1e6)});
    cells.push_back({"GB/s", decimal(bytes / 1e9)});
    cells.push_back({"Gb/s", decimal(bytes * 8 / 1e9)});
  }
  if (trial.mode == Mode::kTxOnly || trial.mode == Mode::kPing) {
    cells.push_back({"lost", result.lost ? std::to_string(*result.lost) : "?"});
  }
  return cells;
}

std::string joined(const std::vector<Cell>& cells, std::string Cell::* part) {
  std::string line;
  for (const Cell& cell : cells) line += fmt::format(" {:>9}", cell.*part);
  return line + '\n';
}

std::string troubles_of(const Counters& counters) {
  std::string text;
  counters.for_each([&](std::string_view name, uint64_t value) {
    if (value > 0 && (name.starts_with("drop_") || name.starts_with("fault_") || name == "retransmits")) {
      text += fmt::format(", {} {}", name, value);
    }
  });
  return text;
}

}  // namespace

std::string introduction(const Plan& plan, const std::vector<EndState>& ends) {
  std::string text = "This end:  " + title_of(ends.front()) + '\n';
  if (ends.size() > 1) text += "Other end: " + title_of(ends.back()) + '\n';
  if (plan.destination) text += "Other end: " + to_string(*plan.destination) + '\n';
  const Path path = path_of(plan, ends);
  text += fmt::format("Path:      {}\n", path.name);
  if (*path.caveat != '\0') text += fmt::format("{}\n", path.caveat);
  if (ends.size() > 1 && plan.via.empty() && ends.front().core == ends.back().core) {
    text += "Both ends share one core, so each waits for the other's turn.\n";
  }
  return text;
}

std::string newest_row(const std::vector<Result>& results) {
  const Trial& trial = results.back().trial;
  const std::vector<Cell> cells = cells_of(results.back());
  if (results.size() > 1 && results[results.size() - 2].trial.mode == trial.mode)
    return joined(cells, &Cell::text);
  return fmt::format("\n{}: {}\n{}{}", name_of(trial.mode), heading_of(trial), joined(cells, &Cell::title),
                     joined(cells, &Cell::text));
}

std::string summary(const Plan& plan, const Outcome& outcome) {
  std::string text = "\n";
  for (const EndState& end : outcome.ends) {
    if (plan.settings.shm) break;
    text += fmt::format("{:<10} {} packets out, {} in{}\n",
                        &end == &outcome.ends.front() ? "This end:" : "Other end:", end.counters.tx_frames,
                        end.counters.rx_frames, troubles_of(end.counters));
  }
  if (outcome.interrupted) text += "A signal ended the run early.\n";
  if (plan.check) {
    const Verdict verdict = outcome.verdict();
    text += fmt::format("Checked {} payloads: {} wrong.\n", verdict.payloads, verdict.wrong_payloads);
  }
  return text.size() > 1 ? text : "";
}

}  // namespace sluice::tools::perf
