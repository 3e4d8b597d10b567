#include "stack/security/handshake.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"
#include "stack/security/hkdf.hpp"

namespace sluice::security {
namespace {

using Packet = std::vector<std::byte>;

constexpr std::string_view kKeyFile = "a key file of thirty-two bytes..";

class Handshakes : public testing::TestWithParam<bool> {
 protected:
  Identity identity(bool encrypts, std::string_view key_file) {
    return {{Locator{{1, 2}}}, encrypts, key_file, random};
  }
  static Packet packet_of(const Handshake& side) { return {side.packet().begin(), side.packet().end()}; }

  uint8_t drawn = 0;
  const Random random = [this](MutableBytes bytes) {
    for (std::byte& byte : bytes) byte = std::byte{++drawn};
  };
  const bool encrypt = GetParam();
  const Identity a = identity(encrypt, kKeyFile);
  const Identity b = identity(encrypt, kKeyFile);
  const Handshake initiator = Handshake::initiate(a, b.address().id, b.address().secret, {11, 1000}, random);
  Packet hello_packet = packet_of(initiator);
  const wire::Hello hello = load<wire::Hello>(&hello_packet.at(wire::kHeaderSize));
  Agreement at_responder;
  const Handshake responder = Handshake::respond(b, hello, {22, 2000}, random, at_responder);
  Packet welcome_packet = packet_of(responder);
};
INSTANTIATE_TEST_SUITE_P(ClearOrEncrypted, Handshakes, testing::Bool());

TEST_P(Handshakes, GiveEachSideTheOthersSecretAndParameters) {
  EXPECT_TRUE(Handshake::is_authentic(b, hello_packet));
  const Agreement at_initiator = initiator.finish(welcome_packet).value();
  EXPECT_EQ(at_initiator.send, at_responder.receive);
  EXPECT_EQ(at_initiator.receive, at_responder.send);
  EXPECT_EQ(at_initiator.peer_parameters.max_packet, 2000);
  EXPECT_EQ(at_responder.peer_parameters.max_packet, 1000);
  EXPECT_EQ(wire::PacketView(welcome_packet).header().connection, 11);
  EXPECT_TRUE(wire::PacketView(hello_packet).well_formed());
  EXPECT_TRUE(wire::PacketView(welcome_packet).well_formed());
  EXPECT_TRUE(initiator.is_initiator());
  EXPECT_FALSE(responder.is_initiator());
  EXPECT_TRUE(responder.began_with(hello));
  EXPECT_FALSE(responder.began_with({hello.responder, hello.initiator}));
}

// Two ends with the same mistake would agree with each other, but not with another version.
TEST_P(Handshakes, DeriveEveryKeyAsTheProtocolSays) {
  using Digest = std::array<std::byte, 32>;
  const RootSecret root{b.address().secret,
                        derive<Digest>(std::as_bytes(std::span(kKeyFile)), {}, "sluice1 key file")};
  const std::array salt = {hello.nonce, load<wire::Welcome>(&welcome_packet[wire::kHeaderSize]).nonce};
  const std::array<uint64_t, 3> context = {a.address().id, b.address().id, encrypt};
  const auto secret = [&](std::string_view label) {
    return derive<Digest>(bytes_of(root), bytes_of(salt), label, bytes_of(context));
  };
  EXPECT_EQ(b.address().id, derive<uint64_t>(bytes_of(root), {}, "sluice1 id"));
  EXPECT_TRUE(open_packet(Gcm(derive<Key>(bytes_of(root), hello.nonce, "sluice1 hello", bytes_of(encrypt))),
                          hello_packet));
  EXPECT_TRUE(open_packet(Gcm(load<Key>(secret("sluice1 welcome").data())), welcome_packet));
  EXPECT_EQ(at_responder.receive, secret("sluice1 initiator"));
  EXPECT_EQ(at_responder.send, secret("sluice1 responder"));
}

TEST_P(Handshakes, RefuseAChangedPacketOrAnotherEndpointsHello) {
  EXPECT_FALSE(Handshake::is_authentic(a, hello_packet));
  hello_packet[wire::kHeaderSize + sizeof(wire::Hello) - 1] ^= std::byte{1};
  EXPECT_FALSE(Handshake::is_authentic(b, hello_packet));
  welcome_packet[wire::kHeaderSize + sizeof(wire::Welcome) - 1] ^= std::byte{1};
  EXPECT_FALSE(initiator.finish(welcome_packet));
}

TEST_P(Handshakes, AreNotTriedWithAPeerThatDiffersAndTheErrorSaysHow) {
  const auto complaint = [](const Identity& self, const Identity& peer) -> std::string {
    try {
      self.check_compatible(peer.address());
      return "";
    } catch (const Error& error) {
      return std::string(error.what(), std::strchr(error.what(), ';'));
    }
  };
  const Identity without_file = identity(encrypt, "");
  EXPECT_EQ(complaint(a, b), "");
  EXPECT_EQ(complaint(without_file, identity(encrypt, "")), "");
  EXPECT_EQ(complaint(a, identity(!encrypt, kKeyFile)),
            encrypt ? "encryption is off at peer 0.0.0.1:2 and on here"
                    : "encryption is on at peer 0.0.0.1:2 and off here");
  EXPECT_EQ(complaint(a, without_file), "peer 0.0.0.1:2 has no key file and this rank has one");
  EXPECT_EQ(complaint(without_file, a), "peer 0.0.0.1:2 has a key file and this rank has none");
  EXPECT_EQ(complaint(a, identity(encrypt, "another")),
            "the key file of peer 0.0.0.1:2 differs from this rank's");
}

}  // namespace
}  // namespace sluice::security
