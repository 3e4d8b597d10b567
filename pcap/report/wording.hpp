#pragma once

#include "base/text.hpp"
#include "pcap/analyse/analysis.hpp"

// The words and figures that the text report and the page share.
namespace sluice::pcap {

struct Finding {
  Origin origin;
  std::string what;
  std::string where;  // may be empty
  std::string why;
};

using Table = std::vector<std::vector<std::string>>;  // its first row is the heading

std::string title_of(const Summary& summary);
std::vector<std::string> overview_of(const Summary& summary);
std::string unexamined_of(const Summary& summary);      // empty if every frame could be looked into
std::string_view all_clear_of(const Summary& summary);  // for a report with no findings
Finding finding_of(const SkippedFile& file);
std::vector<Finding> findings_of(const Summary& summary);
Table flow_table(const Summary& summary, size_t max_flows);

}  // namespace sluice::pcap
