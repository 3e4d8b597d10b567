#include "tests/sim/network.hpp"

#include <algorithm>

namespace sluice::sim {
namespace {

constexpr size_t kBurst = 32;
constexpr size_t kHeaders = 42;
constexpr uint32_t kPort = 7000;
constexpr Duration kSharedMemoryDelay = 200ns;
constexpr Duration kTick = 1ms;  // of the progress thread

core::Config reporting_to(std::vector<std::string>& reports, core::Config config) {
  config.report = [&reports](std::string_view line) { reports.emplace_back(line); };
  return config;
}

size_t network_of(IpAddress ip) { return ip.ipv4() >> 16 & 0xff; }

std::vector<Nic> nics_of(const core::Config& config) {
  std::vector<Nic> nics;
  nics.reserve(config.attachment.locators.size());
  for (const Locator& each : config.attachment.locators) nics.push_back({each.socket});
  std::ranges::sort(nics, {}, [](const Nic& nic) { return network_of(nic.socket.ip); });
  return nics.empty() ? std::vector{Nic{config.local}} : nics;
}

void give_addresses(core::Config& config, uint32_t number) {
  Attachment& own = config.attachment;
  for (uint32_t network = 0; network < own.locators.size(); network++) {
    Locator& each = own.locators[network];
    IpAddress& ip = each.socket.ip;
    if (ip.is_ipv6()) {
      store(reinterpret_cast<std::byte*>(&ip) + 12, __builtin_bswap32(ip.ipv4() + number));
      each.max_packet -= udp_overhead(ip) - udp_overhead({});
    }
    if (!ip.is_set()) ip = 0x0a000000 + (network << 16) + number;
    each.socket.port = kPort;
    each.prefix_length = ip.is_ipv6() ? 112 : 16;
    config.max_packet = std::max<uint32_t>(config.max_packet, each.max_packet);
  }
  if (own.route_to) {
    std::ranges::sort(own.locators, std::greater(), [](const Locator& each) {
      return std::pair(each.merit(), -static_cast<int>(network_of(each.socket.ip)));
    });
    own.route_to = [links = own.locators](IpAddress peer) -> std::optional<Locator> {
      const auto link =
          std::ranges::find_if(links, [&](const Locator& each) { return each.is_on_link(peer); });
      return link == links.end() ? std::nullopt : std::optional(*link);
    };
  }
  if (!own.locators.empty()) config.local = own.locators.front().socket;
  if (!config.local.ip.is_set()) config.local = {0x0a000000 + number, kPort};
}

}  // namespace

uint64_t Departure::hash(uint64_t salt) const {
  for (const uint64_t field : {from.socket.ip.ipv4(), to.ip.ipv4(), uint32_t{source_port}}) {
    salt = (salt + field) * 0x9e3779b97f4a7c15;
    salt ^= salt >> 32;
  }
  return salt * 0x9e3779b97f4a7c15 >> 32;
}

core::Config with_rails(size_t count, core::Config config) {
  config.attachment.locators.assign(count, {.max_packet = static_cast<uint16_t>(config.max_packet)});
  return config;
}

core::Config with_networks(std::vector<Locator> links, core::Config config) {
  config.attachment = {std::move(links), [](IpAddress) { return std::nullopt; }};
  return config;
}

Host::Host(Network& network, core::Config config, Machine* machine)
    : socket(config.local),
      nics(nics_of(config)),
      core(reporting_to(reports, std::move(config)), *this, counters),
      network_(network),
      number_(network.hosts_.size()),
      machine_(machine) {
  if (machine)
    shm_ = std::make_unique<shm::ShmTransport>(core, machine->listen(wire::decode_address(core.address())));
}

PeerId Host::peer(const Host& other) {
  const PeerId id = core.add_peer(other.core.address());
  if (shm_) shm_->claim_if_local(id, wire::decode_address(other.core.address()));
  return id;
}

Status Host::send(Host& to, Bytes payload, uint64_t tag, SendMode mode) {
  return post(Send{.peer = peer(to), .payload = payload, .envelope = {.tag = tag}, .mode = mode});
}

Status Host::receive(Host& from, MutableBytes buffer, uint64_t tag) {
  return post(Receive{.selector = {peer(from), tag}, .buffer = buffer});
}

Status Host::post(const Send& send) { return after_call(core.send(send, true)); }
Status Host::post(const Receive& receive) { return after_call(core.receive(receive)); }
Status Host::post(const Access& access) { return after_call(core.access(access, true)); }

Status Host::after_call(Status status) {
  flush();
  poll_by(network_.now() + 100ns);
  end_step(true);
  return status;
}

void Host::end_step(bool wakes_machine) {
  if (++steps_ % network_.steps_per_check == 0) core.check_invariants();
  if (!machine_ || !wakes_machine) return;
  // Real ranks spin, and so see at once what another has done to a ring.
  for (Host& host : network_.hosts_) {
    if (host.machine_ == machine_) host.poll_by(network_.now() + kSharedMemoryDelay);
  }
}

void Host::kill() {
  stop();
  shm_.reset();
  end_step(true);
}

void Host::set_resting(bool rests) {
  core.set_resting(rests);
  if (shm_) shm_->want_doorbells(rests);
}

void Host::close() {
  closing_ = true;
  poll_by(network_.now());
}

void Host::resume() {
  running_ = true;
  poll_by(network_.now());
}

bool Host::has_reported(std::string_view words) const {
  return std::any_of(reports.begin(), reports.end(),
                     [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

void Host::flush() {
  if (shm_ && shm_->flush()) end_step(true);
  while (core.has_output() && lends_buffers) {
    if (line_meter.free_at() > network_.now()) return poll_by(line_meter.free_at());
    core.set_time(network_.now());
    std::array<PacketBuffer, kBurst> buffers;
    for (size_t i = 0; i < kBurst; i++) buffers[i].data = network_.lent_.data() + i * wire::kMaxPacket;
    const size_t count = core.transmit(buffers);
    for (size_t i = 0; i < count; i++) {
      line_meter.on_sent(1, buffers[i].size + kHeaders, network_.now());
      network_.carry(*this, buffers[i]);
    }
  }
}

void Host::poll() {
  next_poll_ = kNever;
  if (!running_) return;
  poll_network();
  const bool moved = shm_ && poll_shared_memory();
  if (closing_) {
    const bool closed = core.close();
    running_ = (shm_ && !shm_->close()) || !closed;
    poll_by(network_.now() + 200us);
  } else if (after_poll) {
    after_poll();
  }
  flush();
  poll_by(std::max(core.next_poll(), network_.now() + 1ns));
  end_step(moved);
  if (closing_ && !running_) kill();
}

bool Host::poll_shared_memory() {
  shm_->on_tick();
  shm_->run_timers(core.now());
  poll_by(network_.now() + kTick);
  return shm_->poll();
}

void Host::poll_network() {
  // A host that spins would have found its ring empty a moment ago.
  if (poll_gap == Duration{} && last_poll_ < network_.now() && !ring_.empty()) {
    core.set_time(network_.now());
    core.poll({});
  }
  last_poll_ = network_.now();
  core.set_time(network_.now());
  core.flush_batches();
  do {
    std::array<PacketBuffer, kBurst> packets;
    const size_t count = std::min(kBurst, ring_.size());
    for (size_t i = 0; i < count; i++)
      packets[i] = {ring_[i].packet.data(), static_cast<uint32_t>(ring_[i].packet.size()), ring_[i].hints};
    core.poll({std::span(packets).first(count), count == ring_.size()});
    ring_.erase(ring_.begin(), ring_.begin() + static_cast<ptrdiff_t>(count));
    flush();
  } while (!ring_.empty());
}

void Host::poll_by(Time when) {
  when = std::max(when, last_poll_ + poll_gap);
  if (when >= next_poll_) return;
  next_poll_ = when;
  network_.schedule(when, Network::Event::Kind::kPoll, *this);
}

Host& Network::add_host(core::Config config, Machine* machine) {
  if (machine) config.host = machine->id();
  give_addresses(config, static_cast<uint32_t>(hosts_.size() + 1));
  config.attachment.source_ports = source_ports;
  config.random = [this](MutableBytes bytes) {
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  };
  Host& host = hosts_.emplace_back(*this, std::move(config), machine);
  for (Nic& nic : host.nics) by_ip_[nic.socket.ip] = {&host, &nic};
  host.poll_by(now_);
  return host;
}

void Network::schedule(Time when, Event::Kind kind, Host& host, Host::Frame frame) {
  events_.push(
      {when, next_order_++, kind, &host, kind == Event::Kind::kPoll ? 0 : frames_.put(std::move(frame))});
}

void Network::at(Time when, std::function<void()> action) {
  events_.push({when, next_order_++, Event::Kind::kAction, nullptr, actions_.put(std::move(action))});
}

Duration Network::time_on_wire(size_t size, double gigabits) {
  return Duration(std::llround(static_cast<double>((size + kLinkOverhead) * 8) / gigabits));
}

void Network::carry(Host& from, const PacketBuffer& datagram) {
  Host::Frame frame{{datagram.data, datagram.data + datagram.size},
                    datagram.hints & PacketBuffer::kEcnCapable};
  Packet& packet = frame.packet;
  const auto on_link = std::ranges::find(from.nics, network_of(datagram.peer.ip),
                                         [](const Nic& nic) { return network_of(nic.socket.ip); });
  Nic& nic = on_link == from.nics.end() ? from.nics.at(datagram.rail) : *on_link;
  const double usual = wire.host_gigabits > 0 ? wire.host_gigabits : wire.gigabits;
  nic.uplink.free_at = std::max(nic.uplink.free_at, now_) +
                       time_on_wire(packet.size(), nic.uplink.gigabits > 0 ? nic.uplink.gigabits : usual);
  const Departure departure{from, datagram.rail, datagram.source_port, datagram.peer, packet};
  const auto found = by_ip_.find(datagram.peer.ip);
  if ((tap && !tap(from, packet)) || (filter && !filter(departure)) || found == by_ip_.end() ||
      packet.size() > wire.path_packet || chance(wire.loss) || (wire.drops_ecn && frame.hints != 0))
    return;
  Host& to = *found->second.first;
  frame.nic = found->second.second;
  if (fabric && from.number_ / fabric->hosts_per_leaf != to.number_ / fabric->hosts_per_leaf) {
    const size_t spine = departure.hash(ecmp_salt_) % fabric->spines;
    frame.hops = {&fabric->down.at(to.number_ / fabric->hosts_per_leaf)[spine],
                  &fabric->up.at(from.number_ / fabric->hosts_per_leaf)[spine]};
  }
  if (chance(wire.corrupt)) packet[random() % packet.size()] ^= std::byte{1} << (random() % 8);
  Time arrival = nic.uplink.free_at + wire.delay + nic.more_delay + up_to(wire.jitter);
  if (wire.ordered_jitter > 0ns)
    arrival = nic.last_at_switch = std::max(nic.last_at_switch, arrival + up_to(wire.ordered_jitter));
  if (chance(wire.duplicate)) schedule(arrival + up_to(100us), Event::Kind::kAtSwitch, to, frame);
  const Duration late = chance(wire.reorder) ? up_to(4 * wire.delay) : Duration{};
  schedule(arrival + late, Event::Kind::kAtSwitch, to, std::move(frame));
}

std::optional<Time> Network::occupy_port(Host& towards, size_t size) {
  return occupy(towards.nics.front().downlink, size);
}

std::optional<Time> Network::occupy(SwitchPort& port, size_t size) {
  const double gigabits = port.gigabits > 0 ? port.gigabits : wire.gigabits;
  if (port.free_at - now_ > time_on_wire(wire.switch_buffer, gigabits)) return std::nullopt;
  return port.free_at = std::max(port.free_at, now_) + time_on_wire(size, gigabits);
}

void Network::forward(Host& to, Host::Frame frame) {
  SwitchPort* hop = std::exchange(frame.hops[frame.hops[1] ? 1 : 0], nullptr);
  SwitchPort& port = hop ? *hop : frame.nic->downlink;
  const Duration wait = std::max(port.free_at - now_, Duration{});
  const std::optional<Time> leaves = occupy(port, frame.packet.size());
  if (!leaves) {
    switch_drops++;
    return;
  }
  const Duration threshold =
      time_on_wire(wire.ecn_threshold, port.gigabits > 0 ? port.gigabits : wire.gigabits);
  if (wire.ecn_threshold > 0 && wait > threshold && frame.hints != 0) frame.hints = PacketBuffer::kMarked;
  if (hop) return schedule(*leaves + wire.delay, Event::Kind::kAtSwitch, to, std::move(frame));
  if (on_queued) on_queued(to, frame.packet, wait);
  frame.hints &= PacketBuffer::kMarked;
  Time arrival = *leaves;
  if (wire.batching > 0ns) {
    // Each host's interrupts have a phase of their own.
    const Duration phase = to.socket.ip.ipv4() * 37us % wire.batching;
    arrival += wire.batching - (arrival + phase) % wire.batching;
  }
  schedule(arrival, Event::Kind::kAtHost, to, std::move(frame));
}

void Network::inject(Host& to, Packet packet) { put_in_ring(to, {std::move(packet)}); }

void Network::put_in_ring(Host& to, Host::Frame frame) {
  if (to.ring_.size() < wire.ring_packets) to.ring_.push_back(std::move(frame));
  to.poll_by(now_);
}

bool Network::run_until(const std::function<bool()>& done, Duration limit) {
  const Time end = now_ + limit;
  while (!done()) {
    if (events_.empty() || events_.top().when > end) {
      now_ = end;
      return false;
    }
    const Event event = events_.top();
    events_.pop();
    now_ = event.when;
    switch (event.kind) {
      case Event::Kind::kPoll:
        if (event.when == event.host->next_poll_) event.host->poll();
        break;
      case Event::Kind::kAtSwitch: forward(*event.host, frames_.take(event.slot)); break;
      case Event::Kind::kAtHost: put_in_ring(*event.host, frames_.take(event.slot)); break;
      case Event::Kind::kAction: actions_.take(event.slot)(); break;
    }
  }
  return true;
}

void Network::run_for(Duration duration) {
  run_until([] { return false; }, duration);
}

void fill_pattern(MutableBytes bytes, uint64_t seed) {
  constexpr uint64_t kStep = 0x9e3779b97f4a7c15;
  uint64_t word = (seed + 1) * 0xff51afd7ed558ccd;
  size_t at = 0;
  for (; at + 8 <= bytes.size(); at += 8, word += kStep) store(bytes.data() + at, word);
  copy_bytes(bytes.data() + at, bytes_of(word).last(bytes.size() - at));
}

std::vector<std::byte> pattern(size_t size, uint64_t seed) {
  std::vector<std::byte> bytes(size);
  fill_pattern(bytes, seed);
  return bytes;
}

}  // namespace sluice::sim
