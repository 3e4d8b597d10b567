#include "stack/core/survey/courier.hpp"

namespace sluice::core {
namespace {

constexpr Duration kLookGap = 1ms;
constexpr Duration kKnockGap = 25ms;
constexpr Duration kLongestWait = 1s;

}  // namespace

void Courier::send(PeerId to, wire::SurveyRecord record, Bytes payload, Time now) {
  payload = payload.first(std::min(payload.size(), wire::kMaxEagerSize));
  record.size = static_cast<uint16_t>(payload.size());
  Parcel parcel{to, record, {payload.begin(), payload.end()}, now + kLongestWait, now};
  if (deliver(parcel, now)) return;
  waiting_.push_back(std::move(parcel));
  next_look_ = now + kLookGap;
}

void Courier::on_timer(Time now) {
  next_look_ = now + kLookGap;
  for (Parcel& parcel : std::exchange(waiting_, {})) {
    if (now < parcel.expires && !deliver(parcel, now)) waiting_.push_back(std::move(parcel));
  }
}

bool Courier::deliver(Parcel& parcel, Time now) {
  message::Channel& channel = engine_.channel(parcel.to);
  if (!channel.life.is_open()) return true;
  if (channel.transport->is_connected(channel)) {
    channel.put(parcel.record, parcel.payload);
    channel.wake();
    return true;
  }
  if (now >= parcel.next_knock) {
    parcel.next_knock = now + kKnockGap;
    channel.transport->knock(channel);
  }
  return false;
}

}  // namespace sluice::core
