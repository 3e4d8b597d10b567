#include "driver/host/udp_socket.hpp"

#include <sys/socket.h>

#include <random>

#include "base/error.hpp"

namespace sluice {

UdpSocket::UdpSocket() : fd_(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  if (!fd_) throw Error("cannot open a UDP socket: {}; check \"ulimit -n\"", error_text());
}

UdpSocket::UdpSocket(uint32_t ip, std::optional<PortRange> ports) : UdpSocket() {
  if (ports) {
    bind_within(ip, *ports);
  } else if (!try_bind({ip, 0})) {
    throw Error("cannot take a UDP port on {}: {}; check the interface with \"ip address\"", ip_to_string(ip),
                error_text());
  }
}

UdpSocket UdpSocket::twin() const {
  UdpSocket twin;
  const auto share_port = [&](int on) {
    return try_set(SOL_SOCKET, SO_REUSEPORT, on) && twin.try_set(SOL_SOCKET, SO_REUSEPORT, on);
  };
  if (!share_port(1) || !twin.try_bind(local_) || !share_port(0)) {
    throw Error("cannot open a second UDP socket on {}: {}; the udp driver needs Linux 5.0 or later",
                to_string(local_), error_text());
  }
  return twin;
}

bool UdpSocket::try_connect(SocketAddress peer) const {
  const sockaddr_in name = to_sockaddr(peer);
  return connect(fd(), reinterpret_cast<const sockaddr*>(&name), sizeof name) == 0;
}

bool UdpSocket::try_set(int level, int option, int value) const {
  return setsockopt(fd(), level, option, &value, sizeof value) == 0;
}

bool UdpSocket::try_bind(SocketAddress address) {
  sockaddr_in name = to_sockaddr(address);
  auto* generic = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof name;
  if (bind(fd(), generic, size) != 0 || getsockname(fd(), generic, &size) != 0) return false;
  local_ = from_sockaddr(name);
  return true;
}

void UdpSocket::bind_within(uint32_t ip, PortRange ports) {
  const uint32_t count = ports.last - ports.first + 1U;
  const uint32_t start = random_port(ports) - ports.first;
  for (uint32_t i = 0; i < count; ++i) {
    if (try_bind({ip, ports.first + (start + i) % count})) return;
  }
  throw Error(
      "cannot take a UDP port from {} to {} on {}: {}; give a range above 1023 with a port for each rank",
      ports.first, ports.last, ip_to_string(ip), error_text());
}

uint16_t random_port(PortRange ports) {
  std::random_device random;
  return std::uniform_int_distribution<uint16_t>(ports.first, ports.last)(random);
}

}  // namespace sluice
