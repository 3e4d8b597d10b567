#include "stack/core/core.hpp"

#include "base/error.hpp"

namespace sluice::core {
namespace {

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

security::Identity identity_of(const Config& config) {
  security::Identity identity(config.attachment.locators, config.encrypt, config.key_file, config.random,
                              config.host, config.host_name);
  if (config.rank) identity.set_rank(*config.rank);
  return identity;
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
      identity_(identity_of(config_)),
      address_(published(identity_.address(), config_)),
      engine_(handler, counters, network_, config_.first_offset),
      loopback_(engine_, engine_.channel(kSelf)),
      network_(context(), identity_, peers_, clock_),
      surveyor_(context(), peers_, network_) {
  engine_.on_survey_record = [this](PeerId from, const wire::SurveyRecord& record, Bytes payload) {
    surveyor_.on_record(from, record, payload);
    next_chore_ = {};
  };
  engine_.limit_grants_to(config_.receive_buffer);
  add_peer(address_, {}, config_.host_name);
  network_.set_traced(peers_[kSelf].traced);
}

PeerId Core::add_peer(const wire::AddressBytes& address, std::span<const SocketAddress> sockets,
                      std::string_view host_name) {
  const wire::Address peer = wire::decode_address(address);
  identity_.check_compatible(peer, host_name);
  const std::optional<PeerId> id = peers_.add(peer, sockets);
  if (!id) throw Error("an endpoint knows at most {} peers; use fewer ranks", PeerTable::kMaxPeers);
  peers_.set_host_name(*id, host_name);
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
  const Duration gap = now - drained_at_;
  if (!burst.packets.empty()) network_.receive(burst.packets, {now, gap});
  if (burst.drained) drained_at_ = now;
  if (network_.next_timer() <= now) network_.run_timers(now);
  if (engine_.deadline() <= now) [[unlikely]]
    engine_.on_timer(now);
  if (now >= next_chore_) [[unlikely]]
    run_chores(gap);
  if (!loopback_.has_work()) return false;
  loopback_.pump();
  return true;
}

void Core::survey(std::function<void(SurveyResult)> on_result) {
  surveyor_.start(std::move(on_result), clock_.now());
  next_chore_ = {};
}

void Core::run_chores(Duration gap) {
  const Time now = clock_.now();
  if (now >= next_housekeeping_) run_housekeeping(gap);
  if (now >= surveyor_.deadline()) surveyor_.on_timer(now);
  next_chore_ = std::min(next_housekeeping_, surveyor_.deadline());
}

void Core::run_housekeeping(Duration gap) {
  const Time now = clock_.now();
  next_housekeeping_ = now + Activity::kInterval;
  activity_.sample(now, gap, engine_);
  if (closing_since_ == kNever) surveyor_.trouble().watch(now);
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
      peers_.name_of(*closed)));
}

void Core::report_full_send_buffer() {
  const std::optional<PeerId> peer =
      engine_.send_buffer().full_since(clock_.now() - std::min(kQuietAtCap, config_.peer_timeout));
  if (!peer) return;
  told_of_cap_ = true;
  config_.report(message::SendBuffer::full_text("peer " + peers_.name_of(*peer)));
}

bool Core::close() {
  if (closing_since_ == kNever) {
    closing_since_ = clock_.now();
    engine_.begin_close();
    flush_batches();
  }
  const std::optional<PeerId> awaited = network_.close(clock_.now());
  if (awaited && clock_.now() - closing_since_ > 2 * config_.peer_timeout &&
      !std::exchange(told_of_wait_, true)) {
    config_.report(fmt::format("still closing: peer {} is alive and has not received all that was sent to it",
                               peers_.name_of(*awaited)));
  }
  return !awaited;
}

}  // namespace sluice::core
