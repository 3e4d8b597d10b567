#include "stack/security/handshake.hpp"

#include "stack/security/hkdf.hpp"

namespace sluice::security {
namespace {

Key hello_key(const RootSecret& root, const wire::Nonce& nonce, bool encrypt) {
  return derive<Key>(bytes_of(root), nonce, "sluice1 hello", bytes_of(encrypt));
}

wire::TransportParameters offer_of(const Identity& self, wire::TransportParameters offer) {
  if (!self.host_name().empty()) offer.flags |= wire::TransportParameters::kHasHostName;
  return offer;
}

}  // namespace

template <class Result>
Result Handshake::derive_for(std::string_view label, const wire::Nonce& responder_nonce) const {
  const std::array salt = {hello_.nonce, responder_nonce};
  const std::array<uint64_t, 3> context = {hello_.initiator, hello_.responder, encrypt_};
  return derive<Result>(bytes_of(root_), bytes_of(salt), label, bytes_of(context));
}

Handshake Handshake::initiate(const Identity& self, wire::EndpointId responder, const wire::Secret& secret,
                              wire::TransportParameters offer, const Random& random) {
  const wire::Address& own = self.address();
  const wire::Hello hello{.responder = responder,
                          .initiator = own.id,
                          .nonce = draw<wire::Nonce>(random),
                          .offer = offer_of(self, offer)};
  Handshake handshake(self.root_for(secret), own.encrypt, hello);
  handshake.write({.type = wire::PacketType::kHello}, bytes_of(hello), self,
                  hello_key(handshake.root_, hello.nonce, own.encrypt));
  return handshake;
}

bool Handshake::is_authentic(const Identity& self, MutableBytes hello_packet) {
  const wire::Address& own = self.address();
  const auto hello = load<wire::Hello>(hello_packet.data() + wire::kHeaderSize);
  return open_packet(Gcm(hello_key(self.root_for(own.secret), hello.nonce, own.encrypt)), hello_packet);
}

Handshake Handshake::respond(const Identity& self, const wire::Hello& hello, wire::TransportParameters offer,
                             const Random& random, Agreement& agreement) {
  const wire::Welcome welcome{draw<wire::Nonce>(random), offer_of(self, offer)};
  Handshake handshake(self.root_for(self.address().secret), self.address().encrypt, hello);
  handshake.write({.type = wire::PacketType::kWelcome, .connection = hello.offer.connection},
                  bytes_of(welcome), self, handshake.derive_for<Key>("sluice1 welcome", welcome.nonce));
  agreement = handshake.agree(welcome);
  return handshake;
}

std::optional<Agreement> Handshake::finish(MutableBytes welcome_packet) const {
  const auto welcome = load<wire::Welcome>(welcome_packet.data() + wire::kHeaderSize);
  if (!open_packet(Gcm(derive_for<Key>("sluice1 welcome", welcome.nonce)), welcome_packet))
    return std::nullopt;
  return agree(welcome);
}

Agreement Handshake::agree(const wire::Welcome& welcome) const {
  const auto initiator = derive_for<DirectionSecret>("sluice1 initiator", welcome.nonce);
  const auto responder = derive_for<DirectionSecret>("sluice1 responder", welcome.nonce);
  if (is_initiator()) return {initiator, responder, welcome.offer};
  return {responder, initiator, hello_.offer};
}

void Handshake::write(wire::Header header, Bytes fixed, const Identity& self, const Key& key) {
  const Bytes locators = std::as_bytes(self.locators());
  const wire::HostName name = wire::padded_host_name(self.host_name());
  const Bytes name_bytes = self.host_name().empty() ? Bytes{} : bytes_of(name);
  header.length = static_cast<uint16_t>(wire::kOverhead + fixed.size() + locators.size() + name_bytes.size());
  packet_.resize(header.length);
  store(packet_.data(), header);
  copy_bytes(&packet_[wire::kHeaderSize], fixed);
  copy_bytes(&packet_[wire::kHeaderSize + fixed.size()], locators);
  copy_bytes(&packet_[wire::kHeaderSize + fixed.size() + locators.size()], name_bytes);
  seal_packet(Gcm(key), packet_);
}

}  // namespace sluice::security
