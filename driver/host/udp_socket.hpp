#pragma once

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <optional>

#include "base/bytes.hpp"
#include "base/ip/socket_address.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/options.hpp"

// glibc 2.28 lacks these, though the kernels that come with it have them.
#ifndef UDP_GRO
#define UDP_SEGMENT 103
#define UDP_GRO 104
#endif

namespace sluice {

// A socket address as the kernel takes and gives it. A socket of IPv6 has one of that version for any peer.
class SocketName {
 public:
  SocketName() = default;
  SocketName(SocketAddress address, bool for_ipv6) {
    const uint16_t port = htons(static_cast<uint16_t>(address.port));
    if (for_ipv6) {
      name_ = {.sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = std::bit_cast<in6_addr>(address.ip)};
    } else {
      store(reinterpret_cast<std::byte*>(&name_),
            sockaddr_in{.sin_family = AF_INET, .sin_port = port, .sin_addr = {htonl(address.ip.ipv4())}});
    }
  }

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&name_); }
  socklen_t size() const { return name_.sin6_family == AF_INET ? sizeof(sockaddr_in) : sizeof name_; }

  SocketAddress address() const {
    if (name_.sin6_family != AF_INET)
      return {std::bit_cast<IpAddress>(name_.sin6_addr), ntohs(name_.sin6_port)};
    const auto name = load<sockaddr_in>(reinterpret_cast<const std::byte*>(&name_));
    return {ntohl(name.sin_addr.s_addr), ntohs(name.sin_port)};
  }

 private:
  sockaddr_in6 name_{};
};

template <class T>
T value_of(const cmsghdr& message) {
  return load<T>(reinterpret_cast<const std::byte*>(CMSG_DATA(&message)));
}

// A kernel UDP socket that does not block.
class UdpSocket {
 public:
  struct Binding {
    IpAddress ip;                 // or all of the host's
    bool is_ipv6 = ip.is_ipv6();  // on all addresses, such a socket takes both versions
    uint16_t preferred_port = 0;
    bool may_be_foreign = false;  // the kernel need not have the address
  };

  // Takes a free port of the range, or any. Throws Error.
  UdpSocket(const Binding& binding, std::optional<PortRange> ports);

  int fd() const { return fd_.get(); }
  SocketAddress local() const { return local_; }
  Descriptor release() && { return std::move(fd_); }
  bool is_ipv6() const { return is_ipv6_; }

  // A second socket on the same port, which stays closed to a third. Throws Error.
  UdpSocket twin() const;

  // False if the kernel refuses.
  bool try_set(int level, int option, int value) const;
  // For an option that each IP version has under a name of its own.
  bool try_set_ip(int ipv4_option, int ipv6_option, int value) const;
  bool try_connect(SocketAddress peer) const;

 private:
  explicit UdpSocket(bool is_ipv6);
  bool try_bind(SocketAddress address);
  void bind_within(IpAddress ip, PortRange ports);

  Descriptor fd_;
  SocketAddress local_;
  bool is_ipv6_;
};

// Where that descriptor is bound, if it is a UDP socket.
std::optional<SocketAddress> udp_address_of(const Descriptor& socket);

// Random, so that a restarted process is unlikely to get the packets that were meant for the one before it.
uint16_t random_port(PortRange ports);

}  // namespace sluice
