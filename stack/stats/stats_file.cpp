#include "stack/stats/stats_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/file_output.hpp"
#include "stack/stats/json.hpp"
#include "stack/stats/stats_socket.hpp"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kBriefLinks = 4;

double in_thousandths(double value) { return std::round(value * 1000) / 1000; }
double in_seconds(Duration duration) { return in_thousandths(to_seconds(duration)); }

std::string dumped(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

double in_microseconds(Duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

Json json_of(const core::PathStats& path) {
  return {{"from", to_string(path.local)},
          {"to", to_string(path.remote)},
          {"state", path.state},
          {"rtt_us", in_microseconds(path.round_trip)},
          {"window", path.window},
          {"frame_size", path.packet_size},
          {"source_ports", path.source_ports},
          {"tx_data_frames", path.data_packets}};
}

Json json_of(const LinkStats& peer) {
  Json paths = Json::array();
  for (const core::PathStats& path : peer.paths) paths.push_back(json_of(path));
  return {{"address", to_string(peer.address)},
          {"rank", or_null(peer.rank)},
          {"host", peer.host},
          {"path", peer.path},
          {"state", peer.state},
          {"rtt_us", in_microseconds(peer.round_trip)},
          {"window", peer.window},
          {"frame_size", peer.packet_size},
          {"tx_frames", peer.tx_packets},
          {"rx_frames", peer.rx_packets},
          {"retransmits", peer.retransmits},
          {"tx_bytes", peer.tx_bytes},
          {"recent_tx_frames", peer.recent_loss.packets},
          {"recent_retransmits", peer.recent_loss.resends},
          {"stalled_seconds", in_seconds(peer.stalled)},
          {"waited_seconds", in_seconds(peer.waited)},
          {"recent_waiting", in_thousandths(peer.recent_waiting)},
          {"paths", std::move(paths)}};
}

Json json_of(const std::vector<OperationStats>& operations) {
  using Kind = message::Pending::Kind;
  constexpr std::array kKinds{"receive", "probe", "send", "transfer", "one_sided", "message"};
  Json list = Json::array();
  for (const OperationStats& each : operations) {
    Json json = {{"kind", kKinds.at(static_cast<size_t>(each.kind))},
                 {"peer", each.selector.peer == kAnyPeer ? "any" : to_string(each.address)},
                 {"rank", or_null(each.rank)},
                 {"count", each.count}};
    const bool has_tag = each.kind != Kind::kTransfer && each.kind != Kind::kAccess;
    if (each.mpi) {
      json["communicator"] = or_null(each.mpi->communicator);
      json["tag"] = or_null(each.mpi->tag);
      json["collective"] = each.mpi->is_collective;
    } else if (has_tag) {
      json["raw_tag"] = fmt::format("{:#x}", each.selector.tag);
    }
    if (has_tag && each.kind != Kind::kProbe && !(each.mpi && each.mpi->is_answer)) json["bytes"] = each.size;
    if (each.age) json["seconds"] = in_seconds(*each.age);
    list.push_back(std::move(json));
  }
  return list;
}

// Greater is more telling.
auto weight_of(const LinkStats& link, const Stats& stats) {
  const bool is_awaited = std::ranges::any_of(
      stats.waits, [&](const OperationStats& wait) { return wait.selector.peer == link.peer; });
  return std::tuple(link.state == "lost", link.stalled >= kStandstill,
                    link.recent_loss.is_heavy() ? link.recent_loss.share() : 0,
                    std::ranges::count(link.paths, "silent", &core::PathStats::state), link.recent_waiting,
                    is_awaited, link.tx_bytes);
}

std::vector<const LinkStats*> most_telling(const Stats& stats, size_t most) {
  std::vector<const LinkStats*> links;
  links.reserve(stats.peers.size());
  for (const LinkStats& link : stats.peers) links.push_back(&link);
  if (links.size() <= most) return links;
  std::ranges::partial_sort(links, links.begin() + static_cast<ptrdiff_t>(most), std::greater(),
                            [&](const LinkStats* link) { return weight_of(*link, stats); });
  links.resize(most);
  return links;
}

// A reader takes a missing key for these values, except where 0 names something.
void drop_defaults(Json& object) {
  for (auto item = object.begin(); item != object.end();) {
    const bool names =
        item.key() == "rank" || item.key() == "tag" || item.key() == "communicator" || item.key() == "bytes";
    const bool is_default = item->is_null() || *item == false ||
                            (item->is_string() && item->get_ref<const std::string&>().empty()) ||
                            (*item == 0 && !names);
    item = is_default ? object.erase(item) : std::next(item);
  }
}

void shorten(Json& stats) {
  drop_defaults(stats);
  drop_defaults(stats.at("counters"));
  for (const char* list : {"waits", "unreceived", "peers"}) {
    for (Json& each : stats.at(list)) drop_defaults(each);
  }
  for (Json& peer : stats.at("peers")) {
    if (peer.at("paths").size() == 1) peer.erase("paths");
  }
}

Json json_of(const Stats& stats, size_t most_links) {
  constexpr std::array kStates{"computing", "in_mpi", "closed"};
  constexpr std::array kSights{"all", "between_hosts", "none"};
  const std::vector<const LinkStats*> links = most_telling(stats, most_links);
  Json json = {{"format", kStatsFormat},
               {"driver", stats.driver},
               {"address", to_string(stats.address)},
               {"host", stats.host},
               {"pid", stats.pid},
               {"id", id_text(stats.id)},
               {"job", stats.launch.job},
               {"world", world_text(stats.world)},
               {"scheduler_job", stats.launch.scheduler_job},
               {"scheduler_step", stats.launch.scheduler_step},
               {"rank", or_null(stats.launch.rank)},
               {"ranks", or_null(stats.launch.ranks)},
               {"seconds", to_seconds(stats.age)},
               {"state", kStates.at(static_cast<size_t>(stats.state))},
               {"sight", kSights.at(static_cast<size_t>(stats.sight))},
               {"quiet_seconds", in_seconds(stats.quiet)},
               {"waited_seconds", in_seconds(stats.waited)},
               {"recent_waiting", in_thousandths(stats.recent_waiting)},
               {"recent_computing", in_thousandths(stats.recent_computing)},
               {"waits", json_of(stats.waits)},
               {"more_waits", stats.has_more_waits},
               {"unreceived", json_of(stats.unreceived)},
               {"counters", Json::object()},
               {"peers_left_out", stats.peers.size() - links.size()},
               {"peers", Json::array()}};
  stats.counters.for_each([&](const char* name, uint64_t value) { json["counters"][name] = value; });
  for (const LinkStats* link : links) json["peers"].push_back(json_of(*link));
  return json;
}

}  // namespace

std::string world_text(wire::JobId world) { return world == 0 ? "" : fmt::format("{:06x}", world); }

std::string stats_text(const Stats& stats, size_t most_links) {
  return dumped(json_of(stats, most_links), 2) + '\n';
}

std::string brief_text(const Stats& stats, size_t most_bytes) {
  for (size_t links = kBriefLinks;; links /= 2) {
    Json json = json_of(stats, links);
    shorten(json);
    std::string text = dumped(json, -1);
    if (text.size() <= most_bytes || links == 0) return text;
  }
}

std::string survey_text(core::SurveyResult result) {
  constexpr std::array kAbsences{"silent", "stopped", "in_debugger", "ended", "closed", "local"};
  std::string text = "\n";  // the memory for an answer cannot be empty
  for (std::string& report : result.reports) text.append(std::exchange(report, {})).push_back('\n');
  for (const core::SurveyResult::Absentee& each : result.absentees) {
    const Json json = {{"absent", kAbsences.at(static_cast<size_t>(each.absence))},
                       {"id", id_text(each.id)},
                       {"rank", wire::rank_in(each.id)},
                       {"host", each.host},
                       {"address", to_string(each.socket)}};
    text.append(dumped(json, -1)).push_back('\n');
  }
  return text;
}

void write_stats(const std::filesystem::path& file, const std::string& text) {
  const std::filesystem::path draft = file.string() + ".part";
  const Descriptor out(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  // NFS tells of a full disk only when a descriptor is closed.
  if (out && write_all(out, std::as_bytes(std::span(text))) == text.size() && close(dup(out.get())) == 0 &&
      std::rename(draft.c_str(), file.c_str()) == 0) {
    return;
  }
  const std::string cause = write_failure_text();
  unlink(draft.c_str());
  throw Error("cannot write the stats file {}: {}", in_quotes(file.string()), cause);
}

}  // namespace sluice
