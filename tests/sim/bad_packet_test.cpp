#include "base/error.hpp"
#include "tests/sim/pair.hpp"

namespace sluice::sim {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

// a's next message is caught on its way, and b waits for it.
class BadPackets : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    pair.network.tap = [&](Host& from, const Packet& packet) {
      if (&from == &a) seen.push_back(packet);
      return true;
    };
    pair.connect();
    pair.network.tap = [&](Host&, const Packet& packet) {
      caught = packet;
      return false;
    };
    b.receive(a, buffer);
    a.send(b, payload);
    a.stop();
    pair.network.tap = nullptr;
  }

  // Returns the one drop counter that moved. Nothing else may have happened.
  std::string drop_of(const Packet& packet) {
    const Counters before = b.counters;
    pair.network.inject(b, packet);
    pair.network.run_for(20us);
    std::map<std::string, uint64_t> moved;
    b.counters.for_each([&](const char* name, uint64_t value) { moved[name] = value; });
    before.for_each([&](const char* name, uint64_t value) {
      if (moved[name] == value || std::string_view(name).starts_with("rx_")) moved.erase(name);
    });
    EXPECT_THAT(b.received, IsEmpty());
    EXPECT_THAT(b.reports, IsEmpty());
    EXPECT_THAT(buffer, testing::Each(std::byte{0}));
    return moved.size() == 1 ? moved.begin()->first : testing::PrintToString(moved);
  }

  void TearDown() override {
    pair.network.inject(b, caught);
    pair.network.run_for(20us);
    EXPECT_EQ(buffer, payload) << "the true packet must still be taken";
  }

  Pair pair{{.encrypt = GetParam()}};
  Host& a = pair.a;
  Host& b = pair.b;
  std::vector<Packet> seen;
  Packet caught;
  std::vector<std::byte> payload = pattern(40);
  std::vector<std::byte> buffer = std::vector<std::byte>(40);
};
INSTANTIATE_TEST_SUITE_P(Encrypted, BadPackets, testing::Bool());

TEST_P(BadPackets, AnyFlippedBitIsDamage) {
  for (size_t bit = 0; bit < caught.size() * 8; bit++) {
    Packet packet = caught;
    packet[bit / 8] ^= std::byte{1} << bit % 8;
    ASSERT_EQ(drop_of(packet), "drop_crc") << bit;
  }
}

TEST_P(BadPackets, AnyChangeWithARightCrcIsAForgery) {
  for (size_t at = offsetof(wire::Header, ack); at < caught.size() - wire::kCrcSize; at++) {
    Packet packet = caught;
    packet[at] ^= std::byte{0x10};
    wire::write_crc(packet);
    ASSERT_EQ(drop_of(packet), "drop_auth") << at;
  }
}

TEST_P(BadPackets, AnyEarlierPacketIsAReplay) {
  ASSERT_GE(seen.size(), 2);
  for (const Packet& packet : seen) EXPECT_EQ(drop_of(packet), "drop_replay") << int(header_of(packet).type);
}

TEST_P(BadPackets, AnyCutIsMalformed) {
  for (size_t size = 4; size < caught.size(); size++) {
    ASSERT_EQ(drop_of({caught.data(), caught.data() + size}), "drop_malformed") << size;
  }
}

TEST_P(BadPackets, StrangersAreForeignAndGetNoAnswer) {
  EXPECT_EQ(drop_of({}), "drop_foreign");
  EXPECT_EQ(drop_of(pattern(200)), "drop_foreign");
  Pair others({}, 2);
  std::vector<Packet> theirs;
  others.network.tap = [&](Host&, const Packet& packet) { return theirs.push_back(packet), true; };
  others.connect();
  for (const Packet& packet : theirs) EXPECT_EQ(drop_of(packet), "drop_foreign");
  EXPECT_EQ(b.core.peer_stats().size(), 1);
}

TEST_P(BadPackets, ThePayloadIsHiddenOnlyByEncryption) {
  EXPECT_EQ(std::search(caught.begin(), caught.end(), payload.begin(), payload.end()) == caught.end(),
            GetParam());
}

TEST(Admission, APacketCannotBeTurnedBackOnItsSender) {
  Pair pair;
  std::map<const Host*, Packet> last;
  pair.network.tap = [&](Host& from, const Packet& packet) { return last[&from] = packet, true; };
  pair.connect();
  Packet turned = last[&pair.a];
  store(turned.data() + offsetof(wire::Header, connection), uint32_t{header_of(last[&pair.b]).connection});
  wire::write_crc(turned);
  pair.network.inject(pair.a, turned);
  pair.network.run_for(1ms);
  EXPECT_EQ(pair.a.counters.drop_auth, 1);
}

TEST(Admission, KnowingTheIdWithoutTheSecretGetsNothing) {
  Pair pair;
  wire::Address guessed = wire::decode_address(pair.b.core.address());
  guessed.secret[0] ^= std::byte{1};
  pair.a.post(Send{.peer = pair.a.core.add_peer(wire::encode(guessed))});
  pair.network.run_for(10ms);
  EXPECT_GT(pair.b.counters.drop_auth, 0);
  EXPECT_EQ(pair.b.counters.tx_frames, 0);
  EXPECT_THAT(pair.b.core.peer_stats(), IsEmpty());
}

TEST(Admission, KnowingTheAddressWithoutTheKeyFileGetsNothing) {
  Network network;
  Host& outsider = network.add_host();
  Host& member = network.add_host({.key_file = "a secret of the job's owner"});
  wire::Address overheard = wire::decode_address(member.core.address());
  overheard.has_key_file = false;
  outsider.post(Send{.peer = outsider.core.add_peer(wire::encode(overheard))});
  network.run_for(10ms);
  EXPECT_GT(member.counters.drop_auth, 0);
  EXPECT_EQ(member.counters.tx_frames, 0);
}

TEST(Admission, NoSecretGoesOnTheWire) {
  Pair pair({.key_file = "the same at both ends"});
  pair.network.tap = [&](Host&, const Packet& packet) {
    for (const Host* host : {&pair.a, &pair.b}) {
      const wire::Secret secret = wire::decode_address(host->core.address()).secret;
      EXPECT_EQ(std::search(packet.begin(), packet.end(), secret.begin(), secret.end()), packet.end());
    }
    return true;
  };
  pair.connect();
}

TEST(Admission, SaysWhatDiffers) {
  Network network;
  Host& host = network.add_host({.key_file = "one"});
  const auto refuses = [&](const wire::AddressBytes& address, const char* words) {
    EXPECT_THAT([&] { host.core.add_peer(address); }, ThrowsMessage<Error>(HasSubstr(words)));
  };
  refuses(network.add_host({.key_file = "two"}).core.address(), "key file of peer 10.0.0.2:7000 differs");
  refuses(network.add_host().core.address(), "has no key file");
  refuses(network.add_host({.encrypt = true, .key_file = "one"}).core.address(), "encryption is on");
  wire::AddressBytes newer = network.add_host({.key_file = "one"}).core.address();
  newer[3] = std::byte{9};
  refuses(newer, "protocol version 9");
  refuses({}, "not a Sluice address");
}

TEST(Admission, CrossedHellosMakeOneConnection) {
  for (uint64_t seed = 1; seed <= 8; seed++) {
    Pair pair({}, seed);
    pair.a.send(pair.b, {});
    pair.b.send(pair.a, {});
    pair.network.run_for(100us);
    for (const Host* host : {&pair.a, &pair.b}) {
      EXPECT_EQ(host->counters.rx_messages, 1);
      EXPECT_EQ(host->counters.drop_replay + host->counters.drop_auth, 0);
    }
  }
}

}  // namespace
}  // namespace sluice::sim
