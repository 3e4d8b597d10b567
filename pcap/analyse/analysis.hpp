#pragma once

#include <map>
#include <unordered_map>

#include "pcap/analyse/flow.hpp"
#include "pcap/analyse/symptoms.hpp"
#include "pcap/read/folder.hpp"

namespace sluice::pcap {

struct Occurrences {
  uint64_t count = 0;
  std::string where;  // the first frame, or the worst flow
  double share = 0;   // of that flow's frames
};

// All that the reports say.
struct Summary {
  std::vector<std::string> sources;  // their names, safe for a terminal
  std::vector<std::string> flaws;    // sentences about sources that ended early
  std::vector<SkippedFile> skipped;
  uint64_t frames = 0;
  Duration span{};
  std::array<uint64_t, 3> by_protocol{};
  std::array<uint64_t, 6> by_verdict{};
  std::map<Header, uint64_t> by_encapsulation;
  std::map<Opaque, uint64_t> unexamined;
  std::vector<Flow> flows;  // the worst first, then the busiest
  FlowCounts totals;
  std::array<Occurrences, kSymptoms> occurrences;
};

// Adds up the frames of one or more captures.
class Analysis {
 public:
  Analysis(bool keeps_timelines, bool names_sources)
      : keeps_timelines_(keeps_timelines), names_sources_(names_sources) {}

  void begin_source(const std::string& name);
  void add(const Frame& frame);
  void add_flaw(const std::string& flaw) { summary_.flaws.push_back(flaw); }
  void add_skipped(const SkippedFile& file) { summary_.skipped.push_back(file); }
  void end_source(const std::string& flaw);

  Summary finish();

 private:
  // A Sluice flow is its first hosts and its connection id: ports are reused, and no checksum covers them.
  struct FlowKey {
    Path path;
    uint32_t connection = 0;
    friend bool operator==(const FlowKey&, const FlowKey&) = default;
  };

  void note(Symptom symptom, const Frame& frame);
  FlowTracker* tracker(const FlowKey& key, const Frame& frame);
  void on_route(FlowTracker& flow, const Path& path);
  bool is_damage_seen_elsewhere(const Frame& frame);
  void add_sluice(const Frame& frame, bool is_news);
  void add_packet(const Frame& frame, const wire::Header& header, wire::SackView sack, bool is_checked);
  void add_handshake(const Frame& frame, const Packet& packet);
  void share_usnic_numbers();
  void blame_worst_flow(Symptom symptom, uint64_t (*count)(const FlowCounts&));

  bool keeps_timelines_;
  bool names_sources_;
  Summary summary_;
  Time first_ = kNever;
  Time last_{};
  std::array<uint64_t, kHeaderKinds> by_header_{};
  std::unordered_map<FlowKey, std::vector<Flow>, HashBytes> flows_;  // a piece from each source
  std::unordered_map<size_t, size_t> first_source_of_damage_;        // by fingerprint
  std::unordered_set<Socket, HashBytes> sluice_sockets_;
  struct Hellos {
    uint64_t count = 0;
    std::optional<uint32_t> connection;  // that they offer
  };
  std::unordered_map<Path, Hellos, HashBytes> hellos_;
  std::unordered_set<uint32_t> connections_;  // that packets have named
  std::map<ConnectionEnd, Path> first_hosts_;
  std::unordered_set<Path, HashBytes> answered_;

  // Of the current source.
  std::unordered_set<Path, HashBytes> seen_hello_;
  std::unordered_set<uint32_t> offered_;  // connection ids
  std::unordered_map<FlowKey, FlowTracker, HashBytes> trackers_;
  std::unordered_map<Path, FlowTracker*, HashBytes> newest_on_path_;
};

}  // namespace sluice::pcap
