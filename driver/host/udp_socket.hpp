#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <optional>

#include "base/bytes.hpp"
#include "base/socket_address.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/options.hpp"

namespace sluice {

inline sockaddr_in to_sockaddr(SocketAddress address) {
  return {.sin_family = AF_INET,
          .sin_port = htons(static_cast<uint16_t>(address.port)),
          .sin_addr = {htonl(address.ip)}};
}

inline SocketAddress from_sockaddr(const sockaddr_in& address) {
  return {ntohl(address.sin_addr.s_addr), ntohs(address.sin_port)};
}

template <class T>
T value_of(const cmsghdr& message) {
  return load<T>(reinterpret_cast<const std::byte*>(CMSG_DATA(&message)));
}

// A kernel UDP socket that does not block.
class UdpSocket {
 public:
  // Takes a free port of the range, or any. Throws Error.
  UdpSocket(uint32_t ip, std::optional<PortRange> ports);

  int fd() const { return fd_.get(); }
  SocketAddress local() const { return local_; }

  // A second socket on the same port, which stays closed to a third. Throws Error.
  UdpSocket twin() const;

  // False if the kernel refuses.
  bool try_set(int level, int option, int value) const;
  bool try_connect(SocketAddress peer) const;

 private:
  UdpSocket();
  bool try_bind(SocketAddress address);
  void bind_within(uint32_t ip, PortRange ports);

  Descriptor fd_;
  SocketAddress local_;
};

// Random, so that a restarted process is unlikely to get the packets that were meant for the one before it.
uint16_t random_port(PortRange ports);

}  // namespace sluice
