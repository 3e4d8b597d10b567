#pragma once

#include "stack/wire/address.hpp"

// The payloads of the handshake's two packets. They are authenticated, and never encrypted.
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
  SocketAddress reply_to;
  Nonce nonce{};
  TransportParameters offer;
};
static_assert(sizeof(Hello) == 48);

struct Welcome {
  Nonce nonce{};
  TransportParameters offer;
};
static_assert(sizeof(Welcome) == 24);

}  // namespace sluice::wire
