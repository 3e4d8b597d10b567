#include "driver/host/udp_socket.hpp"

#include <sys/socket.h>

#include <random>
#include <tuple>

#include "base/error.hpp"

namespace sluice {

UdpSocket::UdpSocket(bool is_ipv6)
    : fd_(socket(is_ipv6 ? AF_INET6 : AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
      is_ipv6_(is_ipv6) {
  if (!fd_) throw Error("cannot open a UDP socket: {}; check \"ulimit -n\"", error_text());
  if (is_ipv6) try_set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
}

UdpSocket::UdpSocket(const Binding& binding, std::optional<PortRange> ports) : UdpSocket(binding.is_ipv6) {
  const auto& [ip, is_ipv6, preferred, may_be_foreign] = binding;
  if (may_be_foreign) try_set(IPPROTO_IP, IP_FREEBIND, 1);
  if (preferred != 0 && is_within(preferred, ports) && try_bind({ip, preferred})) return;
  if (ports) {
    bind_within(ip, *ports);
  } else if (!try_bind({ip, 0})) {
    throw Error("cannot take a UDP port on {}: {}; check the interface with \"ip address\"", to_string(ip),
                error_text());
  }
}

UdpSocket UdpSocket::twin() const {
  UdpSocket twin(is_ipv6_);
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
  SocketName name(peer, is_ipv6_);
  // A socket on all addresses would keep the one from which it reached its last peer.
  const sockaddr nobody{.sa_family = AF_UNSPEC};
  if (!local_.ip.is_set()) std::ignore = connect(fd(), &nobody, sizeof nobody);
  return connect(fd(), name.get(), name.size()) == 0;
}

bool UdpSocket::try_set_ip(int ipv4_option, int ipv6_option, int value) const {
  return try_set(IPPROTO_IP, ipv4_option, value) && (!is_ipv6_ || try_set(IPPROTO_IPV6, ipv6_option, value));
}

bool UdpSocket::try_set(int level, int option, int value) const {
  return setsockopt(fd(), level, option, &value, sizeof value) == 0;
}

bool UdpSocket::try_bind(SocketAddress address) {
  SocketName name(address, is_ipv6_);
  socklen_t size = name.size();
  if (bind(fd(), name.get(), size) != 0 || getsockname(fd(), name.get(), &size) != 0) return false;
  local_ = name.address();
  return true;
}

void UdpSocket::bind_within(IpAddress ip, PortRange ports) {
  const uint32_t count = ports.last - ports.first + 1U;
  const uint32_t start = random_port(ports) - ports.first;
  for (uint32_t i = 0; i < count; ++i) {
    if (try_bind({ip, ports.first + (start + i) % count})) return;
  }
  throw Error(
      "cannot take a UDP port from {} to {} on {}: {}; give a range above 1023 with a port for each rank",
      ports.first, ports.last, to_string(ip), error_text());
}

std::optional<SocketAddress> udp_address_of(const Descriptor& socket) {
  int protocol = 0;
  socklen_t size = sizeof protocol;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PROTOCOL, &protocol, &size) != 0 || protocol != IPPROTO_UDP)
    return std::nullopt;
  SocketName name;
  size = name.size();
  if (getsockname(socket.get(), name.get(), &size) != 0) return std::nullopt;
  return name.address();
}

uint16_t random_port(PortRange ports) {
  std::random_device random;
  return std::uniform_int_distribution<uint16_t>(ports.first, ports.last)(random);
}

}  // namespace sluice
