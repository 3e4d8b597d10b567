#include "stack/core/survey/courier.hpp"

namespace sluice::core {
namespace {

constexpr Duration kLookGap = 1ms;
constexpr Duration kFirstKnockGap = 25ms;
constexpr Duration kLongestKnockGap = 200ms;
constexpr Duration kLongestWait = 2s;

}  // namespace

void Courier::send(PeerId to, wire::SurveyRecord record, Bytes payload, Time now) {
  payload = payload.first(std::min(payload.size(), wire::kMaxEagerSize));
  record.size = static_cast<uint16_t>(payload.size());
  Parcel parcel{to, record, {payload.begin(), payload.end()}, now + kLongestWait, now, kFirstKnockGap};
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
  if (!channel.life.is_open() || network_.is_local(parcel.to)) return true;
  channel.note_use(message::Channel::Use::kSurveys);
  if (network_.is_open(parcel.to)) {
    channel.put(parcel.record, parcel.payload);
    channel.wake();
    return true;
  }
  if (now >= parcel.next_knock) {
    parcel.next_knock =
        now + std::exchange(parcel.knock_gap, std::min(2 * parcel.knock_gap, kLongestKnockGap));
    network_.knock(parcel.to);
  }
  return false;
}

}  // namespace sluice::core
