#include "driver/nic/client.hpp"

#include <poll.h>

#include <mutex>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/background_thread.hpp"
#include "driver/nic/lease.hpp"
#include "driver/spec.hpp"

namespace sluice::nic {
namespace {

constexpr uint32_t kBurst = 32;
constexpr size_t kMaxPeerErrors = 1024;
constexpr Duration kPause = 20ms;

// A port that is lent by the daemon. If that ends, a thread asks the next one for the same port, and the
// queue moves to its rings.
class NicDevice final : public Device {
 public:
  NicDevice(std::string name, const Request& request, Lease lease)
      : info_{.name = fmt::format("nic ({})", lease.reply.get_text()),
              .local = lease.reply.locator.socket,
              .max_packet = lease.reply.locator.max_packet,
              .accepts_gso = lease.reply.accepts_gso != 0,
              .more_ports = {lease.reply.more_ports.begin(), std::ranges::find(lease.reply.more_ports, 0)},
              .prefix_length = lease.reply.locator.prefix_length,
              .megabits = lease.reply.locator.megabits,
              .numa_node = lease.reply.numa_node},
        rails_(lease.reply.rails),
        name_(std::move(name)),
        request_(request),
        socket_(std::move(lease.socket)),
        token_(std::move(lease.token)),
        newest_(std::move(lease.rings)),
        counted_rings_(newest_) {
    info_.attachment.source_ports = static_cast<uint8_t>(1 + info_.more_ports.size());
    peer_errors_.reserve(kMaxPeerErrors);
    thread_.emplace("sluice-nic", [this](const BackgroundThread& self) { outlive_daemons(self); });
  }

  const DeviceInfo& info() const override { return info_; }

  uint8_t rails() const { return rails_; }

  // It changes with rings().
  uint32_t generation() const { return generation_.load(std::memory_order_relaxed); }
  std::shared_ptr<Rings> rings() {
    const std::lock_guard lock(mutex_);
    return newest_;
  }

  std::vector<PeerError> take_peer_errors() override {
    std::vector<PeerError> errors = peer_errors_;
    peer_errors_.clear();
    // No peer can answer meanwhile, so an old refusal would end its connection.
    if (is_alone_) errors = {{.kind = PeerError::Kind::kDaemonGone}};
    return errors;
  }

  void collect_counters(Counters& counters) override {
    collect_drops(counters);
    if (const auto newest = rings(); std::exchange(counted_rings_, newest) != newest) {
      counted_ = {};
      collect_drops(counters);
    }
  }

  void note_refusal(SocketAddress peer) {
    if (peer_errors_.size() < kMaxPeerErrors &&
        std::ranges::find(peer_errors_, peer, &PeerError::peer) == peer_errors_.end()) {
      peer_errors_.push_back({PeerError::Kind::kRefused, peer});
    }
  }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override;

  void collect_drops(Counters& counters) {
    Drops now{};
    for (uint32_t core = 0; core < counted_rings_->layout.cores(); core++) {
      Drops& shared = Layout::drops(counted_rings_->data(), core);
      now = {now.rx_overflow + read_once(shared.rx_overflow), now.tx + read_once(shared.tx),
             now.unresolved + read_once(shared.unresolved)};
    }
    counters.drop_rx_overflow += now.rx_overflow - counted_.rx_overflow;
    counters.drop_tx += now.tx - counted_.tx;
    counters.drop_unresolved += now.unresolved - counted_.unresolved;
    counted_ = now;
  }

  // The daemon says nothing after its reply, so input is the end of the file.
  void outlive_daemons(const BackgroundThread& self) {
    const bool speaks = request_.rail == 0;
    for (pollfd end{.events = POLLIN}; self.sleep(kNever, socket_);) {
      end.fd = socket_.get();
      if (poll(&end, 1, 0) != 1) continue;
      is_alone_ = true;
      if (speaks) report("this host's `sluice nic` has ended; the job waits for it to start again");
      for (std::string complaint; !try_next_daemon(self, complaint);) {
        if (!self.sleep(kPause)) return;
      }
      is_alone_ = false;
      if (speaks) report("this host's `sluice nic` is back");
    }
  }

  // `complaint` is the last that was reported.
  bool try_next_daemon(const BackgroundThread& self, std::string& complaint) try {
    std::optional<Lease> lease = request_lease(
        name_, request_, token_, [&](const Descriptor& socket) { return self.sleep(kPause, socket); });
    if (!lease) return false;
    if (lease->reply.locator.max_packet < info_.max_packet)
      throw Error("`sluice nic` now has a smaller MTU than this job uses; start it with the one that it had");
    socket_ = std::move(lease->socket);
    const std::lock_guard lock(mutex_);
    newest_ = std::move(lease->rings);
    generation_++;
    return true;
  } catch (const Error& error) {
    if (std::exchange(complaint, error.what()) != error.what()) report(complaint);
    return false;
  }

  DeviceInfo info_;
  uint8_t rails_;  // of the daemon
  std::string name_;
  Request request_;
  Descriptor socket_;
  Descriptor token_;

  std::mutex mutex_;
  std::shared_ptr<Rings> newest_;
  std::atomic<uint32_t> generation_ = 1;
  std::atomic<bool> is_alone_ = false;

  std::vector<PeerError> peer_errors_;
  std::shared_ptr<Rings> counted_rings_;
  Drops counted_{};
  std::optional<BackgroundThread> thread_;
};

class NicQueue final : public Queue {
 public:
  NicQueue(NicDevice& device, Counters& counters)
      : device_(device), max_packet_(device.info().max_packet), counters_(counters) {}

  // The burst of the next of the daemon's cores that has one.
  Burst receive() override {
    if (device_.generation() != reading_.generation) [[unlikely]]
      move_reading();
    inbound_[turn_].release();
    for (size_t left = inbound_.size(); left > 0; left--) {
      if (++turn_ == inbound_.size()) turn_ = 0;
      if (!inbound_[turn_].has_packet()) continue;
      const std::span<PacketBuffer> packets = take_burst(inbound_[turn_]);
      return {packets, packets.size() < kBurst &&
                           (inbound_.size() == 1 || std::ranges::none_of(inbound_, &RingReader::has_packet))};
    }
    return {};
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    if (device_.generation() != writing_.generation) [[unlikely]]
      move_writing(count);
    for (size_t i = 0; i < count; ++i)
      outbound_.push(loan_[i].size, loan_[i].peer, loan_[i].hints, loan_[i].source_port);
    const uint32_t room = outbound_.room(kBurst);
    for (uint32_t i = 0; i < room; ++i) loan_[i].data = outbound_.payload(i);
    return std::span(loan_).first(room);
  }

 private:
  // Each direction keeps its rings for as long as the stack may hold their buffers.
  struct Use {
    uint32_t generation = 0;
    std::shared_ptr<Rings> rings;
  };

  // Newer rings than the number says would be taken up twice, so it is read again.
  Use newest() {
    for (;;) {
      Use use{device_.generation(), device_.rings()};
      if (use.generation == device_.generation()) return use;
    }
  }

  [[gnu::cold]] void move_reading() {
    reading_ = newest();
    const Rings& rings = *reading_.rings;
    inbound_.clear();
    for (uint32_t core = 0; core < rings.layout.cores(); core++)
      inbound_.emplace_back(rings.layout.inbound(rings.data(), core));
    turn_ = 0;
  }

  [[gnu::cold]] void move_writing(size_t filled) {
    const Use old = std::exchange(writing_, newest());
    outbound_ = RingWriter(writing_.rings->layout.outbound(writing_.rings->data()));
    outbound_.room(kBurst);
    for (uint32_t i = 0; i < filled; i++) copy_bytes(outbound_.payload(i), loan_[i].bytes());
  }

  std::span<PacketBuffer> take_burst(RingReader& ring) {
    size_t count = 0;
    for (uint32_t taken = 0; taken < kBurst; ++taken) {
      const std::optional<PacketBuffer> packet = ring.take();
      if (!packet) break;
      if ((packet->hints & kRefusedHint) != 0) [[unlikely]] {
        device_.note_refusal(packet->peer);
      } else if (packet->size > max_packet_) [[unlikely]] {
        ++counters_.drop_malformed;
      } else {
        received_[count++] = *packet;
      }
    }
    return std::span(received_).first(count);
  }

  NicDevice& device_;
  uint32_t max_packet_;
  Counters& counters_;
  Use writing_;
  Use reading_;
  RingWriter outbound_{{}};
  std::vector<RingReader> inbound_;
  size_t turn_ = 0;
  std::array<PacketBuffer, kBurst> loan_;
  std::array<PacketBuffer, kBurst> received_;
};

std::unique_ptr<Queue> NicDevice::make_queue(Counters& counters) {
  return std::make_unique<NicQueue>(*this, counters);
}

std::unique_ptr<Device> attach_rail(const DriverOptions& options, uint32_t rail, uint32_t preferred_port) {
  std::string name = parse_driver_spec(options.spec).socket_file;
  if (name.empty()) name = kSocketName;
  const Request request{.ports = options.ports.value_or(PortRange{}),
                        .traffic_class = options.traffic_class,
                        .preferred_port = static_cast<uint16_t>(preferred_port),
                        .rail = rail};
  std::optional<Lease> lease = request_lease(name, request, {}, [](const Descriptor& socket) {
    pollfd watched{.fd = socket.get(), .events = POLLIN};
    poll(&watched, 1, kPause / 1ms);
    return true;
  });
  return lease ? std::make_unique<NicDevice>(std::move(name), request, std::move(*lease)) : nullptr;
}

}  // namespace

std::unique_ptr<Device> attach(const DriverOptions& options) { return attach_rail(options, 0, 0); }

std::vector<std::unique_ptr<Device>> attach_other_rails(const Device& first, const DriverOptions& options) {
  std::vector<std::unique_ptr<Device>> rails;
  const auto* client = dynamic_cast<const NicDevice*>(&first);
  for (uint32_t rail = 1; client && rail < client->rails(); rail++) {
    if (!rails.emplace_back(attach_rail(options, rail, first.info().local.port)))
      throw Error("`sluice nic` has just ended; see its log and start it again");
  }
  return rails;
}

}  // namespace sluice::nic
