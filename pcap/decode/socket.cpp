#include "pcap/decode/socket.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

namespace sluice::pcap {

Socket socket_of(SocketAddress address) {
  Socket socket{.version = 4, .port = static_cast<uint16_t>(address.port)};
  store(reinterpret_cast<std::byte*>(socket.ip.data()), htonl(address.ip));
  return socket;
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
