#pragma once

#include "stack/message/message_engine.hpp"

namespace sluice::core {

// Sends survey records so that the job comes to no harm. A record enters a channel only once the peer has
// answered a knock, since a peer that leaves bytes of a lane unanswered would be lost.
class Courier {
 public:
  explicit Courier(message::MessageEngine& engine) : engine_(engine) {}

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
  };

  // False if it has to wait.
  bool deliver(Parcel& parcel, Time now);

  message::MessageEngine& engine_;
  std::vector<Parcel> waiting_;
  Time next_look_{};
};

}  // namespace sluice::core
