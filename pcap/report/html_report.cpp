
#include <cmath>

#include "base/format.hpp"
#include "pcap/report/page.hpp"
#include "pcap/report/plot.hpp"
#include "pcap/report/report.hpp"
#include "pcap/report/wording.hpp"

namespace sluice::pcap {
namespace {

constexpr size_t kListedFlows = 200;
constexpr size_t kPlottedFlows = 6;
constexpr int kMeansAPlot = 50;
constexpr size_t kMatrixPeers = 24;

constexpr std::string_view kStyle = R"(
.cards{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(340px,100%),1fr));gap:10px 20px}
.finding{border-left:4px solid #d1242f;padding:0 10px;overflow-wrap:anywhere}.finding p{font-size:13px}
.harmless{border-color:#8b949e}.finding small{display:block;text-transform:uppercase;color:var(--soft)}
polyline{fill:none;stroke:currentColor;stroke-width:1.5;stroke-linejoin:round}
.legend span{margin-right:16px;font-size:13px;display:inline-block}
.c0{color:#2a7ad4}.c1{color:#c77700}.c2{color:#1a9a6c}.c3{color:#a160d8}.c4{color:#159bb0}.c5{color:#888}
.matrix tr>*+*{text-align:center}circle{fill:#d1242f}
)";

std::string findings(const Summary& summary) {
  std::string html;
  for (const Finding& finding : findings_of(summary)) {
    html +=
        fmt::format("<div class=\"finding{}\"><small>{}</small><b>{}</b><p>{}</p><p>{}</p></div>\n",
                    finding.origin == Origin::kCapture ? " harmless" : "", escaped(name_of(finding.origin)),
                    escaped(finding.what), escaped(finding.where), escaped(finding.why));
  }
  return "<h2>Findings</h2>" + (html.empty() ? fmt::format("<p>{}</p>", all_clear_of(summary))
                                             : "<div class=cards>" + html + "</div>");
}

std::string flows(const Summary& summary) {
  std::string html = "<h2>Flows</h2><div class=wide><table>";
  const char* cell = "th";
  for (const auto& row : flow_table(summary, kListedFlows)) {
    html += "\n<tr>";
    for (const std::string& text : row) html += fmt::format("<{0}>{1}</{0}>", cell, escaped(text));
    cell = "td";
  }
  html += "</table></div>";
  if (summary.flows.size() > kListedFlows) {
    html += fmt::format("<p>These are the worst {} of {}.</p>", kListedFlows, summary.flows.size());
  }
  return html;
}

struct Curves {
  std::vector<Curve> sequence, throughput, round_trip;

  void add(const Timeline& timeline, Time start, Duration span, Duration unit) {
    const auto x = [&](size_t bin) {
      return std::chrono::duration<double>(timeline.start_of(bin) - start) / unit;
    };
    const std::span bins = timeline.bins();
    Curve& frames = sequence.emplace_back();
    double sum = 0;
    for (size_t i = 0; i < bins.size(); i++) {
      frames.line.push_back({x(i), sum += static_cast<double>(bins[i].frames)});
      if (bins[i].resends > 0) frames.marks.push_back(frames.line.back());
    }

    // Means over short bins would show only the bursts.
    const size_t step = 1 + span / kMeansAPlot / timeline.width();
    const double microseconds = static_cast<double>(step * (timeline.width() / 1us));
    Curve& rate = throughput.emplace_back();
    Curve& delay = round_trip.emplace_back();
    for (size_t i = 0; i < bins.size(); i += step) {
      Timeline::Bin all;
      for (const Timeline::Bin& bin : bins.subspan(i, std::min(step, bins.size() - i))) all += bin;
      rate.line.push_back({x(i), static_cast<double>(all.bytes) / microseconds});
      if (all.round_trips == 0) continue;
      delay.line.push_back({x(i), 1e6 * all.round_trip_seconds / static_cast<double>(all.round_trips)});
    }
  }
};

std::string plots(const Summary& summary) {
  const auto shown = std::span(summary.flows).first(std::min(kPlottedFlows, summary.flows.size()));
  Time start = kNever;
  for (const Flow& flow : shown) {
    if (!flow.timeline.bins().empty()) start = std::min(start, flow.timeline.start_of(0));
  }
  const bool is_short = summary.span < 2s;
  const char* unit = is_short ? "milliseconds" : "seconds";
  Curves curves;
  std::string legend;
  for (const Flow& flow : shown) {
    legend += fmt::format("<span><b class=c{}>&#9632;</b> {}</span>", curves.sequence.size(),
                          escaped(to_string(flow.path)));
    curves.add(flow.timeline, start, summary.span, is_short ? 1ms : 1s);
  }
  return fmt::format(
      "<div class=cards><div><h2>Time and sequence</h2>{}</div>\n<div><h2>Throughput</h2>{}</div>\n"
      "<div><h2>Round-trip time</h2>{}</div></div>\n<div class=legend>{}</div>",
      plot(curves.sequence, unit, "frames; red dots are resends"), plot(curves.throughput, unit, "MB/s"),
      plot(curves.round_trip, unit, "microseconds, mean"), legend);
}

std::string matrix_cell(const FlowCounts& counts) {
  // Each tenfold of loss, from 0.001% up, is one shade darker.
  const double share = counts.loss_share();
  const double shade = share > 0 ? std::clamp((std::log10(share) + 5) / 6, 0.08, 0.7) : 0;
  return fmt::format(
      R"html(<td style="background:rgb(209 36 47/{:.2f})" title="{} of {} frames">{}</td>)html", shade,
      counts.casualties(), counts.frames, percent_text(share));
}

std::string loss_matrix(const Summary& summary) {
  std::map<Path, FlowCounts> cells;
  std::vector<Socket> peers;
  bool is_whole = true;
  for (const Flow& flow : summary.flows) {
    cells[flow.path] += flow.counts;
    for (const Socket& peer : {flow.path.from, flow.path.to}) {
      if (std::ranges::find(peers, peer) != peers.end()) continue;
      is_whole = peers.size() < kMatrixPeers;
      if (is_whole) peers.push_back(peer);
    }
  }
  std::ranges::sort(peers);
  std::string html = "<h2>Loss by peer</h2><div class=wide><table class=matrix><tr><th>From \\ to</th>";
  for (size_t i = 0; i < peers.size(); i++) html += fmt::format("<th>{}</th>", i + 1);
  for (size_t i = 0; i < peers.size(); i++) {
    html += fmt::format("\n<tr><th>{}&ensp;{}</th>", i + 1, escaped(to_string(peers[i])));
    for (const Socket& to : peers) {
      const auto cell = cells.find({peers[i], to});
      html += cell == cells.end() ? "<td></td>" : matrix_cell(cell->second);
    }
  }
  html += "</table></div>";
  if (!is_whole) html += fmt::format("<p>These are the {} peers of the worst flows.</p>", kMatrixPeers);
  return html;
}

}  // namespace

std::string html_report(const Summary& summary) {
  std::string html =
      fmt::format("{}<h1>{}</h1>\n", page_head("sluice inspect", kStyle), escaped(title_of(summary)));
  for (const std::string& line : overview_of(summary)) html += fmt::format("<p>{}</p>\n", escaped(line));
  html += findings(summary);
  if (!summary.flows.empty()) {
    html += fmt::format("{}<div class=beside><div>{}</div><div>{}</div></div>", plots(summary),
                        loss_matrix(summary), flows(summary));
  }
  return html + "</html>\n";
}

}  // namespace sluice::pcap
