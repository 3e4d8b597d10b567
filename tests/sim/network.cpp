#include "tests/sim/network.hpp"

#include <algorithm>

namespace sluice::sim {
namespace {

constexpr size_t kBurst = 32;
constexpr Duration kSharedMemoryDelay = 200ns;
constexpr Duration kTick = 1ms;  // of the progress thread

core::Config reporting_to(std::vector<std::string>& reports, core::Config config) {
  config.report = [&reports](std::string_view line) { reports.emplace_back(line); };
  return config;
}

}  // namespace

Host::Host(Network& network, core::Config config, Machine* machine)
    : socket(config.local),
      core(reporting_to(reports, std::move(config)), *this, counters),
      network_(network),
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
    core.set_time(network_.now());
    std::array<PacketBuffer, kBurst> buffers;
    for (size_t i = 0; i < kBurst; i++) buffers[i].data = network_.lent_.data() + i * wire::kMaxPacket;
    const size_t count = core.transmit(buffers);
    for (size_t i = 0; i < count; i++) network_.carry(*this, buffers[i]);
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
  if (config.local.ip == 0) config.local = {0x0a000001 + static_cast<uint32_t>(hosts_.size()), 7000};
  config.random = [this](MutableBytes bytes) {
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  };
  Host& host = hosts_.emplace_back(*this, std::move(config), machine);
  by_ip_[host.socket.ip] = &host;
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
  from.uplink_free_ =
      std::max(from.uplink_free_, now_) +
      time_on_wire(packet.size(), wire.host_gigabits > 0 ? wire.host_gigabits : wire.gigabits);
  const auto to = by_ip_.find(datagram.peer.ip);
  if ((tap && !tap(from, packet)) || to == by_ip_.end() || packet.size() > wire.path_packet ||
      chance(wire.loss) || (wire.drops_ecn && frame.hints != 0))
    return;
  if (chance(wire.corrupt)) packet[random() % packet.size()] ^= std::byte{1} << (random() % 8);
  Time arrival = from.uplink_free_ + wire.delay + up_to(wire.jitter);
  if (wire.ordered_jitter > 0ns)
    arrival = from.last_at_switch_ = std::max(from.last_at_switch_, arrival + up_to(wire.ordered_jitter));
  if (chance(wire.duplicate)) schedule(arrival + up_to(100us), Event::Kind::kAtSwitch, *to->second, frame);
  const Duration late = chance(wire.reorder) ? up_to(4 * wire.delay) : Duration{};
  schedule(arrival + late, Event::Kind::kAtSwitch, *to->second, std::move(frame));
}

std::optional<Time> Network::occupy_port(Host& towards, size_t size) {
  if (towards.downlink_free_ - now_ > time_on_wire(wire.switch_buffer, wire.gigabits)) return std::nullopt;
  return towards.downlink_free_ = std::max(towards.downlink_free_, now_) + time_on_wire(size, wire.gigabits);
}

void Network::forward(Host& to, Host::Frame frame) {
  const Duration wait = std::max(to.downlink_free_ - now_, Duration{});
  const std::optional<Time> leaves = occupy_port(to, frame.packet.size());
  if (!leaves) {
    switch_drops++;
    return;
  }
  if (on_queued) on_queued(to, frame.packet, wait);
  const bool marks = wire.ecn_threshold > 0 && wait > time_on_wire(wire.ecn_threshold, wire.gigabits);
  frame.hints = marks && frame.hints != 0 ? PacketBuffer::kMarked : 0;
  Time arrival = *leaves;
  if (wire.batching > 0ns) {
    // Each host's interrupts have a phase of their own.
    const Duration phase = to.socket.ip * 37us % wire.batching;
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
