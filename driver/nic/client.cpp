#include "driver/nic/client.hpp"

#include <poll.h>

#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/shared_region.hpp"
#include "driver/host/unix_socket.hpp"
#include "driver/nic/protocol.hpp"
#include "driver/nic/ring.hpp"

namespace sluice::nic {
namespace {

// The daemon listens before it starts its device, which can take seconds.
constexpr auto kTimeout = 20s;
constexpr uint32_t kBurst = 32;
constexpr size_t kMaxPeerErrors = 1024;

bool is_readable(const Descriptor& socket, int wait_ms) {
  pollfd watched{.fd = socket.get(), .events = POLLIN};
  return poll(&watched, 1, wait_ms) > 0;
}

// The connection to the daemon, and the memory that is shared with it.
class NicDevice final : public Device {
 public:
  NicDevice(Descriptor socket, const Reply& reply, const Descriptor& memory)
      : socket_(std::move(socket)),
        info_{.name = fmt::format("nic ({})", reply.get_text()),
              .local = reply.locator.socket,
              .max_packet = reply.locator.max_packet,
              .accepts_gso = reply.accepts_gso != 0,
              .more_ports = {reply.more_ports.begin(), std::ranges::find(reply.more_ports, 0)},
              .prefix_length = reply.locator.prefix_length,
              .megabits = reply.locator.megabits,
              .numa_node = reply.numa_node},
        layout_(info_.max_packet),
        region_(memory, layout_.size()),
        rails_(reply.rails) {
    info_.attachment.source_ports = static_cast<uint8_t>(1 + info_.more_ports.size());
    peer_errors_.reserve(kMaxPeerErrors);
  }

  const DeviceInfo& info() const override { return info_; }

  uint8_t rails() const { return rails_; }

  std::vector<PeerError> take_peer_errors() override {
    std::vector<PeerError> errors = peer_errors_;
    peer_errors_.clear();
    // The daemon says nothing after its reply, so this is the end of the file.
    if (is_readable(socket_, 0)) errors.push_back({.kind = PeerError::Kind::kDaemonGone});
    return errors;
  }

  void collect_counters(Counters& counters) override {
    Drops& shared = Layout::drops(region_.bytes().data());
    const Drops now{read_once(shared.rx_overflow), read_once(shared.tx), read_once(shared.unresolved)};
    counters.drop_rx_overflow += now.rx_overflow - counted_.rx_overflow;
    counters.drop_tx += now.tx - counted_.tx;
    counters.drop_unresolved += now.unresolved - counted_.unresolved;
    counted_ = now;
  }

  void note_refusal(SocketAddress peer) {
    if (peer_errors_.size() < kMaxPeerErrors &&
        std::ranges::find(peer_errors_, peer, &PeerError::peer) == peer_errors_.end()) {
      peer_errors_.push_back({PeerError::Kind::kRefused, peer});
    }
  }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override;

  Descriptor socket_;
  DeviceInfo info_;
  Layout layout_;
  SharedRegion region_;
  uint8_t rails_;  // of the daemon
  std::vector<PeerError> peer_errors_;
  Drops counted_{};
};

class NicQueue final : public Queue {
 public:
  NicQueue(NicDevice& device, RingWriter outbound, RingReader inbound, Counters& counters)
      : device_(device),
        max_packet_(device.info().max_packet),
        counters_(counters),
        outbound_(outbound),
        inbound_(inbound) {}

  Burst receive() override {
    inbound_.release();
    size_t count = 0;
    for (uint32_t taken = 0; taken < kBurst; ++taken) {
      const std::optional<PacketBuffer> packet = inbound_.take();
      if (!packet) return {std::span(received_).first(count)};
      if ((packet->hints & kRefusedHint) != 0) [[unlikely]] {
        device_.note_refusal(packet->peer);
      } else if (packet->size > max_packet_) [[unlikely]] {
        ++counters_.drop_malformed;
      } else {
        received_[count++] = *packet;
      }
    }
    return {std::span(received_).first(count), false};
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    for (size_t i = 0; i < count; ++i)
      outbound_.push(loan_[i].size, loan_[i].peer, loan_[i].hints, loan_[i].source_port);
    const uint32_t room = outbound_.room(kBurst);
    for (uint32_t i = 0; i < room; ++i) loan_[i].data = outbound_.payload(i);
    return std::span(loan_).first(room);
  }

 private:
  NicDevice& device_;
  uint32_t max_packet_;
  Counters& counters_;
  RingWriter outbound_;
  RingReader inbound_;
  std::array<PacketBuffer, kBurst> loan_;
  std::array<PacketBuffer, kBurst> received_;
};

std::unique_ptr<Queue> NicDevice::make_queue(Counters& counters) {
  std::byte* region = region_.bytes().data();
  return std::make_unique<NicQueue>(*this, RingWriter(layout_.outbound(region)),
                                    RingReader(layout_.inbound(region)), counters);
}

void check_timeout(Time start) {
  if (steady_now() - start < kTimeout) return;
  throw Error("`sluice nic` has not answered in {} s; restart it, or use --driver udp", kTimeout.count());
}

// None if nobody listens.
Descriptor connect_to_daemon(Time start) {
  for (;; check_timeout(start)) {
    if (Descriptor socket = connect_to_name(kSocketName)) return socket;
    if (errno == ECONNREFUSED) return {};
    if (errno != EAGAIN) {
      throw Error("cannot look for `sluice nic`: {}; allow abstract Unix sockets, or use --driver udp",
                  error_text());
    }
    std::this_thread::sleep_for(10ms);  // its queue is full
  }
}

// Anyone can take an abstract name, and would then see this rank's traffic.
void check_owner(const Descriptor& socket) {
  const Credentials daemon = peer_credentials(socket);
  if (daemon.uid == 0 || daemon.uid == geteuid()) return;
  throw Error(
      "`sluice nic` (process {}) belongs to user {}, who is neither root nor you; have root run it instead, "
      "or use --driver udp",
      daemon.pid, daemon.uid);
}

UnixMessage await_reply(const Descriptor& socket, Reply& reply, Time start) {
  while (!is_readable(socket, 100)) check_timeout(start);
  auto message = receive_message(socket, std::as_writable_bytes(std::span(&reply, 1)));
  if (message && message->size > 0) return std::move(*message);
  throw Error("`sluice nic` ended without an answer; see its log and start it again, or use --driver udp");
}

std::unique_ptr<Device> attach_rail(const DriverOptions& options, uint32_t rail, uint32_t preferred_port) {
  const auto start = steady_now();
  Descriptor socket = connect_to_daemon(start);
  if (!socket) return nullptr;
  check_owner(socket);
  // Should this fail, the reply says why.
  send_message(socket, bytes_of(Request{.ports = options.ports.value_or(PortRange{}),
                                        .traffic_class = options.traffic_class,
                                        .preferred_port = static_cast<uint16_t>(preferred_port),
                                        .rail = rail}));
  Reply reply;
  const UnixMessage message = await_reply(socket, reply, start);
  if (reply.version != kVersion || message.size != sizeof reply) {
    throw Error(
        "`sluice nic` speaks version {} of its protocol and this rank version {}; run both from one release "
        "of Sluice, or use --driver udp",
        reply.version, kVersion);
  }
  if (reply.locator.socket.port == 0) throw Error("`sluice nic` refuses this rank: {}", reply.get_text());
  if (!message.attached) throw Error("cannot take the rings of `sluice nic`; check \"ulimit -n\"");
  return std::make_unique<NicDevice>(std::move(socket), reply, message.attached);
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
