#include "driver/udp/udp.hpp"

#include "base/error.hpp"
#include "driver/udp/partner.hpp"
#include "driver/udp/receiver.hpp"
#include "driver/udp/sender.hpp"

namespace sluice {
namespace {

using udp::kSocketBuffer;

class UdpQueue final : public Queue {
 public:
  UdpQueue(udp::Sockets& sockets, uint32_t max_packet, Counters& counters)
      : sockets_(sockets), sender_(sockets, max_packet, counters), receiver_(sockets) {}

  Burst receive() override {
    sender_.retry();
    const Burst burst = receiver_.receive();
    if (!burst.packets.empty()) count_for_partner(burst.packets.back().peer);
    return burst;
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    const std::span<PacketBuffer> loan = sender_.transmit(count);
    if (count > 0) count_for_partner(sender_.sent(count - 1).peer);
    return loan;
  }

 private:
  // One datagram of a burst stands for all.
  void count_for_partner(SocketAddress peer) {
    if (!choice_.on_datagram(peer)) [[likely]]
      return;
    const bool is_connected = sockets_.connect(choice_.partner());
    sender_.set_connected_peer(is_connected ? choice_.partner() : std::nullopt);
    receiver_.prefer(is_connected ? sockets_.connected() : sockets_.general());
  }

  udp::Sockets& sockets_;
  udp::Sender sender_;
  udp::Receiver receiver_;
  udp::PartnerChoice choice_;
};

class UdpDevice final : public Device {
 public:
  UdpDevice(const Interface& interface, const DriverOptions& options)
      : sockets_(interface.ip, options),
        info_{.name = "udp:" + interface.name,
              .local = sockets_.local(),
              .max_packet = std::min(interface.mtu, kMaxMtu) - udp::kHeaders,
              .polls_by_system_call = true,
              .sends_by_system_call = true,
              .receive_buffer = sockets_.receive_buffer(),
              .poll_descriptors = {sockets_.general(), sockets_.connected()}} {}

  const DeviceInfo& info() const override { return info_; }
  void grow_buffers(uint32_t bytes) override { sockets_.grow_buffers(bytes); }
  std::vector<PeerError> take_peer_errors() override { return sockets_.take_peer_errors(); }
  void collect_counters(Counters& counters) override {
    counters.drop_rx_overflow += sockets_.take_overflows();
  }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override {
    return std::make_unique<UdpQueue>(sockets_, info_.max_packet, counters);
  }

  udp::Sockets sockets_;
  DeviceInfo info_;
};

}  // namespace

std::string check_udp_buffers() {
  const UdpSocket socket(INADDR_ANY, std::nullopt);
  const auto granted = [&](int option) {
    int bytes = 0;
    socklen_t size = sizeof bytes;
    socket.try_set(SOL_SOCKET, option, kSocketBuffer);
    getsockopt(socket.fd(), SOL_SOCKET, option, &bytes, &size);
    return bytes / 2;  // the kernel doubles it, for its own overhead
  };
  const int least = std::min(granted(SO_RCVBUF), granted(SO_SNDBUF));
  if (least >= kSocketBuffer) return fmt::format("{} MiB each way", kSocketBuffer >> 20);
  throw Error(
      "ranks without CAP_NET_ADMIN get {0} KiB, so bursts may be dropped and resent; run \"sysctl "
      "net.core.rmem_max={1} net.core.wmem_max={1}\"",
      least >> 10, kSocketBuffer);
}

std::unique_ptr<Device> open_udp(const Interface& interface, const DriverOptions& options) {
  return std::make_unique<UdpDevice>(interface, options);
}

}  // namespace sluice
