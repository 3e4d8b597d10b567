#include "tests/sim/network.hpp"

#include <algorithm>

namespace sluice::sim {
namespace {

constexpr size_t kBurst = 32;
constexpr Duration kSharedMemoryDelay = 200ns;
constexpr Duration kTick = 1ms;  // of the progress thread
constexpr size_t kRingSize = 4096;
constexpr size_t kLinkOverhead = 66;  // Ethernet with preamble and gap, IPv4, UDP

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
    for (size_t i = 0; i < count; i++) packets[i] = {ring_[i].data(), static_cast<uint32_t>(ring_[i].size())};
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

void Network::schedule(Time when, Event::Kind kind, Host& host, Packet packet) {
  uint32_t slot = 0;
  if (kind != Event::Kind::kPoll) {
    if (free_packets_.empty()) {
      free_packets_.push_back(static_cast<uint32_t>(packets_.size()));
      packets_.emplace_back();
    }
    slot = free_packets_.back();
    free_packets_.pop_back();
    packets_[slot] = std::move(packet);
  }
  events_.push({when, next_order_++, kind, &host, slot});
}

Duration Network::time_on_wire(size_t size) const {
  return Duration(std::llround(static_cast<double>((size + kLinkOverhead) * 8) / wire.gigabits));
}

void Network::carry(Host& from, const PacketBuffer& datagram) {
  Packet packet(datagram.data, datagram.data + datagram.size);
  from.uplink_free_ = std::max(from.uplink_free_, now_) + time_on_wire(packet.size());
  const auto to = by_ip_.find(datagram.peer.ip);
  if ((tap && !tap(from, packet)) || to == by_ip_.end() || packet.size() > wire.path_packet ||
      chance(wire.loss))
    return;
  if (chance(wire.corrupt)) packet[random() % packet.size()] ^= std::byte{1} << (random() % 8);
  const Time arrival = from.uplink_free_ + wire.delay + up_to(wire.jitter);
  if (chance(wire.duplicate)) schedule(arrival + up_to(100us), Event::Kind::kAtSwitch, *to->second, packet);
  const Duration late = chance(wire.reorder) ? up_to(4 * wire.delay) : Duration{};
  schedule(arrival + late, Event::Kind::kAtSwitch, *to->second, std::move(packet));
}

void Network::forward(Host& to, Packet packet) {
  if (to.downlink_free_ - now_ > time_on_wire(wire.switch_buffer)) {
    switch_drops++;
    return;
  }
  to.downlink_free_ = std::max(to.downlink_free_, now_) + time_on_wire(packet.size());
  schedule(to.downlink_free_, Event::Kind::kAtHost, to, std::move(packet));
}

void Network::inject(Host& to, Packet packet) {
  if (to.ring_.size() < kRingSize) to.ring_.push_back(std::move(packet));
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
    if (event.kind == Event::Kind::kPoll) {
      if (event.when == event.host->next_poll_) event.host->poll();
      continue;
    }
    Packet packet = std::move(packets_[event.packet]);
    free_packets_.push_back(event.packet);
    if (event.kind == Event::Kind::kAtSwitch) {
      forward(*event.host, std::move(packet));
    } else {
      inject(*event.host, std::move(packet));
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
