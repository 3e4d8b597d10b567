#include "pcap/report/wording.hpp"

#include "base/format.hpp"

namespace sluice::pcap {
namespace {

void append(std::string& list, uint64_t count, std::string_view name) {
  if (count > 0) list += fmt::format("{}{} {}", list.empty() ? "" : ", ", count, name);
}

template <class Enum, size_t Size>
std::string list_counts(const std::array<uint64_t, Size>& counts) {
  std::string list;
  for (size_t i = 0; i < Size; i++) append(list, counts[i], name_of(static_cast<Enum>(i)));
  return list;
}

// Judged by the worst flow, since many sound ones would hide it in an average.
std::string is_it_normal(const Occurrences& losses) {
  const char* judgement =
      "That is more than a sound network loses: check switch buffers, receive rings and the ports' error "
      "counters.";
  if (losses.share < 1e-3) judgement = "That is normal when many ranks send to one, and costs little.";
  if (losses.share < 1e-4 || losses.count < 3) judgement = "So few are normal, and cost nothing.";
  return fmt::format(" They are {} of that flow's frames. {}", percent_text(losses.share), judgement);
}

// A row for each pair of hosts, if the flow took more than one way. A lone frame from a port is a probe, or
// had its port damaged.
void add_paths(const Flow& flow, Table& table) {
  struct Sums {
    uint64_t frames = 0;
    uint64_t bytes = 0;
    uint64_t ports = 0;
  };
  std::map<Path, Sums> paths;
  for (const auto& [route, counts] : flow.routes) {
    Sums& sums = paths[route.hosts()];
    sums = {sums.frames + counts.frames, sums.bytes + counts.bytes, sums.ports + (counts.frames > 1)};
  }
  if (paths.size() == 1 && paths.begin()->second.ports <= 2) return;
  for (const auto& [path, sums] : paths) {
    const std::string ports = sums.ports > 1 ? fmt::format(", {} ports", sums.ports) : "";
    table.push_back({fmt::format("  {} > {}{}", ip_text(path.from), ip_text(path.to), ports),
                     std::to_string(sums.frames), size_text(sums.bytes)});
  }
}

}  // namespace

std::string title_of(const Summary& summary) {
  const size_t sources = summary.sources.size();
  return fmt::format("{}: {}{}", sources == 1 ? summary.sources[0] : counted(sources, "capture{}"),
                     counted(summary.frames, "frame{}"),
                     summary.span > 0s ? " in " + duration_text(summary.span) : "");
}

std::vector<std::string> overview_of(const Summary& summary) {
  if (summary.frames == 0) return {};
  std::vector<std::string> lines = {"Protocols: " + list_counts<Protocol>(summary.by_protocol),
                                    "Verdicts: " + list_counts<Verdict>(summary.by_verdict)};
  std::string stripped;
  for (const auto& [header, count] : summary.by_encapsulation) append(stripped, count, name_of(header));
  if (!stripped.empty()) lines.push_back("Stripped: " + stripped);
  if (!summary.unexamined.empty()) lines.push_back(unexamined_of(summary));
  if (summary.flows.empty()) return lines;
  const FlowCounts& all = summary.totals;
  lines.push_back(fmt::format("In {}: {} lost, {} resent, {} reordered, {} duplicated, {} damaged",
                              counted(summary.flows.size(), "flow{}"), all.lost, all.resent, all.reordered,
                              all.duplicated, all.damaged));
  return lines;
}

std::string unexamined_of(const Summary& summary) {
  uint64_t all = 0;
  std::string list;
  for (const auto& [opaque, count] : summary.unexamined) {
    all += count;
    append(list, count, name_of(opaque));
  }
  return all == 0 ? "" : fmt::format("{} could not be looked into: {}", counted(all, "frame{}"), list);
}

std::string_view all_clear_of(const Summary& summary) {
  return summary.unexamined.empty() ? "No fault was found."
                                    : "The frames that could be looked into show no fault.";
}

Finding finding_of(const SkippedFile& file) {
  return {Origin::kUnread, in_quotes(file.path) + " was skipped", std::string(file.reason)};
}

std::vector<Finding> findings_of(const Summary& summary) {
  std::vector<Finding> findings;
  for (size_t i = 0; i < kSymptoms; i++) {
    const Occurrences& seen = summary.occurrences[i];
    if (seen.count == 0) continue;
    const auto symptom = static_cast<Symptom>(i);
    const Explanation& explanation = explain(symptom);
    std::string why(explanation.why);
    if (symptom == Symptom::kLost || symptom == Symptom::kLostFurtherOn) {
      why += is_it_normal(seen);
    }
    findings.push_back({explanation.origin, counted(seen.count, explanation.what), seen.where, why});
  }
  for (const std::string& flaw : summary.flaws) {
    findings.push_back({Origin::kCapture, flaw, "", "The figures are those of the frames that were read."});
  }
  for (const SkippedFile& file : summary.skipped) findings.push_back(finding_of(file));
  std::ranges::stable_sort(findings, {}, &Finding::origin);
  return findings;
}

Table flow_table(const Summary& summary, size_t max_flows) {
  Table table = {{"Flow", "Frames", "Bytes", "Lost", "Resent", "Reord.", "Dupl.", "Damaged", "RTT", "p99"}};
  for (const Flow& flow : std::span(summary.flows).first(std::min(max_flows, summary.flows.size()))) {
    const FlowCounts& counts = flow.counts;
    const auto round_trip = [&](double share) {
      return flow.round_trips.empty() ? "-" : duration_text(flow.round_trips.quantile(share));
    };
    using std::to_string;
    table.push_back({pcap::to_string(flow.path), to_string(counts.frames), size_text(counts.bytes),
                     to_string(counts.lost), to_string(counts.resent), to_string(counts.reordered),
                     to_string(counts.duplicated), to_string(counts.damaged), round_trip(0.5),
                     round_trip(0.99)});
    add_paths(flow, table);
  }
  return table;
}

}  // namespace sluice::pcap
