#pragma once

#include <array>
#include <vector>

#include "base/packet_buffer.hpp"
#include "base/time.hpp"
#include "driver/host/udp_socket.hpp"

namespace sluice::udp {

inline constexpr int kSocketBuffer = 8 << 20;

// The two sockets of one UDP port. The general one serves any peer. The other can be connected to one peer,
// for whose datagrams the kernel then looks up no route, in either direction. That saves a seventh of its
// work.
class Sockets {
 public:
  // Throws Error.
  Sockets(uint32_t ip, const DriverOptions& options);

  SocketAddress local() const { return general_.local(); }
  int general() const { return general_.fd(); }
  int connected() const { return connected_.fd(); }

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

  // Returns whether an error queue held an ICMP error.
  bool read_error_queues();
  std::vector<PeerError> take_peer_errors();
  // Since the last call.
  uint32_t take_overflows();

 private:
  bool mark_packets();
  bool read_error_queue(int socket);
  void forget_old_errors();
  void note_refusal(SocketAddress peer);

  UdpSocket general_;
  UdpSocket connected_;
  TrafficClass traffic_class_;
  bool is_ecn_capable_ = false;
  uint32_t counted_overflows_ = 0;
  std::vector<PeerError> peer_errors_;
  Time oldest_error_at_{};
};

}  // namespace sluice::udp
