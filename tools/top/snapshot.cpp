#include "tools/top/snapshot.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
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
  return value != nullptr ? std::clamp(value->get<double>(), 0.0, 1e12) : 0;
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
          .path = text_at(json, "path"),
          .state = text_at(json, "state"),
          .rtt_us = amount_at(json, "rtt_us"),
          .window = count_at(json, "window").value_or(0),
          .frame_size = count_at(json, "frame_size").value_or(0),
          .tx_frames = count_at(json, "tx_frames").value_or(0),
          .rx_frames = count_at(json, "rx_frames").value_or(0),
          .retransmits = count_at(json, "retransmits").value_or(0),
          .paths = paths_of(json)};
}

bool is_counter_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxText &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

Snapshot parse(const std::string& source, std::string_view text) {
  const Json json = Json::parse(text, nullptr, false);
  if (json.is_discarded()) throw Error("it is cut off, or not JSON");
  const uint64_t format = count_at(json, "format").value_or(0);
  if (format > kStatsFormat) throw Error("it has format {}; read it with a later release of Sluice", format);
  const Json* counters = find(json, "counters", &Json::is_object);
  const Json* peers = find(json, "peers", &Json::is_array);
  if (format == 0 || counters == nullptr || peers == nullptr) throw Error("it is not a stats file of Sluice");
  Snapshot snapshot{.source = source,
                    .driver = text_at(json, "driver"),
                    .address = text_at(json, "address"),
                    .host = text_at(json, "host"),
                    .job = text_at(json, "job"),
                    .rank = count_at(json, "rank"),
                    .pid = count_at(json, "pid"),
                    .seconds = amount_at(json, "seconds")};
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

void Snapshots::add(const std::string& source, std::string_view text) try {
  endpoints.push_back(parse(source, text));
} catch (const Error& error) {
  problems.push_back(left_out(source, error));
}

void Snapshots::sort() {
  std::ranges::sort(endpoints, {},
                    [](const Snapshot& each) { return std::tie(each.job, each.rank, each.source); });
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
      snapshots.add(source, content_of(file));
    } catch (const Error& unreadable) {
      snapshots.problems.push_back(left_out(source, unreadable));
    }
  }
  snapshots.sort();
  return snapshots;
}

}  // namespace sluice::tools
