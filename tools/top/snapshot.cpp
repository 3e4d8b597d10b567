#include "tools/top/snapshot.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/syntax.hpp"
#include "stack/stats/stats_file.hpp"

namespace sluice::tools {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Test = bool (Json::*)() const noexcept;

constexpr size_t kMaxText = 200;

// Null if the key is absent, as it is in files from before it was added.
const Json* find(const Json& object, const std::string& key, Test has_type) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (!((*found).*has_type)()) throw Error("its {} has a value of the wrong kind", in_quotes(key));
  return &*found;
}

std::string text_at(const Json& object, const std::string& key) {
  const Json* value = find(object, key, &Json::is_string);
  return value != nullptr ? as_text(value->get_ref<const std::string&>().substr(0, kMaxText)) : "";
}

std::optional<uint64_t> count_at(const Json& object, const std::string& key) {
  const Json* value = find(object, key, &Json::is_number_unsigned);
  return value != nullptr ? std::optional(value->get<uint64_t>()) : std::nullopt;
}

double amount_at(const Json& object, const std::string& key) {
  const Json* value = find(object, key, &Json::is_number);
  return value != nullptr ? std::clamp(value->get<double>(), 0.0, 1e9) : 0;
}

bool flag_at(const Json& object, const std::string& key) {
  const Json* value = find(object, key, &Json::is_boolean);
  return value != nullptr && value->get<bool>();
}

std::vector<OperationSnapshot> operations_at(const Json& object, const std::string& key) {
  std::vector<OperationSnapshot> operations;
  const Json* list = find(object, key, &Json::is_array);
  if (list == nullptr) return operations;
  for (const Json& json : *list) {
    const Json* tag = find(json, "tag", &Json::is_number_integer);
    operations.push_back({.kind = text_at(json, "kind"),
                          .peer = text_at(json, "peer"),
                          .rank = count_at(json, "rank"),
                          .communicator = count_at(json, "communicator"),
                          .tag = tag != nullptr ? std::optional(tag->get<int64_t>()) : std::nullopt,
                          .raw_tag = text_at(json, "raw_tag"),
                          .is_collective = flag_at(json, "collective"),
                          .bytes = count_at(json, "bytes"),
                          .seconds = amount_at(json, "seconds"),
                          .count = count_at(json, "count").value_or(1)});
  }
  return operations;
}

std::vector<PathSnapshot> paths_of(const Json& peer) {
  std::vector<PathSnapshot> paths;
  const Json* list = find(peer, "paths", &Json::is_array);
  if (list == nullptr) return paths;
  for (const Json& json : *list) {
    paths.push_back({.from = text_at(json, "from"),
                     .to = text_at(json, "to"),
                     .state = text_at(json, "state"),
                     .rtt_us = amount_at(json, "rtt_us"),
                     .frame_size = count_at(json, "frame_size").value_or(0),
                     .source_ports = count_at(json, "source_ports").value_or(0),
                     .tx_data_frames = count_at(json, "tx_data_frames").value_or(0)});
  }
  return paths;
}

PeerSnapshot peer_of(const Json& json) {
  if (!json.contains("address")) throw Error("one of its peers has no address");
  return {.address = text_at(json, "address"),
          .rank = count_at(json, "rank"),
          .host = text_at(json, "host"),
          .path = text_at(json, "path"),
          .state = text_at(json, "state"),
          .rtt_us = amount_at(json, "rtt_us"),
          .window = count_at(json, "window").value_or(0),
          .frame_size = count_at(json, "frame_size").value_or(0),
          .tx_frames = count_at(json, "tx_frames").value_or(0),
          .rx_frames = count_at(json, "rx_frames").value_or(0),
          .retransmits = count_at(json, "retransmits").value_or(0),
          .tx_bytes = count_at(json, "tx_bytes").value_or(0),
          .recent_tx_frames = count_at(json, "recent_tx_frames").value_or(0),
          .recent_retransmits = count_at(json, "recent_retransmits").value_or(0),
          .stalled_seconds = amount_at(json, "stalled_seconds"),
          .waited_seconds = amount_at(json, "waited_seconds"),
          .recent_waiting = amount_at(json, "recent_waiting"),
          .paths = paths_of(json)};
}

bool is_counter_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxText &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

Absentee absentee_of(const Json& json) {
  return {text_at(json, "absent"), text_at(json, "id"), count_at(json, "rank"), text_at(json, "host"),
          text_at(json, "address")};
}

Snapshot endpoint_of(const std::string& source, const Json& json) {
  const uint64_t format = count_at(json, "format").value_or(0);
  if (format > kStatsFormat) throw Error("it has format {}; read it with a later release of Sluice", format);
  const Json* counters = find(json, "counters", &Json::is_object);
  const Json* peers = find(json, "peers", &Json::is_array);
  if (format == 0 || counters == nullptr || peers == nullptr) throw Error("it is not a stats file of Sluice");
  Snapshot snapshot{.source = source,
                    .id = text_at(json, "id"),
                    .driver = text_at(json, "driver"),
                    .address = text_at(json, "address"),
                    .host = text_at(json, "host"),
                    .job = text_at(json, "job"),
                    .world = text_at(json, "world"),
                    .scheduler_job = text_at(json, "scheduler_job"),
                    .scheduler_step = text_at(json, "scheduler_step"),
                    .rank = count_at(json, "rank"),
                    .ranks = count_at(json, "ranks"),
                    .pid = count_at(json, "pid"),
                    .seconds = amount_at(json, "seconds"),
                    .state = text_at(json, "state"),
                    .sight = text_at(json, "sight"),
                    .quiet_seconds = amount_at(json, "quiet_seconds"),
                    .waited_seconds = amount_at(json, "waited_seconds"),
                    .recent_waiting = amount_at(json, "recent_waiting"),
                    .recent_computing = amount_at(json, "recent_computing"),
                    .waits = operations_at(json, "waits"),
                    .has_more_waits = flag_at(json, "more_waits"),
                    .unreceived = operations_at(json, "unreceived"),
                    .peers_left_out = count_at(json, "peers_left_out").value_or(0)};
  for (auto counter = counters->begin(); counter != counters->end(); ++counter) {
    const std::string& name = counter.key();
    if (!is_counter_name(name)) throw Error("{} is no counter's name", in_quotes(name.substr(0, kMaxText)));
    snapshot.counters[name] = count_at(*counters, name).value_or(0);
  }
  for (const Json& peer : *peers) snapshot.peers.push_back(peer_of(peer));
  return snapshot;
}

std::string content_of(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);  // fails for a pipe, which could keep us for ever
  if (error) throw Error("it is not a regular file");
  if (size > kMaxStatsSize) throw Error("it is larger than {} MiB", kMaxStatsSize >> 20);
  std::string text(size, '\0');
  if (!std::ifstream(file).read(text.data(), static_cast<std::streamsize>(size))) {
    throw Error("it cannot be read: {}", error_text());
  }
  return text;
}

std::string left_out(const std::string& source, const Error& error) {
  return fmt::format("{} is left out: {}", source, error.what());
}

}  // namespace

uint64_t Snapshot::count(const std::string& counter) const {
  const auto found = counters.find(counter);
  return found == counters.end() ? 0 : found->second;
}

bool PeerSnapshot::is_stalled() const {
  return stalled_seconds >= to_seconds(kStandstill) && state != "closed";
}

bool PeerSnapshot::has_silent_path() const {
  return std::ranges::count(paths, "silent", &PathSnapshot::state) > 0;
}

std::string Snapshot::job_name() const { return sluice::job_name(scheduler_job, job, world); }

bool Snapshot::is_quiet() const { return quiet_seconds >= to_seconds(kStandstill); }

bool Snapshot::stands_still() const {
  return is_quiet() && std::ranges::none_of(waits, &OperationSnapshot::is_crossing);
}

void Snapshots::add(const std::string& source, std::string_view text, fs::file_time_type saved) try {
  const Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) throw Error("it is cut off, or not JSON");
  if (json.contains("absent")) {
    absentees.push_back(absentee_of(json));
  } else {
    endpoints.push_back(endpoint_of(source, json));
    endpoints.back().saved = saved;
  }
} catch (const Error& error) {
  problems.push_back(left_out(source, error));
}

void Snapshots::add_survey(std::string_view text) {
  while (!text.empty()) {
    const auto [line, rest] = syntax::cut(text, '\n');
    if (!line.empty()) add("an answer", line);
    text = rest.value_or("");
  }
}

void Snapshots::complete() {
  std::ranges::sort(endpoints, {}, [](const Snapshot& each) {
    return std::tie(each.job, each.world, each.rank, each.source, each.id);
  });
  std::map<std::pair<std::string_view, std::string_view>, const Snapshot*> by_address;
  for (const Snapshot& each : endpoints) by_address[{each.job, each.address}] = &each;
  for (Snapshot& endpoint : endpoints) {
    for (PeerSnapshot& peer : endpoint.peers) {
      if (peer.rank && !peer.host.empty()) continue;
      auto known = by_address.find({endpoint.job, peer.address});
      for (auto path = peer.paths.begin(); path != peer.paths.end() && known == by_address.end(); ++path)
        known = by_address.find({endpoint.job, path->to});
      if (known == by_address.end()) continue;
      peer.host = known->second->host;
      if (known->second->world == endpoint.world) peer.rank = known->second->rank;
    }
  }
}

Snapshots read_stats_folder(const fs::path& folder) {
  std::error_code error;
  std::set<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".json") files.insert(entry.path());
  }
  if (error) {
    throw Error("cannot read the folder {}: {}; name the one that was given to --stats",
                in_quotes(folder.native()), error.message());
  }
  Snapshots snapshots;
  for (const fs::path& file : files) {
    const std::string source = in_quotes(file.filename().native());
    try {
      snapshots.add(source, content_of(file), fs::last_write_time(file, error));
    } catch (const Error& unreadable) {
      snapshots.problems.push_back(left_out(source, unreadable));
    }
  }
  snapshots.complete();
  return snapshots;
}

}  // namespace sluice::tools
