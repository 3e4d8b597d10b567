#pragma once

#include <array>
#include <vector>

#include "base/ip/locator.hpp"
#include "base/packet_buffer.hpp"
#include "base/time.hpp"
#include "driver/host/udp_socket.hpp"

namespace sluice::udp {

inline constexpr int kSocketBuffer = 8 << 20;

// The sockets of one rail. Two share the port that it listens on. The general one serves any peer. The other
// can be connected to one peer, for whose datagrams the kernel then looks up no route, in either direction.
// That saves a seventh of its work. The rest only send, each from a port of its own, and open at first use.
class Sockets {
 public:
  struct Place {
    UdpSocket::Binding binding;
    IpAddress own_ip;        // any that the host has
    uint32_t interface = 0;  // by which all must leave, if not 0
  };

  // Throws Error.
  Sockets(const Place& place, const DriverOptions& options);

  uint32_t port() const { return general_.local().port; }
  bool is_ipv6() const { return general_.is_ipv6(); }
  int general() const { return general_.fd(); }
  int connected() const { return connected_.fd(); }
  // It is the general one if no other port could be had.
  const UdpSocket& sending_from(uint8_t source_port);

  // Without a peer, the second socket takes no more datagrams. Returns whether it now has a peer.
  bool connect(std::optional<SocketAddress> peer);

  // Whether datagrams from now on invite ECN marks.
  void set_ecn_capable(bool capable);
  bool is_ecn_capable() const { return is_ecn_capable_; }
  // A datagram's details are its timestamp and its ECN mark. They cost a twentieth of its time.
  void read_partners_details(bool reads);

  // As Device::grow_buffers(), and DeviceInfo::receive_buffer.
  void grow_buffers(uint32_t bytes);
  uint32_t receive_buffer() const;

  // Returns whether that socket's error queue held an ICMP error.
  bool read_error_queue(int socket);
  std::vector<PeerError> take_peer_errors();
  // Since the last call.
  uint32_t take_overflows();

 private:
  [[gnu::cold]] void open_sender(uint8_t source_port);
  void set_up_for_sending(const UdpSocket& socket) const;
  bool mark_packets(const UdpSocket& socket) const;
  void forget_old_errors();
  void note_refusal(SocketAddress peer);

  Place place_;
  DriverOptions options_;
  UdpSocket general_;
  UdpSocket connected_;
  std::array<std::optional<UdpSocket>, kMaxSourcePorts> senders_;
  std::array<const UdpSocket*, kMaxSourcePorts> by_source_port_{&general_};  // null until it is first used
  std::vector<const UdpSocket*> all_{&general_, &connected_};
  int buffer_size_ = kSocketBuffer;
  bool is_ecn_capable_ = false;
  uint32_t counted_overflows_ = 0;
  std::vector<PeerError> peer_errors_;
  Time oldest_error_at_{};
};

inline const UdpSocket& Sockets::sending_from(uint8_t source_port) {
  source_port %= kMaxSourcePorts;
  if (!by_source_port_[source_port]) [[unlikely]]
    open_sender(source_port);
  return *by_source_port_[source_port];
}

}  // namespace sluice::udp
