#include "stack/security/link_keys.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "stack/security/hkdf.hpp"
#include "stack/security/link_secrets.hpp"

namespace sluice::security {
namespace {

using Packet = std::vector<std::byte>;

constexpr DirectionSecret kSecret{std::byte{7}};
constexpr Epochs kSixteenPackets{.shift = 4};

Packet packet_of(wire::Header header, size_t body = 0) {
  Packet packet(wire::kOverhead + body, std::byte{0x55});
  header.length = packet.size();
  store(packet.data(), header);
  return packet;
}

bool opens(ReceiveKeys& receiver, uint64_t number, const DirectionSecret& sealed_under = kSecret) {
  Packet packet = packet_of({.number = number});
  SendKeys(sealed_under, kSixteenPackets).seal(number, packet);
  return receiver.open(number, packet);
}

TEST(Sealing, UsesTheKeyAndNonceOfTheProtocolAndLeavesTheSelectiveAckReadable) {
  for (const uint8_t flags : {uint8_t{0}, wire::Header::kEncrypted}) {
    const uint64_t epoch = 3;
    const uint64_t number = (epoch << 24) + 5;
    const Packet plain = packet_of({.flags = flags, .number = number, .sack_size = 16}, 16 + 40);
    Packet sealed = plain;
    SendKeys(kSecret, {}).seal(number, sealed);
    EXPECT_EQ(wire::check_packet(sealed), wire::Verdict::kOk);

    const size_t tag_at = 36 + 16 + 40;
    const size_t readable = flags ? 36 + 16 : tag_at;
    GcmNonce nonce{};
    store(nonce.data(), number);
    const OpensslGcm key(derive<Key>(kSecret, {}, "sluice1 epoch", bytes_of(epoch)));
    ASSERT_TRUE(key.open(nonce, Bytes(sealed).first(readable),
                         MutableBytes(sealed).subspan(readable, tag_at - readable),
                         load<Tag>(&sealed[tag_at])));
    EXPECT_TRUE(std::equal(plain.begin(), plain.begin() + tag_at, sealed.begin()));
  }
}

TEST(LinkKeys, TakeOnlyNeighbouringEpochsAndMoveOnlyOnATrueTag) {
  ReceiveKeys receiver(kSecret, kSixteenPackets);
  EXPECT_FALSE(opens(receiver, 32));
  EXPECT_FALSE(opens(receiver, 16, {}));
  EXPECT_FALSE(opens(receiver, 32)) << "the forgery must not have moved the epoch";
  EXPECT_TRUE(opens(receiver, 0));
  EXPECT_TRUE(opens(receiver, 16));
  EXPECT_TRUE(opens(receiver, 17));
  EXPECT_TRUE(opens(receiver, 15));
  EXPECT_TRUE(opens(receiver, 32));
  EXPECT_FALSE(opens(receiver, 15));
  EXPECT_NE(epoch_key(kSecret, 0), epoch_key(kSecret, 1));
}

TEST(LinkKeys, ExpireOnlyBeforeThePreviousEpoch) {
  ReceiveKeys receiver(kSecret, kSixteenPackets);
  for (uint64_t epoch = 0; epoch < 5; epoch++) {
    ASSERT_TRUE(opens(receiver, epoch * 16));
    for (uint64_t other = 0; other < 7; other++) EXPECT_EQ(receiver.expired(other * 16), other + 1 < epoch);
  }
}

TEST(LinkKeys, RefuseTheNextKeyOnAPacketOfAFarEpoch) {
  ReceiveKeys receiver(kSecret, kSixteenPackets);
  Packet packet = packet_of({.number = 80});
  seal_packet(Gcm(epoch_key(kSecret, 1)), packet);
  EXPECT_FALSE(receiver.open(80, packet));
}

TEST(LinkKeys, OneSenderGoesThroughEpochsInAnyOrder) {
  SendKeys sender(kSecret, kSixteenPackets);
  for (const uint64_t number : {15, 16, 17, 3, 48}) {
    Packet packet = packet_of({.number = number});
    sender.seal(number, packet);
    EXPECT_TRUE(open_packet(Gcm(epoch_key(kSecret, number / 16)), packet)) << number;
  }
}

class KeyLog : public testing::Test {
 protected:
  const LinkSecrets link{{0x0a000001, 7000},
                         {0x0a000002, 7001},
                         0x1a,
                         0xffffff2b,
                         true,
                         {std::byte{0xab}},
                         {std::byte{0}, std::byte{0x0c}}};
  const std::vector<std::string> words = {"SLUICE_LINK_1",
                                          "10.0.0.1:7000",
                                          "10.0.0.2:7001",
                                          "0000001a",
                                          "ffffff2b",
                                          "encrypted",
                                          "ab" + std::string(62, '0'),
                                          "000c" + std::string(60, '0')};

  std::string line_with(size_t index, const std::string& word) const {
    std::string line;
    for (size_t i = 0; i < words.size(); i++) line += (i == index ? word : words[i]) + ' ';
    line.back() = '\n';
    return line;
  }
};

TEST_F(KeyLog, HasTheDocumentedFormatAndIsReadBack) {
  EXPECT_EQ(key_log_line(link), line_with(5, "encrypted"));
  EXPECT_EQ(parse_key_log_line(line_with(5, "encrypted")), link);
  LinkSecrets clear = link;
  clear.encrypt = false;
  EXPECT_EQ(key_log_line(clear), line_with(5, "clear"));
  EXPECT_EQ(parse_key_log_line(line_with(5, "clear")), clear);
}

TEST_F(KeyLog, RefusesALineWithAnyWordWrong) {
  for (size_t i = 0; i < words.size(); i++) {
    for (const std::string& word : {std::string(), words[i] + "x", "x" + words[i].substr(1), words[i] + " 0",
                                    words[i] + "0000000000"}) {
      EXPECT_FALSE(parse_key_log_line(line_with(i, word))) << line_with(i, word);
    }
  }
  EXPECT_FALSE(parse_key_log_line(line_with(1, "10.0.0.1")));
}

}  // namespace
}  // namespace sluice::security
