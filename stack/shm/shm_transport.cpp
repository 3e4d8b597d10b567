#include "stack/shm/shm_transport.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sluice::shm {
namespace {

constexpr Duration kCheckInterval = 20ms;
constexpr Duration kConnectRetry = 2ms;
constexpr int kEntriesPerPoll = 32;

// A host of n ranks may hold n * n rings, so only a rank's first few are large.
size_t ring_capacity(size_t peers) { return (peers <= 8 ? 256 : peers <= 32 ? 64 : 16) * size_t{1024}; }

}  // namespace

ShmTransport::ShmTransport(core::Core& core, std::unique_ptr<Bootstrap> bootstrap)
    : core_(core),
      context_(core.context()),
      self_(wire::decode_address(core.address())),
      bootstrap_(std::move(bootstrap)) {}

void ShmTransport::claim_if_local(PeerId id, const wire::Address& address) {
  if (id == core::kSelf || !shares_host(address)) return;
  context_.engine.channel(id).transport = this;
  core_.peers().set_host_name(id, context_.config.host_name);
}

// Clones of a virtual machine have one host id, so that needs a second proof. That all its IP addresses are
// ours is one that still holds once the peer has ended. An endpoint listens before its address is known, so
// both ends agree.
bool ShmTransport::shares_host(const wire::Address& address) {
  if (address.host != self_.host) return false;
  return (address.socket.ip == self_.socket.ip && address.more == self_.more) ||
         bootstrap_->is_listening(address.id) ||
         std::ranges::all_of(wire::sockets_of(address.socket, address.more),
                             [&](SocketAddress each) { return bootstrap_->is_own_address(each.ip); });
}

ShmTransport::ShmPeer& ShmTransport::add_peer(PeerId id) {
  message::Channel& channel = context_.engine.channel(id);
  channel.transport = this;
  by_peer_.resize(std::max<size_t>(by_peer_.size(), id + 1));
  by_peer_[id].reset(new ShmPeer{
      channel,
      {context_.engine, channel, context_.counters, security::draw<uint64_t>(context_.config.random)}});
  by_peer_[id]->heartbeat_seen = core_.now();
  by_peer_[id]->stop_detector.set_traced(core_.peers()[id].traced);
  watch(*by_peer_[id]);
  return *by_peer_[id];
}

void ShmTransport::watch(ShmPeer& peer) {
  if (!peer.channel.life.is_disconnected() && !std::exchange(peer.is_watched, true))
    watched_.push_back(&peer);
}

bool ShmTransport::open_tx(ShmPeer& peer) {
  watch(peer);
  if (peer.absent || peer.channel.life.is_disconnected() || core_.now() < peer.next_connect) return false;
  try {
    auto [tx, busy] =
        bootstrap_->connect(core_.peers()[peer.channel.peer].id, {self_.id, self_.socket, peer.link.canary()},
                            ring_capacity(watched_.size()));
    peer.absent = !tx && !busy;
    peer.next_connect = core_.now() + kConnectRetry;
    if (tx) peer.link.attach(std::move(*tx));
  } catch (const Error& error) {
    lose(peer, error.what());
  }
  return peer.link.has_tx();
}

void ShmTransport::on_send(message::Channel& channel, bool /*may_hold*/) {
  context_.counters.shm_messages++;
  write(peer_of(channel.peer));
}

void ShmTransport::connect(message::Channel& channel) {
  ShmPeer& source = peer_of(channel.peer);
  source.wanted_lately = true;
  ensure_tx(source);
}

bool ShmTransport::write(ShmPeer& peer) {
  const bool moved = ensure_tx(peer) && peer.link.write();
  if (peer.link.takes_doorbell()) [[unlikely]]
    bootstrap_->ring_doorbell(core_.peers()[peer.channel.peer].id);
  if (peer.link.has_output() && !peer.absent && !peer.channel.life.is_disconnected())
    ready_.push(peer.channel.peer);
  return moved;
}

void ShmTransport::want_doorbells(bool wanted) {
  wants_doorbells_ = wanted;
  for (ShmPeer* source : sources_) {
    if (source->link.has_rx()) source->link.want_doorbell(wanted);
  }
}

bool ShmTransport::write_ready() {
  bool moved = false;
  std::swap(ready_, blocked_);
  while (!blocked_.empty()) moved |= write(peer_of(blocked_.pop()));
  return moved;
}

bool ShmTransport::poll() {
  bool moved = false;
  for (ShmPeer* source : sources_) {
    if (!is_readable(*source)) continue;
    read(*source);
    moved = true;
  }
  return flush() || moved;
}

void ShmTransport::read(ShmPeer& peer) {
  if (!peer.link.read(kEntriesPerPoll))
    lose(peer, "it wrote nonsense into shared memory; look for a stray pointer there");
}

void ShmTransport::check_peers(Time now) {
  // An absent peer may have left a ring with its BYE in it.
  const bool any_absent = std::any_of(watched_.begin(), watched_.end(), [](const ShmPeer* each) {
    return each->absent && !each->channel.life.is_disconnected();
  });
  if (has_events_.exchange(false, std::memory_order_relaxed) || any_absent) take_events();
  if (now < next_check_) return;
  next_check_ = now + kCheckInterval;
  for (ShmPeer* each : watched_) check(*each, now);
  std::erase_if(watched_, [](const ShmPeer* each) {
    return each->channel.life.is_disconnected() || !each->is_watched;
  });
  std::erase_if(sources_, [](const ShmPeer* each) { return each->channel.life.is_disconnected(); });
}

void ShmTransport::take_events() {
  Bootstrap::Events events = bootstrap_->take_events();
  for (RxRing& rx : events.accepted) {
    ShmPeer& source = peer_of(core_.peers().find_or_add({rx.writer.id, rx.writer.socket}).value());
    if (source.channel.life.is_disconnected() || source.link.has_rx()) continue;
    source.link.attach(std::move(rx));
    source.link.want_doorbell(wants_doorbells_);
    source.link.heartbeat(context_.config.is_traced());
    watch(source);
    sources_.push_back(&source);
    // Our own ring is what shows its death, and it will want our BYE.
    ensure_tx(source);
  }
  for (const uint64_t id : events.hung_up) on_hang_up(peer_of(core_.peers().find_or_add({id}).value()));
  // The peer gets no heartbeat, and reports us lost.
  if (!events.error.empty() && std::exchange(last_error_, events.error) != events.error)
    context_.config.report(events.error);
}

void ShmTransport::on_hang_up(ShmPeer& peer) {
  if (peer.channel.life.is_disconnected()) return;
  // What it wrote before it ended still counts, and may end in a BYE.
  while (peer.link.has_input()) read(peer);
  if (peer.link.has_rx() || peer.link.has_written()) {
    lose(peer, core::kProcessEnded);
  } else {
    peer.link.detach();
    peer.absent = true;
  }
}

void ShmTransport::check(ShmPeer& peer, Time now) {
  message::Channel& channel = peer.channel;
  if (channel.life.is_disconnected()) return;
  peer.link.heartbeat(context_.config.is_traced());
  ensure_tx(peer);
  if (channel.life.is_disconnected()) return;
  if (peer.absent) {
    check_absent(peer, now);
  } else if (std::exchange(peer.heartbeat, peer.link.peer_heartbeat()) != peer.heartbeat) {
    peer.heartbeat_seen = now;
    peer.stop_detector.set_traced(peer.link.is_peer_traced());
  } else {
    check_silent(peer, now);
  }
}

// If we never met and nothing depends on it, it may have closed without ever hearing of us. That is no loss.
void ShmTransport::check_absent(ShmPeer& peer, Time now) {
  const message::Channel& channel = peer.channel;
  while (peer.link.has_input()) read(peer);
  if (channel.life.is_disconnected()) return;
  const bool wanted =
      std::exchange(peer.wanted_lately, false) && now - peer.heartbeat_seen > 2 * kCheckInterval;
  if (peer.link.has_rx() || wanted || channel.posted > 0 || !channel.outbox.empty()) {
    lose(peer, core::kProcessEnded);
  } else {
    peer.is_watched = false;
  }
}

void ShmTransport::check_silent(ShmPeer& peer, Time now) {
  const core::Config& config = context_.config;
  const core::Peer& known = core_.peers()[peer.channel.peer];
  core::StopDetector& detector = peer.stop_detector;
  if (now >= detector.next_check(peer.heartbeat_seen, config)) {
    detector.on_check(now);
    detector.on_seen(config.process_state_of(known.id), now, config);
  }
  if (now <= std::max(peer.heartbeat_seen + config.peer_timeout, peer.waits_until)) return;
  if (const auto until =
          detector.extension(core_.peers().name_of(peer.channel.peer), peer.heartbeat_seen, now, config)) {
    peer.waits_until = *until;
  } else {
    lose(peer,
         fmt::format("it shares this host and has not run for {:g} s; see whether it is stopped, or raise "
                     "--peer-timeout",
                     to_seconds(context_.config.peer_timeout)));
  }
}

void ShmTransport::lose(ShmPeer& peer, std::string_view reason) {
  peer.link.detach();
  core::disconnect(peer.channel, core_.peers().name_of(peer.channel.peer), reason, context_);
}

bool ShmTransport::close() {
  // Whoever has connected must hear a BYE, even if we never looked at its ring.
  take_events();
  bool closed = true;
  for (ShmPeer* each : watched_) {
    const message::Channel& channel = each->channel;
    if (channel.life.is_disconnected() || (each->absent && channel.outbox.empty() && !each->link.has_rx()))
      continue;
    context_.engine.close_channel(each->channel);
    closed &= !channel.life.may_send() && channel.outbox.empty() && !channel.owes_bytes();
  }
  return closed;
}

void ShmTransport::add_stats(std::vector<core::PeerStats>& stats) const {
  for (const auto& each : by_peer_) {
    if (!each) continue;
    stats.push_back({.peer = each->channel.peer,
                     .address = core_.peers()[each->channel.peer].socket,
                     .path = "shm",
                     .state = core::state_name(each->channel, each->link.has_rx()),
                     .tx_bytes = each->link.tx_bytes()});
  }
}

}  // namespace sluice::shm
