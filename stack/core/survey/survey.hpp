#pragma once

#include "stack/core/peer/peer_table.hpp"
#include "stack/core/survey/courier.hpp"

namespace sluice::core {

struct SurveyResult {
  struct Absentee {
    wire::EndpointId id = 0;
    SocketAddress socket;
    std::string host;
    wire::Absence absence = wire::Absence::kSilent;
  };

  std::vector<std::string> reports;
  std::vector<Absentee> absentees;
};

// One question to all other ranks of the job, as the rank that asks it sees it.
//
// The ranks are cut into groups, and a delegate from the next group asks each, so that few links are opened.
// A delegate must be on another host than its group, so with two hosts we ask the other's ranks ourselves.
// Whoever has not answered is asked again in later rounds through other delegates, which also gets round a
// cut link, and a rank of its host is asked to look at its process. No question goes through shared memory,
// where a new ring would slow every later poll. Ranks of our own host are left to the caller.
class Survey {
 public:
  static constexpr Duration kLongest = 10s;

  Survey(uint32_t id, PeerTable& peers, Courier& courier, const ConnectionManager& network, Time now);

  uint32_t id() const { return id_; }
  void on_report(wire::EndpointId subject, Bytes text, Time now);
  void on_absence(wire::EndpointId subject, wire::Absence absence);

  Time deadline() const { return missing_ == 0 ? Time{} : std::min(next_round_, ends_at_); }
  // Returns the result once it is over.
  std::optional<SurveyResult> on_timer(Time now);

 private:
  struct Member {
    PeerId peer;
    bool has_answered = false;
    wire::Absence absence = wire::Absence::kSilent;

    bool is_missing() const { return !has_answered && absence == wire::Absence::kSilent; }
  };
  using Errands = std::map<PeerId, std::vector<wire::EndpointId>>;  // by delegate

  Member* find(wire::EndpointId id);
  bool may_delegate(const Member& delegate, const Member& member) const;
  Errands choose_delegates() const;
  Errands choose_witnesses();
  void send(const Errands& errands, wire::SurveyRecord::Kind kind, Time now);

  uint32_t id_;
  PeerTable& peers_;
  Courier& courier_;
  std::vector<Member> members_;  // by rank
  std::vector<uint32_t> place_;  // of each peer in members_
  size_t missing_ = 0;
  size_t round_ = 0;
  Time next_round_;
  Time ends_at_;
  SurveyResult result_;
};

}  // namespace sluice::core
