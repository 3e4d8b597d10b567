#include "pcap/decode/socket.hpp"

#include <arpa/inet.h>

#include "base/format.hpp"

namespace sluice::pcap {

Socket socket_of(SocketAddress address) {
  Socket socket{.version = static_cast<uint16_t>(address.ip.is_ipv6() ? 6 : 4),
                .port = static_cast<uint16_t>(address.port)};
  copy_bytes(reinterpret_cast<std::byte*>(socket.ip.data()), address.ip.on_wire());
  return socket;
}

SocketAddress address_of(const Socket& socket) {
  return {IpAddress::from_wire(bytes_of(socket.ip).first(socket.version == 6 ? 16 : 4)), socket.port};
}

std::string ip_text(const Socket& socket) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(socket.version == 6 ? AF_INET6 : AF_INET, socket.ip.data(), text.data(), text.size());
}

std::string to_string(const Socket& socket) {
  return socket.version == 6 ? fmt::format("[{}]:{}", ip_text(socket), socket.port)
                             : fmt::format("{}:{}", ip_text(socket), socket.port);
}

std::string to_string(const Path& path) { return to_string(path.from) + " > " + to_string(path.to); }

}  // namespace sluice::pcap
