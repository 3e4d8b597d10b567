#pragma once

#include "stack/wire/address.hpp"
#include "stack/wire/packet.hpp"

// The payloads of the handshake's two packets. They are authenticated, and never encrypted. Each is followed
// by its sender's locators, with the best first.
namespace sluice::wire {

using Nonce = std::array<std::byte, 16>;

// How the sender wants the connection's packets to reach it.
struct TransportParameters {
  static constexpr uint16_t kAcceptsGso = 1;
  static constexpr uint16_t kTraced = 2;

  uint32_t connection = 0;
  uint16_t max_packet = 0;
  uint16_t flags = 0;
};

struct Hello {
  EndpointId responder = 0;
  EndpointId initiator = 0;
  // Version 1 has these in place of locators.
  uint32_t reply_ipv4 = 0;
  uint32_t reply_port = 0;
  Nonce nonce{};
  TransportParameters offer;
};
static_assert(sizeof(Hello) == 48);

struct Welcome {
  Nonce nonce{};
  TransportParameters offer;
};
static_assert(sizeof(Welcome) == 24);

// Of a well-formed HELLO or WELCOME.
inline std::vector<Locator> locators_in(const PacketView& packet) {
  const Bytes list =
      packet.payload().subspan(packet.header().type == PacketType::kHello ? sizeof(Hello) : sizeof(Welcome));
  std::vector<Locator> locators(list.size() / sizeof(Locator));
  copy_bytes(reinterpret_cast<std::byte*>(locators.data()), list);
  return locators;
}

}  // namespace sluice::wire
