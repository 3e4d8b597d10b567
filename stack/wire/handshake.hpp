#pragma once

#include "stack/wire/address.hpp"
#include "stack/wire/packet.hpp"

// The payloads of the handshake's two packets. They are authenticated, and never encrypted. Each is followed
// by its sender's locators, with the best first, and perhaps by the name of its host.
namespace sluice::wire {

using Nonce = std::array<std::byte, 16>;

// How the sender wants the connection's packets to reach it.
struct TransportParameters {
  static constexpr uint16_t kAcceptsGso = 1;
  static constexpr uint16_t kTraced = 2;
  static constexpr uint16_t kHasHostName = 4;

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

// Padded with zeros.
using HostName = std::array<char, 64>;

inline HostName padded_host_name(std::string_view name) {
  HostName padded{};
  name.copy(padded.data(), padded.size());
  return padded;
}
inline std::string text_of(const HostName& name) { return {name.data(), strnlen(name.data(), name.size())}; }

// These two take a HELLO or WELCOME whose fixed part is whole.
inline size_t fixed_size_of(const PacketView& packet) {
  return packet.header().type == PacketType::kHello ? sizeof(Hello) : sizeof(Welcome);
}
inline size_t host_name_size_of(const PacketView& packet) {
  const auto offer =
      load<TransportParameters>(&packet.payload()[fixed_size_of(packet) - sizeof(TransportParameters)]);
  return (offer.flags & TransportParameters::kHasHostName) != 0 ? sizeof(HostName) : 0;
}

// These two take a well-formed one.
inline std::vector<Locator> locators_in(const PacketView& packet) {
  const Bytes rest = packet.payload().subspan(fixed_size_of(packet));
  std::vector<Locator> locators((rest.size() - host_name_size_of(packet)) / sizeof(Locator));
  copy_bytes(reinterpret_cast<std::byte*>(locators.data()), rest.first(locators.size() * sizeof(Locator)));
  return locators;
}
inline std::string host_name_in(const PacketView& packet) {
  const Bytes name = packet.payload().last(host_name_size_of(packet));
  return name.empty() ? "" : text_of(load<HostName>(name.data()));
}

}  // namespace sluice::wire
