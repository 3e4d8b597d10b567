#include "pcap/report/page.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"
#include "tools/top/views.hpp"
#include "tools/why/diagnosis.hpp"
#include "tools/why/phrases.hpp"

namespace sluice::tools {
namespace {

using pcap::escaped;

constexpr uint64_t kMostCells = 72;  // in a row
constexpr double kSide = 336;
constexpr double kMargin = 44;
constexpr uint64_t kMostTicks = 6;
constexpr size_t kListedLinks = 5;

constexpr std::string_view kStyle = R"(
.verdict{border-left:4px solid #d1242f;padding:2px 10px;margin:12px 0;overflow-wrap:anywhere}
.healthy{border-color:#1a9a6c}.verdict p{font-size:13px}.beside{gap:0 24px}.beside>div{width:380px}
.map{fill:currentColor;max-width:100%;height:auto}.frame{fill:none;stroke:var(--rule)}.beside p{font-size:13px;min-height:4.5em}
.beside table{width:100%}.beside td:first-child{white-space:normal;overflow-wrap:anywhere}
)";

struct Measure {
  const char* title;
  const char* meaning;
  const char* colour;
  double (*of)(const PeerSnapshot&);
  std::string (*text)(double);
};

constexpr std::array kMeasures{
    Measure{"Traffic", "Bytes that the row's rank sent to the column's.", "#2a7ad4",
            [](const PeerSnapshot& peer) { return static_cast<double>(peer.tx_bytes); },
            [](double bytes) { return size_text(static_cast<uint64_t>(std::min(bytes, 1e19))); }},
    Measure{"Resends", "Packets that the row's rank had to send again to the column's.", "#d1242f",
            [](const PeerSnapshot& peer) { return static_cast<double>(peer.retransmits); },
            [](double packets) { return fmt::format("{:.0f}", packets); }},
    Measure{"Waiting", "Time that the row's rank waited for the column's.", "#c77700",
            [](const PeerSnapshot& peer) { return peer.waited_seconds; }, seconds_text},
};

// In a large job, a cell stands for a block of ranks in each direction.
class Map {
 public:
  Map(const Ranks& ranks, const Measure& measure) : ranks_(ranks), measure_(measure) {
    for (const Rank& rank : ranks.all()) {
      size_ = std::max(size_, rank.number + 1);
      if (rank.report == nullptr) continue;
      for (const PeerSnapshot& peer : rank.report->peers) {
        if (!peer.rank || measure.of(peer) <= 0) continue;
        size_ = std::max(size_, *peer.rank + 1);
        links_.push_back({rank.number, &peer, measure.of(peer)});
      }
    }
    block_ = (size_ - 1) / kMostCells + 1;
    for (const Link& link : links_)
      cells_[{link.from / block_, link.to->rank.value_or(0) / block_}] += link.value;
    for (const auto& [_, value] : cells_) greatest_ = std::max(greatest_, value);
    const auto listed = links_.begin() + std::min<ptrdiff_t>(kListedLinks, std::ssize(links_));
    std::ranges::partial_sort(links_, listed, std::greater(), &Link::value);
    links_.erase(listed, links_.end());
  }

  std::string html() const {
    const std::string blocks = block_ == 1 ? "" : fmt::format(" A cell adds up {0} by {0} ranks.", block_);
    const std::string scale =
        cells_.empty() ? " There is none." : " Full colour is " + measure_.text(greatest_) + '.';
    return fmt::format("<div><h2>{}</h2><p>{}{}{}</p>{}{}</div>\n", measure_.title, escaped(measure_.meaning),
                       blocks, scale, picture(), table());
  }

 private:
  struct Link {
    uint64_t from;
    const PeerSnapshot* to;
    double value;
  };

  uint64_t cells_in_row() const { return (size_ - 1) / block_ + 1; }
  double place_of(double cell) const { return kMargin + cell * kSide / static_cast<double>(cells_in_row()); }

  std::string ranks_in(uint64_t cell) const {
    const uint64_t first = cell * block_;
    const uint64_t last = first + std::min(block_, size_ - first) - 1;
    return first == last ? who(ranks_, RankList{first}) : fmt::format("ranks {}-{}", first, last);
  }

  std::string picture() const {
    const double width = place_of(1) - kMargin;
    std::string svg = fmt::format(
        R"(<svg class="map" role="img" aria-label="{0} by rank" style="color:{1}" width="{2}" viewBox="0 24 {2} {3}" )"
        R"(shape-rendering="crispEdges"><rect class="frame" x="{4}" y="{4}" width="{5}" height="{5}"/>)",
        measure_.title, measure_.colour, kMargin + kSide + 1, kMargin + kSide - 20, kMargin, kSide);
    for (uint64_t cell = 0; cell < cells_in_row(); cell += (cells_in_row() - 1) / kMostTicks + 1) {
      svg += fmt::format(R"(<text x="{0:.0f}" y="{1}" text-anchor="middle">{2}</text>)"
                         R"(<text x="{1}" y="{0:.0f}" dy="4" text-anchor="end">{2}</text>)",
                         place_of(static_cast<double>(cell) + 0.5), kMargin - 6, cell * block_);
    }
    for (const auto& [cell, value] : cells_) {
      svg += fmt::format(
          "\n"
          R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" opacity="{:.2f}"><title>{} to {}: {}</title></rect>)",
          place_of(static_cast<double>(cell.second)), place_of(static_cast<double>(cell.first)), width, width,
          0.08 + 0.92 * std::sqrt(value / greatest_), escaped(ranks_in(cell.first)),
          escaped(ranks_in(cell.second)), measure_.text(value));
    }
    return svg + "</svg>";
  }

  std::string table() const {
    std::string rows;
    for (const Link& link : links_) {
      rows += fmt::format("\n<tr><td>{} &rarr; {}</td><td>{}</td>", escaped(who(ranks_, RankList{link.from})),
                          escaped(who(*link.to)), measure_.text(link.value));
    }
    return rows.empty() ? "" : "<table>" + rows + "</table>";
  }

  const Ranks& ranks_;
  const Measure& measure_;
  uint64_t size_ = 1;
  uint64_t block_ = 1;
  std::vector<Link> links_;  // the greatest
  std::map<std::pair<uint64_t, uint64_t>, double> cells_;
  double greatest_ = 0;
};

}  // namespace

std::string job_page(const Snapshots& job) {
  const Diagnosis diagnosis(job, Diagnosis::Source::kFolder);
  const std::string title = "Sluice job " + diagnosis.job_name;
  std::string html = pcap::page_head(title, kStyle);
  html += fmt::format(R"(<h1>{}</h1><div class="verdict{}"><b>{}</b>)", escaped(title),
                      diagnosis.causes.front().verdict == "healthy" ? " healthy" : "",
                      escaped(diagnosis.headline()));
  const std::vector<std::string> lines = diagnosis.lines();
  for (const std::string& line : std::span(lines).subspan(1))
    html += fmt::format("\n<p>{}</p>", escaped(line));
  if (std::ranges::any_of(job.endpoints, [](const Snapshot& each) { return each.peers_left_out > 0; }))
    html += "<p>note: ranks that did not close saved only their most telling links</p>";
  html += "</div><div class=beside>";
  for (const Measure& measure : kMeasures) html += Map(diagnosis.ranks, measure).html();
  return html + "</div>\n";
}

}  // namespace sluice::tools
