#include "driver/udp/sockets.hpp"

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <ctime>
// After <ctime>, since it uses timespec without declaring it.
#include <linux/errqueue.h>
#include <linux/sock_diag.h>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace sluice::udp {
namespace {

constexpr size_t kMaxPeerErrors = 1024;
constexpr Duration kPeerErrorLife = 1s;
constexpr uint16_t kDiscardPort = 9;
constexpr uint32_t kLargestBuffer = 128 << 20;

// Nothing but ICMP errors need wait at a socket that only sends.
constexpr int kErrorBuffer = 16 * 1024;

bool ask_for_details(const UdpSocket& socket, bool wanted) {
  const int value = wanted ? 1 : 0;
  socket.try_set(SOL_SOCKET, SO_TIMESTAMPNS, value);  // without them, the stack estimates each wait
  return socket.try_set_ip(IP_RECVTOS, IPV6_RECVTCLASS, value);
}

void require(bool is_set_up) {
  if (!is_set_up)
    throw Error("cannot set up a UDP socket: {}; the udp driver needs Linux 5.0 or later", error_text());
}

// Only a privileged process may go past net.core.rmem_max and wmem_max.
void set_buffer(const UdpSocket& socket, int forced, int capped, int size) {
  if (!socket.try_set(SOL_SOCKET, forced, size)) socket.try_set(SOL_SOCKET, capped, size);
}

bool is_port_unreachable(const sock_extended_err& error) {
  if (error.ee_origin == SO_EE_ORIGIN_ICMP)
    return error.ee_type == ICMP_DEST_UNREACH && error.ee_code == ICMP_PORT_UNREACH;
  return error.ee_type == ICMP6_DST_UNREACH && error.ee_code == ICMP6_DST_UNREACH_NOPORT;
}

}  // namespace

Sockets::Sockets(const Place& place, const DriverOptions& options)
    : place_(place), options_(options), general_(place.binding, options.ports), connected_(general_.twin()) {
  connect(std::nullopt);
  for (const UdpSocket* socket : all_) {
    set_up_for_sending(*socket);
    require(socket->try_set(SOL_UDP, UDP_GRO, 1) && ask_for_details(*socket, true));
  }
  grow_buffers(kSocketBuffer);
}

void Sockets::set_up_for_sending(const UdpSocket& socket) const {
  // PROBE sets DF and ignores what the kernel believes about the path: the stack finds that out itself.
  static_assert(IP_PMTUDISC_PROBE == IPV6_PMTUDISC_PROBE);
  require(socket.try_set_ip(IP_MTU_DISCOVER, IPV6_MTU_DISCOVER, IP_PMTUDISC_PROBE) &&
          socket.try_set_ip(IP_RECVERR, IPV6_RECVERR, 1) &&
          (!socket.is_ipv6() || socket.try_set(IPPROTO_IPV6, IPV6_DONTFRAG, 1)) &&
          // Unlike SO_BINDTODEVICE, this still lets packets arrive by another interface.
          (place_.interface == 0 ||
           socket.try_set_ip(IP_UNICAST_IF, IPV6_UNICAST_IF, static_cast<int>(htonl(place_.interface)))));
  if (!mark_packets(socket)) {
    throw Error("cannot give a UDP socket priority {}: {}; without CAP_NET_ADMIN, use one from 0 to 6",
                options_.traffic_class.priority, error_text());
  }
}

void Sockets::open_sender(uint8_t source_port) {
  by_source_port_[source_port] = &general_;
  try {
    const UdpSocket& socket =
        senders_[source_port].emplace(UdpSocket::Binding{place_.binding.ip, is_ipv6()}, options_.ports);
    set_up_for_sending(socket);
    set_buffer(socket, SO_SNDBUFFORCE, SO_SNDBUF, buffer_size_);
    socket.try_set(SOL_SOCKET, SO_RCVBUF, kErrorBuffer);
    by_source_port_[source_port] = all_.emplace_back(&socket);
  } catch (const Error&) {
    senders_[source_port].reset();  // out of ports or descriptors, which leaves one route fewer
  }
}

void Sockets::read_partners_details(bool reads) { ask_for_details(connected_, reads); }

// In this order, since the type of service also sets a priority.
bool Sockets::mark_packets(const UdpSocket& socket) const {
  const TrafficClass traffic_class = options_.traffic_class;
  return socket.try_set_ip(IP_TOS, IPV6_TCLASS,
                           traffic_class.type_of_service() | (is_ecn_capable_ ? kEcnCapableTransport : 0)) &&
         socket.try_set(SOL_SOCKET, SO_PRIORITY, traffic_class.priority);
}

void Sockets::set_ecn_capable(bool capable) {
  is_ecn_capable_ = capable;
  for (const UdpSocket* socket : all_) mark_packets(*socket);
}

void Sockets::grow_buffers(uint32_t bytes) {
  buffer_size_ = static_cast<int>(std::clamp<uint32_t>(bytes, kSocketBuffer, kLargestBuffer));
  for (const UdpSocket* socket : {&general_, &connected_})
    set_buffer(*socket, SO_RCVBUFFORCE, SO_RCVBUF, buffer_size_);
  for (const UdpSocket* socket : all_) set_buffer(*socket, SO_SNDBUFFORCE, SO_SNDBUF, buffer_size_);
}

// The kernel doubles what it is asked for, and needs about as much again as a packet's size to keep it.
uint32_t Sockets::receive_buffer() const {
  int bytes = 0;
  socklen_t size = sizeof bytes;
  getsockopt(general(), SOL_SOCKET, SO_RCVBUF, &bytes, &size);
  return bytes / 2;
}

// A socket that was not connected at all would take everything from the general one.
bool Sockets::connect(std::optional<SocketAddress> peer) {
  // Before Linux 6.0, a connected socket leaves by any interface.
  if (peer && place_.interface == 0 && connected_.try_connect(*peer)) return true;
  connected_.try_connect({place_.own_ip, kDiscardPort});
  return false;
}

bool Sockets::read_error_queue(int socket) {
  bool found = false;
  for (size_t i = 0; i < kMaxPeerErrors; ++i) {
    SocketName destination;
    alignas(cmsghdr) std::array<std::byte, 256> control{};
    msghdr header{.msg_name = &destination,
                  .msg_namelen = sizeof destination,
                  .msg_control = control.data(),
                  .msg_controllen = control.size()};
    if (recvmsg(socket, &header, MSG_ERRQUEUE) < 0) break;
    for (cmsghdr* each = CMSG_FIRSTHDR(&header); each != nullptr; each = CMSG_NXTHDR(&header, each)) {
      if (each->cmsg_type != (each->cmsg_level == IPPROTO_IP ? IP_RECVERR : IPV6_RECVERR) ||
          each->cmsg_level == SOL_SOCKET)
        continue;
      const auto error = value_of<sock_extended_err>(*each);
      if (error.ee_origin != SO_EE_ORIGIN_ICMP && error.ee_origin != SO_EE_ORIGIN_ICMP6) continue;
      found = true;
      if (is_port_unreachable(error)) note_refusal(destination.address());
    }
  }
  return found;
}

std::vector<PeerError> Sockets::take_peer_errors() {
  for (const UdpSocket* socket : all_) read_error_queue(socket->fd());
  forget_old_errors();
  return std::exchange(peer_errors_, {});
}

// The stack asks only when a peer is overdue, which may be hours later and for another reason.
void Sockets::forget_old_errors() {
  const auto now = steady_now();
  if (now - oldest_error_at_ > kPeerErrorLife) peer_errors_.clear();
  if (peer_errors_.empty()) oldest_error_at_ = now;
}

void Sockets::note_refusal(SocketAddress peer) {
  forget_old_errors();
  if (peer_errors_.size() < kMaxPeerErrors &&
      std::ranges::find(peer_errors_, peer, &PeerError::peer) == peer_errors_.end()) {
    peer_errors_.push_back({PeerError::Kind::kRefused, peer});
  }
}

uint32_t Sockets::take_overflows() {
  uint32_t overflows = 0;
  for (const int socket : {general(), connected()}) {
    std::array<uint32_t, SK_MEMINFO_VARS> memory{};
    socklen_t size = sizeof memory;
    if (getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return 0;
    overflows += memory[SK_MEMINFO_DROPS];
  }
  return overflows - std::exchange(counted_overflows_, overflows);
}

}  // namespace sluice::udp
