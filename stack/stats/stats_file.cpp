#include "stack/stats/stats_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/file_output.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/syntax.hpp"
#include "stack/settings/settings.hpp"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

std::optional<uint32_t> launcher_rank() {
  for (const char* variable : {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto rank = syntax::number<uint32_t>(environment_value(variable))) return rank;
  }
  return std::nullopt;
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

Json json_of(const core::PeerStats& peer) {
  Json paths = Json::array();
  for (const core::PathStats& path : peer.paths) paths.push_back(json_of(path));
  return {{"address", to_string(peer.address)},
          {"path", peer.path},
          {"state", peer.state},
          {"rtt_us", in_microseconds(peer.round_trip)},
          {"window", peer.window},
          {"frame_size", peer.packet_size},
          {"tx_frames", peer.tx_packets},
          {"rx_frames", peer.rx_packets},
          {"retransmits", peer.retransmits},
          {"paths", std::move(paths)}};
}

}  // namespace

Launch launch_of_process() { return {environment_value(kJobVariable), launcher_rank()}; }

std::string stats_text(const Stats& stats) {
  Json json = {{"format", kStatsFormat},
               {"driver", stats.driver},
               {"address", to_string(stats.address)},
               {"host", host_name()},
               {"pid", getpid()},
               {"job", stats.launch.job},
               {"rank", stats.launch.rank ? Json(*stats.launch.rank) : Json()},
               {"seconds", to_seconds(stats.age)},
               {"counters", Json::object()},
               {"peers", Json::array()}};
  stats.counters.for_each([&](const char* name, uint64_t value) { json["counters"][name] = value; });
  for (const core::PeerStats& peer : stats.peers) json["peers"].push_back(json_of(peer));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

void write_stats(const std::filesystem::path& file, const Stats& stats) {
  const std::filesystem::path draft = file.string() + ".part";
  const std::string text = stats_text(stats);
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
