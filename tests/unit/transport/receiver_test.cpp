#include "stack/transport/receiver.hpp"

#include <gtest/gtest.h>

#include "tests/unit/transport/packets.hpp"

namespace sluice::transport {
namespace {

using wire::Header;
using enum wire::PacketType;

class Receiving : public testing::Test {
 protected:
  // Returns the counter of the drop, if there is one.
  std::string offer(const Header& header, size_t payload = 0, const security::DirectionSecret& secret = {}) {
    Packet packet = packet_of(header, payload);
    security::SendKeys(secret, kEpochs).seal(header.number, packet);
    Counters counters;
    const wire::PacketView view(packet);
    const bool opened =
        Receiver::open(view, packet, keys, counters) && receiver.accepts(view, expected, counters);
    if (opened) delivery = receiver.on_packet(view, {}, counters);
    std::string counted;
    counters.for_each([&](const char* name, uint64_t value) { counted += value ? name : ""; });
    EXPECT_EQ(opened, !counted.starts_with("drop")) << counted;
    return counted;
  }
  std::string data(wire::PacketType type, uint32_t offset, size_t size) {
    return offer({.type = type, .number = next++, .offset = offset}, size);
  }

  static constexpr security::Epochs kEpochs{.shift = 6};
  security::ReceiveKeys keys{{}, kEpochs};
  Receiver receiver{0, 0};
  Receiver::Expected expected{.granted_end = 500};
  std::optional<Delivery> delivery;
  uint64_t next = 0;
};

TEST_F(Receiving, EachFailedCheckHasItsCounter) {
  EXPECT_EQ(offer({.number = 5}, 0, {std::byte{1}}), "drop_auth");
  EXPECT_EQ(offer({.flags = Header::kEncrypted, .number = 5}), "drop_malformed");
  EXPECT_EQ(offer({.type = kBulk, .number = 5}), "drop_malformed");
  EXPECT_EQ(offer({.number = 5, .floor_distance = 6}), "drop_malformed");
  EXPECT_EQ(offer({.number = 5, .floor_distance = 5}), "");
  EXPECT_EQ(offer({.number = 5}), "drop_replay");
  EXPECT_EQ(offer({.number = 64, .floor_distance = Header::kSaturated, .offset = 999}), "");
  EXPECT_EQ(offer({.number = 128}), "");
  EXPECT_EQ(offer({.number = 6}), "drop_replay") << "its key is gone";
  expected.encrypted = true;
  EXPECT_EQ(offer({.number = 129}), "drop_malformed");
}

TEST_F(Receiving, BytesMustLieWithinTheGrantsOr16MiBOfTheFirstMissing) {
  EXPECT_EQ(data(kBulk, 490, 11), "drop_malformed");
  EXPECT_EQ(data(kBulk, 600, 1), "drop_malformed");
  EXPECT_EQ(data(kBulk, 490, 10), "");
  EXPECT_EQ(data(kOrdered, 0, 100), "");
  EXPECT_EQ(data(kOrdered, 16 * kMiB + 90, 11), "drop_malformed");
  EXPECT_EQ(data(kOrdered, 16 * kMiB + 90, 10), "");
}

TEST_F(Receiving, BytesThatHaveArrivedAreNotDeliveredAgain) {
  data(kBulk, 0, 100);
  EXPECT_EQ(data(kBulk, 60, 100), "");
  EXPECT_EQ(delivery.value().offset, 100);
  EXPECT_EQ(delivery.value().bytes.size(), 60);
  EXPECT_EQ(data(kBulk, 100, 60), "needless_retransmits");
  EXPECT_FALSE(delivery);
  Header ack;
  receiver.acks().write(ack, nullptr, {});
  EXPECT_EQ(ack.flags, Header::kSawDuplicate);
  EXPECT_EQ(offer({.type = kPing, .number = next}, 16), "");
  EXPECT_FALSE(delivery);
}

}  // namespace
}  // namespace sluice::transport
