#include "stack/shm/shm_transport.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "stack/security/hkdf.hpp"

namespace sluice::shm {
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

ShmTransport::ShmTransport(core::Core& core)
    : core_(core),
      context_(core.context()),
      self_(wire::decode_address(core.address())),
      bootstrap_(self_.id, context_.counters) {}

void ShmTransport::consider(PeerId peer, const wire::Address& address) {
  if (peer != core::kSelf && shares_host(address)) context_.engine.channel(peer).transport = this;
}

// Clones of a virtual machine have one host id, so that needs a second proof. An IP address of ours is one
// that still holds once the peer has ended. An endpoint listens before its address is known, so both ends
// agree.
bool ShmTransport::shares_host(const wire::Address& address) {
  if (address.host != self_.host) return false;
  if (address.socket.ip == self_.socket.ip || shm::BootstrapSocket::is_listening(address.id)) return true;
  if (interfaces_.empty()) interfaces_ = list_interfaces();
  return std::ranges::find(interfaces_, address.socket.ip, &Interface::ip) != interfaces_.end();
}

ShmTransport::Neighbour& ShmTransport::add_neighbour(PeerId peer) {
  message::Channel& channel = context_.engine.channel(peer);
  channel.transport = this;
  by_peer_.resize(std::max<size_t>(by_peer_.size(), peer + 1));
  by_peer_[peer].reset(new Neighbour{
      channel,
      {context_.engine, channel, context_.counters, security::draw<uint64_t>(context_.config.random)}});
  by_peer_[peer]->pulse_seen = core_.now();
  by_peer_[peer]->stop_detector.set_traced(core_.peers()[peer].traced);
  watch(*by_peer_[peer]);
  return *by_peer_[peer];
}

void ShmTransport::watch(Neighbour& neighbour) {
  if (!neighbour.channel.gone && !std::exchange(neighbour.is_watched, true)) watched_.push_back(&neighbour);
}

bool ShmTransport::call(Neighbour& neighbour) {
  watch(neighbour);
  if (neighbour.absent || neighbour.channel.gone || core_.now() < neighbour.next_call) return false;
  try {
    auto [outlet, busy] =
        bootstrap_.call(core_.peers()[neighbour.channel.peer].id,
                        {self_.id, self_.socket, neighbour.link.seal()}, ring_capacity(watched_.size()));
    neighbour.absent = !outlet && !busy;
    neighbour.next_call = core_.now() + kBetweenCalls;
    if (outlet) neighbour.link.attach(std::move(*outlet));
  } catch (const Error& error) {
    lose(neighbour, error.what());
  }
  return neighbour.link.has_outlet();
}

void ShmTransport::on_send(message::Channel& channel, bool /*may_hold*/) {
  context_.counters.shm_messages++;
  write(neighbour(channel.peer));
}

void ShmTransport::reach(message::Channel& channel) {
  Neighbour& source = neighbour(channel.peer);
  source.reached_lately = true;
  connect(source);
}

bool ShmTransport::write(Neighbour& neighbour) {
  const bool moved = connect(neighbour) && neighbour.link.write();
  if (neighbour.link.has_output() && !neighbour.absent && !neighbour.channel.gone)
    ready_.push(neighbour.channel.peer);
  return moved;
}

bool ShmTransport::write_ready() {
  bool moved = false;
  std::swap(ready_, blocked_);
  while (!blocked_.empty()) moved |= write(neighbour(blocked_.pop()));
  return moved;
}

bool ShmTransport::poll() {
  bool moved = false;
  for (Neighbour* source : heard_) {
    if (!source->link.has_input() || context_.engine.is_flooded(source->channel)) continue;
    read(*source, kEntriesPerPoll);
    moved = true;
  }
  return flush() || moved;
}

void ShmTransport::read(Neighbour& neighbour, int most) {
  for (int i = 0; i < most && neighbour.link.has_input(); i++) {
    if (!neighbour.link.read())
      lose(neighbour, "it wrote nonsense into shared memory; look for a stray pointer there");
  }
}

void ShmTransport::make_round(Time now) {
  // An absent peer may have left a ring with its goodbye in it.
  const bool any_absent = std::any_of(watched_.begin(), watched_.end(), [](const Neighbour* each) {
    return each->absent && !each->channel.gone;
  });
  if (has_news_.exchange(false, std::memory_order_relaxed) || any_absent) take_news();
  if (now < next_round_) return;
  next_round_ = now + kBetweenRounds;
  for (Neighbour* each : watched_) check(*each, now);
  std::erase_if(watched_, [](const Neighbour* each) { return each->channel.gone || !each->is_watched; });
  std::erase_if(heard_, [](const Neighbour* each) { return each->channel.gone; });
}

void ShmTransport::take_news() {
  shm::BootstrapSocket::News news = bootstrap_.take_news();
  for (shm::Inlet& inlet : news.inlets) {
    Neighbour& caller = neighbour(core_.peers().find_or_add({inlet.caller.id, inlet.caller.socket}).value());
    if (caller.channel.gone || caller.link.has_inlet()) continue;
    caller.link.attach(std::move(inlet));
    caller.link.pulse(context_.config.is_traced());
    watch(caller);
    heard_.push_back(&caller);
    // Our own line is what shows its death, and it will want our goodbye.
    connect(caller);
  }
  for (const uint64_t id : news.hung_up) on_hang_up(neighbour(core_.peers().find_or_add({id}).value()));
  // The caller gets no pulse, and reports us lost.
  if (!news.error.empty() && std::exchange(last_error_, news.error) != news.error)
    context_.config.report(news.error);
}

void ShmTransport::on_hang_up(Neighbour& neighbour) {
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

void ShmTransport::check(Neighbour& neighbour, Time now) {
  message::Channel& channel = neighbour.channel;
  if (channel.gone) return;
  neighbour.link.pulse(context_.config.is_traced());
  connect(neighbour);
  if (channel.gone) return;
  if (neighbour.absent) {
    check_absent(neighbour, now);
  } else if (std::exchange(neighbour.pulse, neighbour.link.peer_pulse()) != neighbour.pulse) {
    neighbour.pulse_seen = now;
    neighbour.stop_detector.set_traced(neighbour.link.is_peer_traced());
  } else {
    check_silent(neighbour, now);
  }
}

// If we never met and nothing depends on it, it may have closed without ever hearing of us. That is no loss.
void ShmTransport::check_absent(Neighbour& neighbour, Time now) {
  const message::Channel& channel = neighbour.channel;
  read(neighbour, INT32_MAX);
  if (channel.gone) return;
  const bool reached =
      std::exchange(neighbour.reached_lately, false) && now - neighbour.pulse_seen > 2 * kBetweenRounds;
  if (neighbour.link.has_inlet() || reached || channel.posted > 0 || !channel.outbox.empty()) {
    lose(neighbour, core::kProcessEnded);
  } else {
    neighbour.is_watched = false;
  }
}

void ShmTransport::check_silent(Neighbour& neighbour, Time now) {
  const core::Config& config = context_.config;
  const core::Peer& peer = core_.peers()[neighbour.channel.peer];
  core::StopDetector& evidence = neighbour.stop_detector;
  if (now >= evidence.look_time(neighbour.pulse_seen, config)) {
    evidence.on_look(now);
    evidence.on_seen(config.look_for(peer.id), now, config);
  }
  if (now <= std::max(neighbour.pulse_seen + config.peer_timeout, neighbour.waits_until)) return;
  if (const auto until = evidence.extension(peer.socket, neighbour.pulse_seen, now, config)) {
    neighbour.waits_until = *until;
  } else {
    lose(neighbour,
         fmt::format("it shares this host and has not run for {:g} s; see whether it is stopped, or raise "
                     "--peer-timeout",
                     to_seconds(context_.config.peer_timeout)));
  }
}

void ShmTransport::lose(Neighbour& neighbour, std::string_view reason) {
  neighbour.link.detach();
  core::part_from(neighbour.channel, core_.peers()[neighbour.channel.peer].socket, reason, context_);
}

bool ShmTransport::close() {
  // Whoever has called must hear a goodbye, even if we never looked at its ring.
  take_news();
  bool closed = true;
  for (Neighbour* each : watched_) {
    const message::Channel& channel = each->channel;
    if (channel.gone || (each->absent && channel.outbox.empty() && !each->link.has_inlet())) continue;
    context_.engine.close_channel(each->channel);
    closed &= channel.said_bye && channel.outbox.empty() && !channel.owes_bytes();
  }
  return closed;
}

void ShmTransport::add_stats(std::vector<core::PeerStats>& stats) const {
  for (const auto& each : by_peer_) {
    if (!each) continue;
    stats.push_back({.address = core_.peers()[each->channel.peer].socket,
                     .path = "shm",
                     .state = core::state_name(each->channel, each->link.has_inlet())});
  }
}

}  // namespace sluice::shm
