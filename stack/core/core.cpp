#include "stack/core/core.hpp"

#include "base/error.hpp"

namespace sluice::core {
namespace {

constexpr Duration kHousekeepingInterval = 50ms;
constexpr Duration kQuietAtCap = 5s;

Config checked(Config config) {
  if (config.max_packet < wire::kMinPacket) {
    throw Error("the interface takes datagrams of only {} bytes; give it an MTU of 576 or more",
                config.max_packet);
  }
  config.max_packet = std::min(config.max_packet, wire::kMaxPacket);
  std::vector<Locator>& locators = config.attachment.locators;
  if (locators.empty())
    locators = {{.socket = config.local, .max_packet = static_cast<uint16_t>(config.max_packet)}};
  return config;
}

wire::AddressBytes published(wire::Address address, const Config& config) {
  address.job = config.job;
  address.traced = config.is_traced();
  return wire::encode(address);
}

}  // namespace

Core::Core(Config config, CompletionHandler& handler, Counters& counters)
    : config_(checked(std::move(config))),
      counters_(counters),
      identity_(config_.attachment.locators, config_.encrypt, config_.key_file, config_.random, config_.host),
      address_(published(identity_.address(), config_)),
      engine_(handler, counters, network_, config_.first_offset),
      loopback_(engine_, engine_.channel(kSelf)),
      network_(context(), identity_, peers_, clock_) {
  engine_.limit_grants_to(config_.receive_buffer);
  add_peer(address_);
  network_.set_traced(peers_[kSelf].traced);
}

PeerId Core::add_peer(const wire::AddressBytes& address, std::span<const SocketAddress> sockets) {
  const wire::Address peer = wire::decode_address(address);
  identity_.check_compatible(peer);
  const std::optional<PeerId> id = peers_.add(peer, sockets);
  if (!id) throw Error("an endpoint knows at most {} peers; use fewer ranks", PeerTable::kMaxPeers);
  if (peer.job != config_.job && peer.job != 0 && config_.job != 0) engine_.channel(*id).of_other_job = true;
  return *id;
}

Status Core::send(const Send& send, bool may_hold) {
  message::Channel& channel = engine_.channel(send.peer);
  const Status status = engine_.send(channel, send);
  if (status != Status::kOk) return status;
  if (send.peer == kSelf) counters_.self_messages++;
  channel.transport->on_send(channel, may_hold);
  return status;
}

Status Core::access(const Access& access, bool may_hold) {
  message::Channel& channel = engine_.channel(access.peer);
  const Status status = engine_.access(channel, access);
  if (status != Status::kOk) return status;
  counters_.one_sided_operations++;
  channel.transport->on_send(channel, may_hold);
  return status;
}

void Core::connect_to_source(const Selector& selector) {
  if (selector.peer == kAnyPeer) return;
  message::Channel& channel = engine_.channel(selector.peer);
  channel.transport->connect(channel);
}

Status Core::receive(const Receive& receive) {
  connect_to_source(receive.selector);
  return engine_.receive(receive);
}

Status Core::probe(const Selector& selector, MessageInfo& found, void* claim) {
  connect_to_source(selector);
  return engine_.probe(selector, found, claim);
}

bool Core::poll(Burst burst) {
  const Time now = clock_.now();
  if (network_.has_deferred()) network_.run_deferred();
  if (!burst.packets.empty()) network_.receive(burst.packets, {now, now - drained_at_});
  if (burst.drained) drained_at_ = now;
  if (network_.next_timer() <= now) network_.run_timers(now);
  if (engine_.deadline() <= now) [[unlikely]]
    engine_.on_timer(now);
  if (now >= next_housekeeping_) [[unlikely]]
    run_housekeeping();
  if (!loopback_.has_work()) return false;
  loopback_.pump();
  return true;
}

void Core::run_housekeeping() {
  const Time now = clock_.now();
  next_housekeeping_ = now + kHousekeepingInterval;
  engine_.forget_probes();
  network_.set_traced(config_.is_traced());
  network_.follow_rest();
  if (!told_of_cap_) report_full_send_buffer();
  // Such a receive is not failed, since the program may mean to cancel it.
  const std::optional<PeerId> closed = told_of_closed_ ? std::nullopt : engine_.closed_but_awaited();
  awaiting_closed_since_ = closed ? std::min(awaiting_closed_since_, now) : kNever;
  if (!closed || now - awaiting_closed_since_ < config_.peer_timeout) return;
  told_of_closed_ = true;
  config_.report(fmt::format(
      "a receive still waits for peer {}, which has closed; if this rank hangs, that one left out a send",
      to_string(peers_[*closed].socket)));
}

void Core::report_full_send_buffer() {
  const std::optional<PeerId> peer =
      engine_.send_buffer().full_since(clock_.now() - std::min(kQuietAtCap, config_.peer_timeout));
  if (!peer) return;
  told_of_cap_ = true;
  config_.report(message::SendBuffer::full_text("peer " + to_string(peers_[*peer].socket)));
}

bool Core::close() {
  if (closing_since_ == kNever) {
    closing_since_ = clock_.now();
    engine_.begin_close();
    flush_batches();
  }
  const std::optional<SocketAddress> awaited = network_.close(clock_.now());
  if (awaited && clock_.now() - closing_since_ > 2 * config_.peer_timeout &&
      !std::exchange(told_of_wait_, true)) {
    config_.report(fmt::format("still closing: peer {} is alive and has not received all that was sent to it",
                               to_string(*awaited)));
  }
  return !awaited;
}

}  // namespace sluice::core
