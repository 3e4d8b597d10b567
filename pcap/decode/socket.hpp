#pragma once

#include <array>
#include <compare>
#include <string>

#include "base/bytes.hpp"
#include "base/ip/socket_address.hpp"

namespace sluice::pcap {

// An address of either IP version, and a UDP port. It has no padding, so its bytes can be hashed.
struct Socket {
  std::array<uint8_t, 16> ip{};  // as on the wire
  uint16_t version = 0;          // 4 or 6; 0 if the frame has no IP header
  uint16_t port = 0;

  friend auto operator<=>(const Socket&, const Socket&) = default;
};

// One direction between two sockets.
struct Path {
  Socket from;
  Socket to;

  Path reversed() const { return {to, from}; }
  Path hosts() const { return {{from.ip, from.version}, {to.ip, to.version}}; }
  friend auto operator<=>(const Path&, const Path&) = default;
  friend bool operator==(const Path& a, const Path& b) { return std::memcmp(&a, &b, sizeof a) == 0; }
};

// One end of a connection: its port, and the id that it chose. It may have several IP addresses.
using ConnectionEnd = std::pair<uint16_t, uint32_t>;

struct HashBytes {
  template <class Key>
  size_t operator()(const Key& key) const {
    static_assert(std::has_unique_object_representations_v<Key>);
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(&key), sizeof key});
  }
};

Socket socket_of(SocketAddress address);
SocketAddress address_of(const Socket& socket);
std::string ip_text(const Socket& socket);
std::string to_string(const Socket& socket);
std::string to_string(const Path& path);

}  // namespace sluice::pcap
