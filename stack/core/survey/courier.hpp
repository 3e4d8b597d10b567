#pragma once

#include "stack/core/connection/connection_manager.hpp"

namespace sluice::core {

// Sends survey records so that the job comes to no harm. A record enters a channel only once the peer has
// answered a knock, since a peer that leaves bytes of a lane unanswered would be lost.
class Courier {
 public:
  Courier(message::MessageEngine& engine, ConnectionManager& network) : engine_(engine), network_(network) {}

  void send(PeerId to, wire::SurveyRecord record, Bytes payload, Time now);

  Time deadline() const { return waiting_.empty() ? kNever : next_look_; }
  void on_timer(Time now);

 private:
  struct Parcel {
    PeerId to;
    wire::SurveyRecord record;
    std::vector<std::byte> payload;
    Time expires;
    Time next_knock;
    Duration knock_gap;
  };

  // False if it has to wait.
  bool deliver(Parcel& parcel, Time now);

  message::MessageEngine& engine_;
  ConnectionManager& network_;
  std::vector<Parcel> waiting_;
  Time next_look_{};
};

}  // namespace sluice::core
