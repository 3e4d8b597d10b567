#include "tools/top/views.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"
#include "pcap/analyse/statistics.hpp"
#include "tools/why/diagnosis.hpp"
#include "tools/why/phrases.hpp"

namespace sluice::tools {
namespace {

using Table = std::vector<std::vector<std::string>>;  // its first row is the heading

constexpr size_t kMaxFolderRows = 20;
constexpr size_t kMaxDriverWidth = 20;

enum class Figures { kRates, kTotals };
enum class Place { kPid, kHost };

uint64_t growth(uint64_t before, uint64_t now) { return now - std::min(before, now); }

// What has happened between two snapshots of one endpoint, whose list of peers may have grown anywhere.
Snapshot since(const Snapshot& before, Snapshot now) {
  now.seconds -= before.seconds;
  for (auto& [name, value] : now.counters) value = growth(before.count(name), value);
  std::map<std::string_view, const PeerSnapshot*> earlier;
  for (const PeerSnapshot& peer : before.peers) earlier[peer.name()] = &peer;
  for (PeerSnapshot& peer : now.peers) {
    const PeerSnapshot* old = earlier[peer.name()];
    if (old == nullptr && before.peers_left_out == 0) continue;
    const PeerSnapshot unchanged = peer;
    if (old == nullptr) old = &unchanged;  // it was left out, so its rates are not known
    peer.tx_frames = growth(old->tx_frames, peer.tx_frames);
    peer.rx_frames = growth(old->rx_frames, peer.rx_frames);
    peer.retransmits = growth(old->retransmits, peer.retransmits);
    for (size_t i = 0; i < std::min(peer.paths.size(), old->paths.size()); i++)
      peer.paths[i].tx_data_frames = growth(old->paths[i].tx_data_frames, peer.paths[i].tx_data_frames);
  }
  return now;
}

// In three digits: "0", "0.5", "12.3k".
std::string short_number(double value) {
  for (const char* unit : {"", "k", "M", "G", "T", "P", "E"}) {
    if (value < 999.5) return fmt::format("{:.3g}{}", value, unit);
    value /= 1000;
  }
  return "huge";
}

std::string figure(uint64_t count, const Snapshot& endpoint, Figures figures) {
  const double seconds = figures == Figures::kRates ? std::max(endpoint.seconds, 0.001) : 1;
  return short_number(static_cast<double>(count) / seconds);
}

std::string share_text(uint64_t part, uint64_t whole) {
  return whole == 0 ? "-" : percent_text(static_cast<double>(part) / static_cast<double>(whole));
}

std::string rtt_text(double microseconds) {
  return microseconds == 0 ? "-" : duration_text(Duration(static_cast<int64_t>(microseconds * 1000)));
}

std::string frame_text(uint64_t size) { return size == 0 ? "-" : std::to_string(size); }

std::string number_text(std::optional<uint64_t> number) { return number ? std::to_string(*number) : "-"; }

// The first `left` columns hold words, and the others figures, but for a last one of words.
Words aligned(const Table& table, size_t left, bool ends_in_words = false) {
  if (table.size() == 1) return {};
  std::vector<size_t> widths(table.front().size());
  for (const Words& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  Words lines;
  for (const Words& row : table) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(ends_in_words && i + 1 == row.size() ? 0 : widths[i] - row[i].size(), ' ');
      line.append(i == 0 ? "" : "  ").append(i < left ? row[i] + padding : padding + row[i]);
    }
  }
  return lines;
}

uint64_t drops_of(const Snapshot& endpoint) {
  uint64_t sum = 0;
  for (const auto& [name, value] : endpoint.counters) sum += name.starts_with("drop_") ? value : 0;
  return sum;
}

std::string job_text(const Snapshot& endpoint) {
  return endpoint.job_name().empty() ? "-" : endpoint.job_name();
}

std::string state_text(const Snapshot& endpoint) {
  if (endpoint.state.empty() || endpoint.state == "closed") return "closed";
  if (!endpoint.stands_still()) return "moving";
  const std::string time = seconds_text(endpoint.quiet_seconds);
  if (endpoint.state == "computing") return "computing " + time;
  const auto wait =
      std::ranges::find_if(endpoint.waits, [](const auto& each) { return each.rank.has_value(); });
  if (wait != endpoint.waits.end()) return fmt::format("waits {} for rank {}", time, wait->rank.value_or(0));
  return endpoint.sight == "all" ? "waits " + time : "in MPI";
}

Words rank_table(const std::vector<Snapshot>& endpoints, const std::vector<Absentee>& absentees,
                 Figures figures, Place place) {
  const std::string per = figures == Figures::kRates ? "/s" : "";
  Table table{{"JOB", "RANK", place == Place::kPid ? "PID" : "HOST", "DRIVER", "MSG" + per, "TX B" + per,
               "RX B" + per, "RESENT", "DROPS" + per, "STATE"}};
  for (const Absentee& each : absentees) {
    table.push_back({job_text(endpoints.front()), number_text(each.rank),
                     each.host.empty() ? each.address : each.host, "-", "-", "-", "-", "-", "-",
                     each.absence});
  }
  for (const Snapshot& each : endpoints) {
    const auto of = [&](const char* counter) { return figure(each.count(counter), each, figures); };
    table.push_back({job_text(each), number_text(each.rank),
                     place == Place::kPid ? number_text(each.pid) : each.host,
                     each.driver.substr(0, kMaxDriverWidth), of("tx_messages"), of("tx_bytes"),
                     of("rx_bytes"), share_text(each.count("retransmits"), each.count("tx_frames")),
                     figure(drops_of(each), each, figures), state_text(each)});
  }
  return aligned(table, 4, true);
}

struct Link {
  const Snapshot* from;
  const PeerSnapshot* to;

  bool is_lost() const { return to->state == "lost"; }

  bool is_troubled() const {
    return is_lost() || to->is_stalled() || to->has_silent_path() || to->retransmits > 0;
  }

  auto badness() const {
    const double resent = pcap::least_share(to->retransmits, to->tx_frames);
    return std::tuple(is_lost(), to->is_stalled(), to->has_silent_path(), resent, to->path != "shm",
                      to->state == "connecting");
  }
};

std::vector<Link> links_worst_first(const std::vector<Snapshot>& endpoints) {
  std::vector<Link> links;
  for (const Snapshot& endpoint : endpoints) {
    for (const PeerSnapshot& peer : endpoint.peers) links.push_back({&endpoint, &peer});
  }
  std::ranges::stable_sort(links, std::greater(), &Link::badness);
  return links;
}

Words link_table(const std::vector<Link>& links, Figures figures) {
  const std::string per = figures == Figures::kRates ? "/s" : "";
  Table table{
      {"JOB", "RANK", "PEER", "ADDRESS", "STATE", "TX F" + per, "RX F" + per, "RESENT", "RTT", "FRAME"}};
  for (const auto& [from, to] : links) {
    Words row{job_text(*from), number_text(from->rank), to->rank || !to->host.empty() ? who(*to) : "-",
              to->address};
    if (to->path == "shm") {
      row.insert(row.end(), {to->state == "open" ? "shm" : to->state, "-", "-", "-", "-", "-"});
    } else {
      row.insert(row.end(), {to->is_stalled() && to->state != "lost" ? "stalled" : to->state,
                             figure(to->tx_frames, *from, figures), figure(to->rx_frames, *from, figures),
                             share_text(to->retransmits, to->tx_frames), rtt_text(to->rtt_us),
                             frame_text(to->frame_size)});
    }
    table.push_back(std::move(row));
    if (to->paths.size() == 1 && to->paths.front().source_ports <= 1) continue;
    for (const PathSnapshot& path : to->paths) {
      const std::string ports = path.source_ports > 1 ? fmt::format(", {} ports", path.source_ports) : "";
      table.push_back({"", "", "", "  " + path.to, path.state + ports,
                       figure(path.tx_data_frames, *from, figures), "", "", rtt_text(path.rtt_us),
                       frame_text(path.frame_size)});
    }
  }
  return aligned(table, 5);
}

std::string name_of(const std::string& address, std::optional<uint64_t> rank, const std::string& host) {
  return rank ? fmt::format("rank {}{}{} ({})", *rank, host.empty() ? "" : " on ", host, address) : address;
}

Words worst_link(const std::vector<Link>& links) {
  if (links.empty() || !links.front().is_troubled())
    return {"Worst link: none; no frame was resent and no peer lost"};
  const auto& [from, to] = links.front();
  return {fmt::format("Worst link: {} -> {}", name_of(from->address, from->rank, from->host),
                      name_of(to->address, to->rank, to->host)),
          fmt::format("  {}{} of {} resent ({})",
                      links.front().is_lost() ? "the peer was lost; "
                      : to->is_stalled()      ? "nothing crosses; "
                      : to->has_silent_path() ? "a path is silent; "
                                              : "",
                      to->retransmits, counted(to->tx_frames, "frame{}"),
                      share_text(to->retransmits, to->tx_frames))};
}

// The counters with this prefix that are not zero, as "crc 3, replay 12".
std::string sums_of(std::string_view prefix, const std::vector<Snapshot>& endpoints) {
  std::map<std::string, uint64_t> sums;
  for (const Snapshot& endpoint : endpoints) {
    for (const auto& [name, value] : endpoint.counters) {
      if (value != 0 && name.starts_with(prefix)) sums[name.substr(prefix.size())] += value;
    }
  }
  std::string text;
  for (const auto& [name, sum] : sums) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, sum);
  return text;
}

std::string census(const std::vector<Snapshot>& endpoints) {
  std::set<std::string_view> jobs;
  for (const Snapshot& each : endpoints) jobs.insert(each.job);
  return counted(endpoints.size(), "endpoint{} of ") + counted(jobs.size(), "job{}");
}

View view_of(const std::vector<Snapshot>& endpoints, const std::vector<Absentee>& absentees, Figures figures,
             Place place) {
  const std::vector<Link> links = links_worst_first(endpoints);
  View view{worst_link(links), rank_table(endpoints, absentees, figures, place), link_table(links, figures)};
  const std::string drops = sums_of("drop_", endpoints);
  view.summary.push_back("Drops: " + (drops.empty() ? "none" : drops));
  const std::string faults = sums_of("fault_", endpoints);
  if (!faults.empty()) view.summary.push_back("Injected by --faults: " + faults);
  return view;
}

// Keeps the heading and at least one more line.
void shorten(Words& table, size_t lines) {
  lines = std::max<size_t>(lines, 2);
  if (table.size() <= lines) return;
  const size_t hidden = table.size() - lines + 1;
  table.resize(lines);
  table.back() = fmt::format("and {} more", hidden);
}

std::vector<Snapshot> changes_between(const Snapshots& before, const Snapshots& now) {
  std::map<std::string, const Snapshot*> earlier;
  const auto key_of = [](const Snapshot& each) { return each.id.empty() ? each.source : each.id; };
  for (const Snapshot& each : before.endpoints) earlier[key_of(each)] = &each;
  std::vector<Snapshot> changes;
  for (const Snapshot& each : now.endpoints) {
    const Snapshot* old = earlier[key_of(each)];
    changes.push_back(old == nullptr ? each : since(*old, each));
  }
  return changes;
}

std::string period_text(const std::vector<Snapshot>& changes) {
  return fmt::format(", over the last {:.1f} s",
                     std::ranges::max_element(changes, {}, &Snapshot::seconds)->seconds);
}

}  // namespace

View job_view(const Snapshots& before, const Snapshots& now) {
  const Diagnosis diagnosis(now, Diagnosis::Source::kLive);
  const RankList& blamed = diagnosis.causes.front().ranks;
  const std::set<std::optional<uint64_t>> at_fault(blamed.begin(), blamed.end());
  std::vector<Snapshot> changes = changes_between(before, now);
  std::ranges::stable_sort(changes, std::greater(), [&](const Snapshot& each) {
    const bool waits = each.state == "in_mpi" && each.is_quiet();
    return std::tuple(at_fault.contains(each.rank), waits ? std::round(each.quiet_seconds) : 0,
                      pcap::least_share(each.count("retransmits"), each.count("tx_frames")), drops_of(each));
  });
  View view = view_of(changes, now.absentees, Figures::kRates, Place::kHost);
  view.summary.insert(view.summary.begin(), {diagnosis.headline(), diagnosis.census + period_text(changes)});
  view.summary.insert(view.summary.end(), now.problems.begin(), now.problems.end());
  return view;
}

View live_view(const Snapshots& before, const Snapshots& now) {
  const std::vector<Snapshot> changes = changes_between(before, now);
  View view = changes.empty() ? View{} : view_of(changes, {}, Figures::kRates, Place::kPid);
  view.summary.insert(view.summary.begin(), changes.empty()
                                                ? "No endpoint of Sluice answers in this network namespace"
                                                : census(changes) + period_text(changes));
  view.summary.insert(view.summary.end(), now.problems.begin(), now.problems.end());
  return view;
}

View folder_view(const Snapshots& snapshots) {
  std::vector<Snapshot> endpoints = snapshots.endpoints;
  std::ranges::stable_sort(endpoints, std::greater(),
                           [](const Snapshot& each) { return each.count("retransmits") + drops_of(each); });
  View view = view_of(endpoints, {}, Figures::kTotals, Place::kHost);
  view.summary.insert(view.summary.begin(), census(endpoints));
  shorten(view.ranks, 1 + kMaxFolderRows);
  shorten(view.links, 1 + kMaxFolderRows);
  return view;
}

Words lines_of(const View& view, size_t height) {
  Words lines = view.summary;
  Words ranks = view.ranks;
  Words links = view.links;
  const size_t room = height - std::min(height, lines.size() + 2);
  shorten(ranks, room - std::min(links.size(), room / 2));
  shorten(links, room - std::min(ranks.size(), room));
  for (const Words* table : {&ranks, &links}) {
    if (!table->empty()) lines.emplace_back();
    lines.insert(lines.end(), table->begin(), table->end());
  }
  return lines;
}

}  // namespace sluice::tools
