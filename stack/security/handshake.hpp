#pragma once

#include <optional>

#include "stack/security/identity.hpp"
#include "stack/security/link_keys.hpp"
#include "stack/wire/handshake.hpp"

namespace sluice::security {

// What a handshake settles.
struct Agreement {
  DirectionSecret send{};
  DirectionSecret receive{};
  wire::TransportParameters peer_parameters;
};

// One side of HELLO and WELCOME. It keeps its own packet, since a repeat must be the same bytes.
// Packets given to it have passed wire::check_packet() and are well formed.
class Handshake {
 public:
  static Handshake initiate(const Identity& self, wire::EndpointId responder, const wire::Secret& secret,
                            wire::TransportParameters offer, const Random& random);

  // Whether a HELLO that names this endpoint comes from someone who knows its secret.
  static bool is_authentic(const Identity& self, MutableBytes hello_packet);
  static Handshake respond(const Identity& self, const wire::Hello& hello, wire::TransportParameters offer,
                           const Random& random, Agreement& agreement);

  // For the initiator. Empty if the WELCOME is not an authentic answer to its HELLO.
  std::optional<Agreement> finish(MutableBytes welcome_packet) const;

  bool is_initiator() const { return wire::PacketView(packet_).header().type == wire::PacketType::kHello; }
  bool began_with(const wire::Hello& hello) const { return hello.nonce == hello_.nonce; }
  Bytes packet() const { return packet_; }

 private:
  Handshake(const RootSecret& root, bool encrypt, const wire::Hello& hello)
      : root_(root), hello_(hello), encrypt_(encrypt) {}

  template <class Result>
  Result derive_for(std::string_view label, const wire::Nonce& responder_nonce) const;
  Agreement agree(const wire::Welcome& welcome) const;
  void write(wire::Header header, Bytes fixed, const Identity& self, const Key& key);

  RootSecret root_;
  wire::Hello hello_;
  std::vector<std::byte> packet_;
  bool encrypt_;
};

}  // namespace sluice::security
