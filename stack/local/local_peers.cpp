#include "stack/local/local_peers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "stack/security/hkdf.hpp"

namespace sluice::local {
namespace {

constexpr Duration kBetweenRounds = 20ms;
constexpr Duration kBetweenCalls = 2ms;
constexpr int kEntriesPerPoll = 32;

// A host of n ranks may hold n * n rings, so only a rank's first few are large.
size_t ring_capacity(size_t neighbours) {
  return (neighbours <= 8 ? 256 : neighbours <= 32 ? 64 : 16) * size_t{1024};
}

}  // namespace

wire::HostId host_id() {
  const std::string description = shm::describe_host();
  return security::derive<wire::HostId>(std::as_bytes(std::span(description)), {}, "sluice1 host");
}

LocalPeers::LocalPeers(core::Core& core)
    : core_(core),
      context_(core.context()),
      self_(wire::decode_address(core.address())),
      place_(self_.id, context_.counters) {}

void LocalPeers::consider(PeerId peer, const wire::Address& address) {
  if (address.host == self_.host && peer != core::kSelf) context_.messenger.channel(peer).carrier = this;
}

LocalPeers::Neighbour& LocalPeers::add_neighbour(PeerId peer) {
  message::Channel& channel = context_.messenger.channel(peer);
  channel.carrier = this;
  by_peer_.resize(std::max<size_t>(by_peer_.size(), peer + 1));
  by_peer_[peer].reset(new Neighbour{
      channel,
      {context_.messenger, channel, context_.counters, security::draw<uint64_t>(context_.config.random)}});
  by_peer_[peer]->pulse_seen = core_.now();
  return *all_.emplace_back(by_peer_[peer].get());
}

bool LocalPeers::call(Neighbour& neighbour) {
  if (neighbour.absent || neighbour.channel.gone || core_.now() < neighbour.next_call) return false;
  try {
    auto [outlet, busy] =
        place_.call(core_.peers()[neighbour.channel.peer].id, {self_.id, self_.socket, neighbour.link.seal()},
                    ring_capacity(all_.size()));
    neighbour.absent = !outlet && !busy;
    neighbour.next_call = core_.now() + kBetweenCalls;
    if (outlet) neighbour.link.attach(std::move(*outlet));
  } catch (const Error& error) {
    lose(neighbour, error.what());
  }
  return neighbour.link.has_outlet();
}

void LocalPeers::on_send(message::Channel& channel, bool /*may_hold*/) {
  context_.counters.shm_messages++;
  write(neighbour(channel.peer));
}

void LocalPeers::reach(message::Channel& channel) {
  Neighbour& source = neighbour(channel.peer);
  source.reached_lately = true;
  connect(source);
}

bool LocalPeers::write(Neighbour& neighbour) {
  const bool moved = connect(neighbour) && neighbour.link.write();
  if (neighbour.link.has_output() && !neighbour.absent && !neighbour.channel.gone)
    ready_.push(neighbour.channel.peer);
  return moved;
}

bool LocalPeers::write_ready() {
  bool moved = false;
  std::swap(ready_, blocked_);
  while (!blocked_.empty()) moved |= write(neighbour(blocked_.pop()));
  return moved;
}

bool LocalPeers::poll() {
  bool moved = false;
  for (Neighbour* source : heard_) {
    if (!source->link.has_input() || context_.messenger.is_flooded(source->channel)) continue;
    read(*source, kEntriesPerPoll);
    moved = true;
  }
  return flush() || moved;
}

void LocalPeers::read(Neighbour& neighbour, int most) {
  for (int i = 0; i < most && neighbour.link.has_input(); i++) {
    if (!neighbour.link.read())
      lose(neighbour, "it wrote nonsense into shared memory; look for a stray pointer there");
  }
}

void LocalPeers::make_round(Time now) {
  // An absent peer may have left a ring with its goodbye in it.
  const bool any_absent = std::any_of(
      all_.begin(), all_.end(), [](const Neighbour* each) { return each->absent && !each->channel.gone; });
  if (has_news_.exchange(false, std::memory_order_relaxed) || any_absent) take_news();
  if (now < next_round_) return;
  next_round_ = now + kBetweenRounds;
  for (Neighbour* each : all_) check(*each, now);
}

void LocalPeers::take_news() {
  shm::MeetingPlace::News news = place_.take_news();
  for (shm::Inlet& inlet : news.inlets) {
    Neighbour& caller = neighbour(core_.peers().find_or_add({inlet.caller.id, inlet.caller.socket}).value());
    if (caller.channel.gone || caller.link.has_inlet()) continue;
    caller.link.attach(std::move(inlet));
    heard_.push_back(&caller);
    // Our own line is what shows its death, and it will want our goodbye.
    connect(caller);
  }
  for (const uint64_t id : news.hung_up) on_hang_up(neighbour(core_.peers().find_or_add({id}).value()));
  // The caller gets no pulse, and reports us lost.
  if (!news.error.empty() && std::exchange(last_error_, news.error) != news.error)
    context_.config.report(news.error);
}

void LocalPeers::on_hang_up(Neighbour& neighbour) {
  if (neighbour.channel.gone) return;
  // What it wrote before it ended still counts, and may end in a goodbye.
  read(neighbour, INT32_MAX);
  if (neighbour.link.has_inlet() || neighbour.link.has_written()) {
    lose(neighbour, core::kProcessEnded);
  } else {
    neighbour.link.detach();
    neighbour.absent = true;
  }
}

void LocalPeers::check(Neighbour& neighbour, Time now) {
  message::Channel& channel = neighbour.channel;
  if (channel.gone) return;
  neighbour.link.pulse();
  connect(neighbour);
  if (channel.gone) return;
  if (neighbour.absent) {
    // If we never met and nothing depends on it, it may have closed without ever hearing of us. That is no
    // loss.
    read(neighbour, INT32_MAX);
    const bool reached =
        std::exchange(neighbour.reached_lately, false) && now - neighbour.pulse_seen > 2 * kBetweenRounds;
    if (!channel.gone &&
        (neighbour.link.has_inlet() || reached || channel.posted > 0 || !channel.outbox.empty()))
      lose(neighbour, core::kProcessEnded);
  } else if (std::exchange(neighbour.pulse, neighbour.link.peer_pulse()) != neighbour.pulse) {
    neighbour.pulse_seen = now;
  } else if (now - neighbour.pulse_seen > context_.config.peer_timeout) {
    lose(neighbour,
         fmt::format("it shares this host and has not run for {:g} s; see whether it is stopped, or raise "
                     "--peer-timeout",
                     to_seconds(context_.config.peer_timeout)));
  }
}

void LocalPeers::lose(Neighbour& neighbour, std::string_view reason) {
  neighbour.link.detach();
  core::part_from(neighbour.channel, core_.peers()[neighbour.channel.peer].socket, reason, context_);
}

bool LocalPeers::close() {
  // Whoever has called must hear a goodbye, even if we never looked at its ring.
  take_news();
  bool closed = true;
  for (Neighbour* each : all_) {
    const message::Channel& channel = each->channel;
    if (channel.gone || (each->absent && channel.outbox.empty() && !each->link.has_inlet())) continue;
    context_.messenger.close_channel(each->channel);
    closed &= channel.said_bye && channel.outbox.empty() && !channel.owes_bytes();
  }
  return closed;
}

void LocalPeers::add_stats(std::vector<core::PeerStats>& stats) const {
  for (const Neighbour* each : all_) {
    stats.push_back({.address = core_.peers()[each->channel.peer].socket,
                     .path = "shm",
                     .state = core::state_name(each->channel, each->link.has_inlet())});
  }
}

}  // namespace sluice::local
