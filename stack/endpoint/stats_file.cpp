#include "stack/endpoint/stats_file.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;

Json json_of(const core::PeerStats& peer) {
  return {{"address", to_string(peer.address)},
          {"path", peer.path},
          {"state", peer.state},
          {"rtt_us", std::chrono::duration<double, std::micro>(peer.round_trip).count()},
          {"window", peer.window},
          {"frame_size", peer.frame_size},
          {"tx_frames", peer.tx_frames},
          {"rx_frames", peer.rx_frames},
          {"retransmits", peer.retransmits}};
}

}  // namespace

void write_stats(const std::filesystem::path& file, const Stats& stats) {
  Json json = {{"format", kFormat},
               {"driver", stats.driver},
               {"address", to_string(stats.address)},
               {"counters", Json::object()},
               {"peers", Json::array()}};
  stats.counters.for_each([&](const char* name, uint64_t value) { json["counters"][name] = value; });
  for (const core::PeerStats& peer : stats.peers) json["peers"].push_back(json_of(peer));

  const std::filesystem::path draft = file.string() + ".part";
  std::ofstream out(draft);
  out << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
  out.close();
  if (!out || std::rename(draft.c_str(), file.c_str()) != 0) {
    throw Error("cannot write {}: {}; check the folder given to --stats", in_quotes(file.string()),
                std::generic_category().message(errno));
  }
}

}  // namespace sluice
