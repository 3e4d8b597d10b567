#pragma once

#include "tools/command.hpp"
#include "tools/top/snapshot.hpp"

namespace sluice::tools {

// A view comes in parts, so that a small screen can shorten each.
struct View {
  Words summary;
  Words ranks;  // a table, with its heading; empty if it has no rows
  Words links;  // likewise, the worst first
};

// Rates between two looks. An endpoint that is new in `now` is measured from its start.
View live_view(const Snapshots& before, const Snapshots& now);

// The same for the ranks of one job, with the worst first, under the cause that `sluice why` would give.
View job_view(const Snapshots& before, const Snapshots& now);

// The totals of a stats folder.
View folder_view(const Snapshots& snapshots);

// In at most `height` lines, if there is room for the summary and the headings.
Words lines_of(const View& view, size_t height = SIZE_MAX);

// A web page with a map, by rank, of one job's traffic, resends and waiting.
std::string job_page(const Snapshots& job);

// Prometheus's text format, version 0.0.4.
std::string prometheus_text(const Snapshots& snapshots);

}  // namespace sluice::tools
