
#include "base/format.hpp"
#include "tools/top/views.hpp"

namespace sluice::tools {
namespace {

// A snapshot's texts hold no line ends, which leaves these two to escape.
std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char letter : value) text.append(letter == '"' || letter == '\\' ? "\\" : "").push_back(letter);
  return text + '"';
}

std::string labels_of(const Snapshot& endpoint) {
  // Prometheus gives "job" a meaning of its own.
  return fmt::format("{},{},{},{},{}", label("mpi_job", endpoint.job),
                     label("rank", endpoint.rank ? std::to_string(*endpoint.rank) : ""),
                     label("host", endpoint.host), label("address", endpoint.address),
                     label("driver", endpoint.driver));
}

// The format wants all samples of a metric together, after its type.
class Metrics {
 public:
  template <class Number>
  void add(const std::string& name, std::string_view labels, Number value) {
    samples_[name] += fmt::format("sluice_{}{{{}}} {}\n", name, labels, value);
  }

  std::string text() const {
    std::string text;
    for (const auto& [name, samples] : samples_) {
      text += fmt::format("# TYPE sluice_{} {}\n{}", name, name.ends_with("_total") ? "counter" : "gauge",
                          samples);
    }
    return text;
  }

 private:
  std::map<std::string, std::string> samples_;
};

void add_peer(const std::string& endpoint, const PeerSnapshot& peer, Metrics& metrics) {
  const std::string labels =
      fmt::format("{},{},{}", endpoint, label("peer", peer.address), label("path", peer.path));
  metrics.add("peer_lost", labels, peer.state == "lost" ? 1 : 0);
  if (peer.path == "shm") return;
  metrics.add("peer_tx_frames_total", labels, peer.tx_frames);
  metrics.add("peer_rx_frames_total", labels, peer.rx_frames);
  metrics.add("peer_retransmits_total", labels, peer.retransmits);
  metrics.add("peer_rtt_seconds", labels, peer.rtt_us / 1e6);
  metrics.add("peer_window_bytes", labels, peer.window);
  metrics.add("peer_frame_size_bytes", labels, peer.frame_size);
}

}  // namespace

std::string prometheus_text(const Snapshots& snapshots) {
  Metrics metrics;
  metrics.add("endpoints", "", snapshots.endpoints.size());
  for (const Snapshot& endpoint : snapshots.endpoints) {
    const std::string labels = labels_of(endpoint);
    for (const auto& [name, value] : endpoint.counters) metrics.add(name + "_total", labels, value);
    for (const PeerSnapshot& peer : endpoint.peers) add_peer(labels, peer, metrics);
  }
  return metrics.text();
}

}  // namespace sluice::tools
