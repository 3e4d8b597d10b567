// What MessageEngine tells of the operations that it holds. None of this is on the fast path.

#include "stack/message/message_engine.hpp"

namespace sluice::message {
namespace {

using Kind = Pending::Kind;

constexpr size_t kMostLookedAt = 4096;  // of each queue
constexpr size_t kMostLookedAtInChannel = 64;
// A program that waits in a probe repeats it far more often.
constexpr Duration kProbeGap = 200ms;

auto identity_of(const Selector& selector) {
  return std::tie(selector.peer, selector.tag, selector.ignore, selector.untagged);
}

// Returns false if there is no room for it.
bool fold_into(std::vector<Pending>& list, const Pending& next) {
  const auto like = std::ranges::find_if(list, [&](const Pending& each) {
    return each.kind == next.kind && identity_of(each.selector) == identity_of(next.selector);
  });
  if (like != list.end()) {
    like->count += next.count;
  } else if (list.size() < PendingOperations::kMostListed) {
    list.push_back(next);
  } else {
    return false;
  }
  return true;
}

void add_open_operations(const Channel& channel, std::vector<Pending>& all) {
  const Selector peer{channel.peer};
  if (channel.is_receiving() || !channel.send_extents.empty()) all.push_back({Kind::kTransfer, peer});
  if (!channel.accesses.empty()) all.push_back({Kind::kAccess, peer, 0, kNever, channel.access_count});
  for (const List<Outgoing>* list : {&channel.outgoing, &channel.starved}) {
    const Outgoing* send = list->back();
    for (size_t i = 0; send && i < kMostLookedAtInChannel; i++, send = list->previous(send)) {
      if (!send->copy && !send->fully_granted)
        all.push_back({Kind::kSend, {channel.peer, send->tag}, send->size, send->since});
    }
  }
}

}  // namespace

void MessageEngine::note_failed_probe(const Selector& selector) {
  if (!is_probing() || identity_of(probe_.selector) != identity_of(selector))
    probe_ = {Kind::kProbe, selector, 0, now_};
  probed_at_ = now_;
}

bool MessageEngine::is_probing() const { return now_ - probed_at_ < kProbeGap; }

PendingOperations MessageEngine::pending() const {
  std::vector<Pending> all;
  if (is_probing()) all.push_back(probe_);
  posted_.for_newest(kMostLookedAt, [&](const Receive& receive, Time since) {
    // MPI libraries keep untagged receives posted for their own ends.
    if (!receive.selector.untagged)
      all.push_back({Kind::kReceive, receive.selector, receive.buffer.size(), since});
  });
  for (const auto& channel : channels_) {
    if (channel) add_open_operations(*channel, all);
  }
  std::ranges::stable_sort(all, std::greater(), &Pending::since);

  PendingOperations result;
  for (const Pending& each : all) result.has_more_waits |= !fold_into(result.waits, each);
  for (const bool from_awaited : {true, false}) {
    unexpected_.for_oldest(kMostLookedAt, [&](const Unexpected& message) {
      const MessageInfo& info = message.info;
      const bool is_awaited = std::ranges::any_of(
          result.waits, [&](const Pending& wait) { return wait.selector.peer == info.peer; });
      if (is_awaited != from_awaited || info.envelope.untagged) return;
      fold_into(result.unreceived,
                {Kind::kUnreceived, {info.peer, info.envelope.tag}, info.size, kNever, 1 + message.repeats});
    });
  }
  return result;
}

PeerId MessageEngine::awaited_peer() const {
  constexpr size_t kNewest = 8;
  if (is_probing()) return probe_.selector.peer;
  PeerId peer = kAnyPeer;
  posted_.for_newest(kNewest, [&](const Receive& receive, Time) {
    if (peer == kAnyPeer) peer = receive.selector.peer;
  });
  const Channel* target = find_channel(sender_.last_peer());
  return peer == kAnyPeer && target && target->open_sends > target->copies ? target->peer : peer;
}

}  // namespace sluice::message
