#pragma once

#include "pcap/analyse/analysis.hpp"

namespace sluice::pcap {

std::string text_report(const Summary& summary);

// One page that loads nothing else and runs no script. The summary must have timelines.
std::string html_report(const Summary& summary);

}  // namespace sluice::pcap
