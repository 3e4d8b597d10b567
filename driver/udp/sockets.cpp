#include "driver/udp/sockets.hpp"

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

bool ask_for_details(const UdpSocket& socket, bool wanted) {
  const int value = wanted ? 1 : 0;
  return socket.try_set(IPPROTO_IP, IP_RECVTOS, value) && socket.try_set(SOL_SOCKET, SO_TIMESTAMPNS, value);
}

void configure(const UdpSocket& socket) {
  // PROBE sets DF and ignores what the kernel believes about the path: the stack finds that out itself.
  if (!socket.try_set(IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
      !socket.try_set(IPPROTO_IP, IP_RECVERR, 1) || !socket.try_set(SOL_UDP, UDP_GRO, 1) ||
      !ask_for_details(socket, true)) {
    throw Error("cannot set up a UDP socket: {}; the udp driver needs Linux 5.0 or later", error_text());
  }
}

}  // namespace

Sockets::Sockets(uint32_t ip, const DriverOptions& options)
    : general_(ip, options.ports), connected_(general_.twin()), traffic_class_(options.traffic_class) {
  connect(std::nullopt);
  configure(general_);
  configure(connected_);
  grow_buffers(kSocketBuffer);
  if (!mark_packets()) {
    throw Error("cannot give a UDP socket priority {}: {}; without CAP_NET_ADMIN, use one from 0 to 6",
                traffic_class_.priority, error_text());
  }
}

void Sockets::read_partners_details(bool reads) { ask_for_details(connected_, reads); }

// In this order, since the type of service also sets a priority.
bool Sockets::mark_packets() {
  const int type_of_service = traffic_class_.type_of_service() | (is_ecn_capable_ ? kEcnCapableTransport : 0);
  return std::ranges::all_of(std::array{&general_, &connected_}, [&](const UdpSocket* socket) {
    return socket->try_set(IPPROTO_IP, IP_TOS, type_of_service) &&
           socket->try_set(SOL_SOCKET, SO_PRIORITY, traffic_class_.priority);
  });
}

void Sockets::set_ecn_capable(bool capable) {
  is_ecn_capable_ = capable;
  mark_packets();
}

// Only a privileged process may go past net.core.rmem_max and wmem_max.
void Sockets::grow_buffers(uint32_t bytes) {
  const auto size = static_cast<int>(std::clamp<uint32_t>(bytes, kSocketBuffer, kLargestBuffer));
  for (const UdpSocket* socket : {&general_, &connected_}) {
    for (const auto& [forced, capped] : {std::pair(SO_RCVBUFFORCE, SO_RCVBUF), {SO_SNDBUFFORCE, SO_SNDBUF}}) {
      if (!socket->try_set(SOL_SOCKET, forced, size)) socket->try_set(SOL_SOCKET, capped, size);
    }
  }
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
  if (peer && connected_.try_connect(*peer)) return true;
  connected_.try_connect({local().ip, kDiscardPort});
  return false;
}

bool Sockets::read_error_queues() {
  const bool found = read_error_queue(general());
  return read_error_queue(connected()) || found;
}

bool Sockets::read_error_queue(int socket) {
  bool found = false;
  for (size_t i = 0; i < kMaxPeerErrors; ++i) {
    sockaddr_in destination{};
    alignas(cmsghdr) std::array<std::byte, 256> control{};
    msghdr header{.msg_name = &destination,
                  .msg_namelen = sizeof destination,
                  .msg_control = control.data(),
                  .msg_controllen = control.size()};
    if (recvmsg(socket, &header, MSG_ERRQUEUE) < 0) break;
    for (cmsghdr* each = CMSG_FIRSTHDR(&header); each != nullptr; each = CMSG_NXTHDR(&header, each)) {
      if (each->cmsg_level != IPPROTO_IP || each->cmsg_type != IP_RECVERR) continue;
      const auto error = value_of<sock_extended_err>(*each);
      if (error.ee_origin != SO_EE_ORIGIN_ICMP) continue;
      found = true;
      if (error.ee_type == ICMP_DEST_UNREACH && error.ee_code == ICMP_PORT_UNREACH)
        note_refusal(from_sockaddr(destination));
    }
  }
  return found;
}

std::vector<PeerError> Sockets::take_peer_errors() {
  read_error_queues();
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
