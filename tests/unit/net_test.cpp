#include <gtest/gtest.h>

#include <random>

#include "stack/net/ethernet_port.hpp"
#include "stack/net/neighbours.hpp"
#include "tests/unit/fake_queue.hpp"

namespace sluice::net {
namespace {

constexpr HostAddress kSelf{{2, 0, 0, 0, 0, 1}, 0x0a000001};
constexpr HostAddress kOther{{2, 0, 0, 0, 0, 2}, 0x0a000002};
constexpr HostAddress kGateway{{2, 0, 0, 0, 0, 9}, 0x0a0000fe};
constexpr SocketAddress kLocal{kSelf.ip, 7000};
constexpr SocketAddress kPeer{kOther.ip, 7001};

Buffer from_hex(std::string digits) {
  std::erase(digits, ' ');
  Buffer bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    bytes.push_back(static_cast<std::byte>(std::stoi(digits.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

// Three bytes from kPeer to kLocal, padded as on a real wire.
Buffer datagram() {
  Buffer frame = from_hex(
      "020000000001 020000000002 0800  4500 001f 0000 4000 4011 26cc 0a000002 0a000001"
      "1b59 1b58 000b dead  616263");
  frame.resize(kMinFrame);
  return frame;
}

class EthernetPortTest : public testing::Test {
 protected:
  EthernetPortTest() {
    auto fake = std::make_unique<FakeQueue>(device.max_packet);
    wire = fake.get();
    port = over_ethernet(std::move(fake), device, counters);
  }

  void send(SocketAddress to, const std::string& hex, uint32_t hints = 0) {
    const Buffer payload = from_hex(hex);
    PacketBuffer& packet = port->transmit(0).front();
    packet = {packet.data, static_cast<uint32_t>(payload.size()), hints, to};
    copy_bytes(packet.data, payload);
    port->transmit(1);
  }

  std::span<PacketBuffer> deliver(Bytes frame) {
    wire->arriving.push_back(copy_of(frame));
    return port->receive().packets;
  }

  std::vector<Buffer> take_sent() { return std::exchange(wire->sent, {}); }

  const DeviceInfo device{.layer = Layer::kEthernet,
                          .local = kLocal,
                          .max_packet = 1514,
                          .prefix_length = 24,
                          .mac = kSelf.mac,
                          .gateway = kGateway.ip};
  Counters counters;
  FakeQueue* wire;
  std::unique_ptr<Queue> port;
};

TEST(Checksum, MatchesTheExampleOfRfc1071) {
  EXPECT_EQ(Checksum().add(from_hex("0001 f203 f4f5 f6f7")).value(), 0xffff - 0xddf2);
  EXPECT_EQ(Checksum().add(from_hex("0001 f2")).value(), 0xffff - 0xf201);
}

TEST(Frames, SyntheticHeadersDescribeTheDatagram) {
  Buffer headers(kIpv4DatagramHeaders);
  write_synthetic_headers(headers, kPeer, kLocal, from_hex("616263"));
  EXPECT_EQ(headers, from_hex("02000a000001 02000a000002 0800 4500 001f 0000 4000 4011 26cc 0a000002 0a000001"
                              "1b59 1b58 000b 0000"));
}

TEST_F(EthernetPortTest, HoldsTheLatestPacketUntilArpAnswers) {
  EXPECT_EQ(datagram_info(device).max_packet, 1472U);
  send(kPeer, "01");
  send(kPeer, "616263");
  Buffer request = from_hex(
      "ffffffffffff 020000000001 0806 0001 0800 0604 0001 020000000001 0a000001 000000000000 0a000002");
  request.resize(kMinFrame);
  EXPECT_EQ(take_sent(), std::vector({request, request}));
  EXPECT_EQ(counters.drop_unresolved, 1U);

  const Buffer expected = from_hex(
      "020000000002 020000000001 0800 4500 001f 0000 4000 4011 26cc 0a000001 0a000002 1b58 1b59 000b 0000 "
      "616263");
  deliver(neighbour_reply(kOther, kSelf));
  deliver(neighbour_reply(kOther, kSelf));
  send(kPeer, "616263");
  EXPECT_EQ(take_sent(), std::vector({expected, expected}));
}

TEST_F(EthernetPortTest, ReachesOtherSubnetsThroughTheGateway) {
  send({0x0b000001, 1}, "01");
  send({0x0b000002, 1}, "02");
  EXPECT_EQ(take_sent().at(0), copy_of(neighbour_request(kSelf, kGateway.ip)));
  deliver(neighbour_reply(kGateway, kSelf));
  ASSERT_EQ(wire->sent.size(), 2U);
  const auto ethernet = EthernetView::parse(wire->sent[1]);
  EXPECT_TRUE(ethernet->is_for(kGateway.mac));
  EXPECT_EQ(Ipv4View::parse(ethernet->payload())->destination(), 0x0b000002U);
}

TEST_F(EthernetPortTest, AStaleEntryHealsWhenPacketsGoUnanswered) {
  send(kPeer, "01");
  deliver(neighbour_reply({kGateway.mac, kOther.ip}, kSelf));
  take_sent();
  send(kPeer, "02", PacketBuffer::kUnanswered);
  ASSERT_EQ(wire->sent.size(), 2U);
  EXPECT_EQ(wire->sent[0], copy_of(neighbour_request(kSelf, kOther.ip)));
  deliver(neighbour_reply(kOther, kSelf));
  send(kPeer, "03");
  EXPECT_TRUE(EthernetView::parse(wire->sent.back())->is_for(kOther.mac));
}

TEST_F(EthernetPortTest, KeepsNothingAboutStrangersAndLittleForTheUnreachable) {
  deliver(neighbour_request(kOther, kSelf.ip));
  take_sent();
  send(kPeer, "01");
  EXPECT_EQ(take_sent().at(0), copy_of(neighbour_request(kSelf, kOther.ip)));
  for (uint32_t i = 1; i <= 1000; ++i) send({kOther.ip, i}, "01");
  EXPECT_EQ(counters.drop_unresolved, 1001 - Neighbours::kMaxWaiting);
}

TEST_F(EthernetPortTest, AnswersArpWithoutTouchingTheLoan) {
  send(kPeer, "01");
  deliver(neighbour_reply(kOther, kSelf));
  take_sent();
  PacketBuffer& packet = port->transmit(0).front();
  packet = {packet.data, 1, 0, kPeer};
  packet.data[0] = std::byte{0x77};
  deliver(neighbour_request(kGateway, kSelf.ip));
  deliver(neighbour_request(kGateway, kSelf.ip.ipv4() + 7));
  port->transmit(1);
  ASSERT_EQ(wire->sent.size(), 2U);
  EXPECT_EQ(wire->sent[0], copy_of(neighbour_reply(kSelf, kGateway)));
  EXPECT_EQ(wire->sent[1].at(kIpv4DatagramHeaders), std::byte{0x77});
  EXPECT_EQ(counters.drop_foreign, 1U);
}

TEST_F(EthernetPortTest, AnswersPing) {
  deliver(
      from_hex("020000000001 020000000002 0800 4500 001f 0000 4000 4001 26dc 0a000002 0a000001"
               "0800 339a 0001 0002 616263"));
  Buffer reply = from_hex(
      "020000000002 020000000001 0800 4500 001f 0000 4000 4001 26dc 0a000001 0a000002 0000 3b9a 0001 0002 "
      "616263");
  reply.resize(kMinFrame);
  EXPECT_EQ(take_sent(), std::vector({reply}));
}

TEST_F(EthernetPortTest, StripsPaddingAndPriorityTagsAndIgnoresTheUdpChecksum) {
  Buffer tagged = datagram();
  const Buffer tag = from_hex("8100 6000");
  tagged.insert(tagged.begin() + 12, tag.begin(), tag.end());
  for (const Buffer& frame : {datagram(), tagged}) {
    const auto packets = deliver(frame);
    ASSERT_EQ(packets.size(), 1U);
    EXPECT_EQ(copy_of(packets[0].bytes()), from_hex("616263"));
    EXPECT_EQ(packets[0].peer, kPeer);
  }
  tagged[15] = std::byte{5};
  EXPECT_TRUE(deliver(tagged).empty());
  EXPECT_EQ(counters.drop_foreign, 1U);
}

TEST_F(EthernetPortTest, CountsEachDropUnderItsCause) {
  const std::vector<std::tuple<size_t, std::string, uint64_t*>> changes = {
      {5, "07", &counters.drop_foreign},                       // MAC address
      {12, "86dd", &counters.drop_foreign},                    // IPv6
      {14, "44", &counters.drop_malformed},                    // header length
      {22, "3f", &counters.drop_crc},                          // time to live
      {20, "2000 4011 46cc", &counters.drop_foreign},          // fragment
      {24, "26cb 0a000002 0a000002", &counters.drop_foreign},  // IP address
      {37, "00", &counters.drop_foreign},                      // port
      {39, "0c", &counters.drop_malformed},                    // UDP length, into the padding
      {39, "07", &counters.drop_malformed},
  };
  for (const auto& [offset, hex, counter] : changes) {
    Buffer frame = datagram();
    copy_bytes(&frame[offset], from_hex(hex));
    const uint64_t before = *counter;
    EXPECT_TRUE(deliver(frame).empty()) << offset;
    EXPECT_EQ(*counter, before + 1) << offset;
  }
}

TEST_F(EthernetPortTest, EveryCutFrameIsMalformed) {
  constexpr size_t kWhole = kIpv4DatagramHeaders + 3;
  for (size_t size = 0; size < kWhole; ++size) EXPECT_TRUE(deliver(Bytes(datagram()).first(size)).empty());
  EXPECT_EQ(counters.drop_malformed, kWhole);
}

TEST_F(EthernetPortTest, EveryDamagedFrameIsDeliveredOrCounted) {
  constexpr uint64_t kRounds = 20000;
  std::mt19937 random(1);
  uint64_t delivered = 0;
  for (uint64_t round = 0; round < kRounds; ++round) {
    Buffer frame = datagram();
    for (int i = 0; i < 2; ++i) frame[random() % frame.size()] = static_cast<std::byte>(random());
    for (const PacketBuffer& packet : deliver(frame)) {
      ++delivered;
      EXPECT_LE(packet.size, frame.size() - kIpv4DatagramHeaders);
    }
  }
  EXPECT_EQ(delivered + counters.drop_crc + counters.drop_foreign + counters.drop_malformed, kRounds);
}

}  // namespace
}  // namespace sluice::net
