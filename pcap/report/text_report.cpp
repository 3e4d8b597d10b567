
#include "base/format.hpp"
#include "pcap/report/report.hpp"
#include "pcap/report/wording.hpp"

namespace sluice::pcap {
namespace {

constexpr size_t kShownFlows = 10;

std::string aligned(const Table& table) {
  std::vector<size_t> widths(table[0].size());
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); i++) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : table) {
    text += fmt::format("{:<{}}", row[0], widths[0]);
    for (size_t i = 1; i < row.size(); i++) text += fmt::format("  {:>{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

}  // namespace

std::string text_report(const Summary& summary) {
  std::string text = title_of(summary) + '\n';
  for (const std::string& line : overview_of(summary)) text += line + '\n';
  if (!summary.flows.empty()) text += '\n' + aligned(flow_table(summary, kShownFlows));
  if (summary.flows.size() > kShownFlows) {
    text += fmt::format("and {} more with no greater loss; --html lists more\n",
                        summary.flows.size() - kShownFlows);
  }
  const std::vector<Finding> findings = findings_of(summary);
  if (findings.empty()) text += fmt::format("\n{}\n", all_clear_of(summary));
  std::optional<Origin> origin;
  for (const Finding& finding : findings) {
    if (origin != finding.origin) text += fmt::format("\n{}\n", name_of(finding.origin));
    origin = finding.origin;
    text += fmt::format("  {}{}{}\n{}", finding.what, finding.where.empty() ? "" : ", ", finding.where,
                        wrapped(finding.why, "    "));
  }
  return text;
}

}  // namespace sluice::pcap
