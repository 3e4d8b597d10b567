#include "stack/nic/switch.hpp"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "stack/nic/policy.hpp"
#include "tests/unit/driver/support.hpp"

namespace sluice::nic {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr net::HostAddress kHere{{2, 0, 0, 0, 0, 1}, 0x0a000001};
constexpr net::HostAddress kThere{{2, 0, 0, 0, 0, 2}, 0x0a000002};
constexpr SocketAddress kRemote{kThere.ip, 9000};
constexpr uint32_t kMaxPacket = 1472;

// A client's end of the rings.
struct ClientRings {
  ClientRings(Switch& to, uint16_t own_port)
      : port(own_port),
        memory(to.layout().size()),
        out(to.layout().outbound(memory.data())),
        in(to.layout().inbound(memory.data())) {
    to.attach(port, memory.data(), {}, /*user=*/port);
  }

  void send(SocketAddress to, const Buffer& bytes, uint32_t hints = 0) {
    ASSERT_EQ(out.room(1), 1U);
    copy_bytes(out.payload(), bytes);
    out.push(bytes.size(), to, hints);
  }

  std::vector<Buffer> read() {
    std::vector<Buffer> all;
    while (const auto packet = in.take()) {
      last = *packet;
      all.push_back(copy_of(last.bytes()));
    }
    in.release();
    return all;
  }

  SocketAddress address() const { return {kHere.ip, port}; }

  uint16_t port;
  Buffer memory;
  RingWriter out;
  RingReader in;
  PacketBuffer last;
};

struct Datagram {
  SocketAddress from;
  SocketAddress to;
  Buffer payload;
};

class SwitchTest : public testing::Test {
 protected:
  SwitchTest() {
    alice.send(kRemote, {});
    settle();
    wire->arriving.push_back(copy_of(net::neighbour_reply(kThere, kHere)));
    settle();
    wire->sent.clear();
  }

  void settle() {
    while (hub.poll()) {
    }
  }

  void arrive(uint16_t port, const Buffer& payload) {
    Buffer frame(net::kIpv4DatagramHeaders);
    net::HeaderTemplate(kThere, kHere.mac)
        .write(frame.data(), kRemote.port, {kHere.ip, port}, payload.size());
    frame.insert(frame.end(), payload.begin(), payload.end());
    wire->arriving.push_back(frame);
  }

  // Empties the wire, and leaves out ARP.
  std::vector<Datagram> sent() {
    std::vector<Datagram> all;
    for (const Buffer& frame : std::exchange(wire->sent, {})) {
      const auto ethernet = net::EthernetView::parse(frame).value();
      if (ethernet.ether_type() == net::kEtherTypeArp) continue;
      const auto ip = net::Ipv4View::parse(ethernet.payload()).value();
      const auto udp = net::UdpView::parse(ip.payload()).value();
      EXPECT_TRUE(ip.checksum_ok() && !udp.truncated());
      all.push_back({{ip.source(), udp.source_port()},
                     {ip.destination(), udp.destination_port()},
                     copy_of(udp.payload())});
    }
    return all;
  }

  Counters counters;
  const DeviceInfo device{
      .layer = Layer::kEthernet, .local = {kHere.ip, 1}, .max_packet = 1514, .mac = kHere.mac};
  FakeQueue* wire = new FakeQueue(device.max_packet);
  Switch hub{std::unique_ptr<Queue>(wire), device, counters};
  ClientRings alice{hub, 7001};
  ClientRings bob{hub, 7002};
};

TEST_F(SwitchTest, EachClientHasItsOwnPortBothWays) {
  bob.send(kRemote, pattern(kMaxPacket, 1));
  arrive(bob.port, pattern(100, 2));
  arrive(7003, pattern(100, 3));
  settle();
  const auto out = sent();
  ASSERT_EQ(out.size(), 1U);
  EXPECT_EQ(out[0].from, bob.address());
  EXPECT_EQ(out[0].to, kRemote);
  EXPECT_EQ(out[0].payload, pattern(kMaxPacket, 1));
  EXPECT_THAT(bob.read(), ElementsAre(pattern(100, 2)));
  EXPECT_EQ(bob.last.peer, kRemote);
  EXPECT_THAT(alice.read(), IsEmpty());
  EXPECT_EQ(counters.drop_closed, 1U);
}

TEST_F(SwitchTest, PacketsThatWaitedForArpKeepTheirPorts) {
  constexpr net::HostAddress kNew{{2, 0, 0, 0, 0, 3}, 0x0a000003};
  alice.send({kNew.ip, 9000}, pattern(8, 1));
  bob.send({kNew.ip, 9000}, pattern(8, 2));
  settle();
  wire->arriving.push_back(copy_of(net::neighbour_reply(kNew, kHere)));
  settle();
  std::map<uint32_t, Buffer> by_port;
  for (const Datagram& each : sent()) by_port[each.from.port] = each.payload;
  EXPECT_EQ(by_port, (std::map<uint32_t, Buffer>{{alice.port, pattern(8, 1)}, {bob.port, pattern(8, 2)}}));
}

TEST_F(SwitchTest, ClientsReachEachOtherAndHearOfAClosedPort) {
  alice.send(bob.address(), pattern(50, 1), kRefusedHint);
  const ClientRings gone(hub, 7003);
  hub.detach(gone.port);
  alice.send(gone.address(), pattern(50, 2));
  alice.send({kHere.ip, 7004}, pattern(50, 3));  // its rank may be on its way from an earlier daemon
  settle();
  EXPECT_THAT(bob.read(), ElementsAre(pattern(50, 1)));
  EXPECT_EQ(bob.last.peer, alice.address());
  EXPECT_EQ(bob.last.hints, 0U);
  EXPECT_THAT(alice.read(), ElementsAre(Buffer{}));
  EXPECT_EQ(alice.last.hints, kRefusedHint);
  EXPECT_EQ(alice.last.peer.port, 7003U);
  EXPECT_THAT(wire->sent, IsEmpty());
}

TEST_F(SwitchTest, UnsoundPacketsAreCountedAndGoNowhere) {
  ASSERT_EQ(alice.out.room(2), 2U);
  alice.out.push(kMaxPacket + 1, kRemote, 0);
  alice.out.push(UINT32_MAX, bob.address(), 0);
  for (const SocketAddress to :
       {SocketAddress{kThere.ip, 0}, {0, 9}, {0x7f000001, 9}, {0xe0000001, 9}, {0xffffffff, 9}}) {
    alice.send(to, pattern(8, 0));
  }
  settle();
  EXPECT_EQ(counters.drop_malformed, 7U);
  EXPECT_EQ(Layout::drops(alice.memory.data()).tx, 7U);
  EXPECT_THAT(wire->sent, IsEmpty());
  EXPECT_THAT(bob.read(), IsEmpty());
}

TEST_F(SwitchTest, AFullRingLosesOnlyItsOwnPackets) {
  const size_t capacity = alice.in.capacity();
  for (size_t i = 0; i < capacity + 10; ++i) arrive(alice.port, pattern(8, i));
  arrive(bob.port, pattern(8, 0));
  settle();
  EXPECT_EQ(bob.read().size(), 1U);
  EXPECT_EQ(counters.drop_rx_overflow, 10U);
  EXPECT_EQ(Layout::drops(alice.memory.data()).rx_overflow, 10U);
  EXPECT_EQ(Layout::drops(bob.memory.data()).rx_overflow, 0U);
  const auto kept = alice.read();
  ASSERT_EQ(kept.size(), capacity);
  EXPECT_EQ(kept.front(), pattern(8, 0));
  arrive(alice.port, pattern(9, 0));
  settle();
  EXPECT_THAT(alice.read(), ElementsAre(pattern(9, 0)));
}

TEST_F(SwitchTest, BusyClientsTakeEqualTurns) {
  for (int i = 0; i < 200; ++i) {
    alice.send(kRemote, {});
    bob.send(kRemote, {});
  }
  settle();
  const auto out = sent();
  ASSERT_EQ(out.size(), 400U);
  int lead = 0;
  for (const Datagram& each : out) {
    lead += each.from == alice.address() ? 1 : -1;
    ASSERT_LE(std::abs(lead), Switch::kPacketsPerTurn);
  }
}

TEST_F(SwitchTest, AUserHasFewUnansweredNeighboursAtATime) {
  for (uint32_t i = 0; i < 100; ++i) bob.send({0x0a010000 + i, 9}, {});
  settle();
  hub.set_time(ArpRateLimiter::kLongestPause);
  settle();
  EXPECT_EQ(std::exchange(wire->sent, {}).size(), ArpRateLimiter::kMaxUnanswered);
  EXPECT_EQ(Layout::drops(bob.memory.data()).unresolved, 100 - ArpRateLimiter::kMaxUnanswered);
  bob.send(kRemote, {});
  alice.send({0x0a020000, 9}, {});
  settle();
  EXPECT_EQ(std::exchange(wire->sent, {}).size(), 2U) << "his datagram, and her request";
  hub.set_time(ArpRateLimiter::kTimeout);
  bob.send({0x0a030000, 9}, {});
  settle();
  EXPECT_EQ(wire->sent.size(), 1U);
}

TEST_F(SwitchTest, ManyNeighboursThatAnswerLoseNoPacket) {
  for (uint32_t i = 0; i < 200; ++i) bob.send({0x0a010000 + i, 9}, {});
  for (uint32_t i = 0; i < 200; ++i) {
    hub.set_time({});
    settle();
    wire->arriving.push_back(copy_of(net::neighbour_reply({kThere.mac, 0x0a010000 + i}, kHere)));
    settle();
  }
  EXPECT_EQ(sent().size(), 200U);
}

TEST_F(SwitchTest, OneRequestServesAllPacketsForANeighbour) {
  constexpr net::HostAddress kNew{{2, 0, 0, 0, 0, 3}, 0x0a000003};
  for (uint32_t i = 0; i < 100; ++i) bob.send({kNew.ip, 9000 + i}, {});
  settle();
  EXPECT_EQ(std::exchange(wire->sent, {}).size(), 1U);
  hub.set_time(ArpRateLimiter::kRequestLife);
  bob.send({kNew.ip, 9100}, {});
  settle();
  EXPECT_EQ(std::exchange(wire->sent, {}).size(), 1U);
  wire->arriving.push_back(copy_of(net::neighbour_reply(kNew, kHere)));
  settle();
  const auto out = sent();
  EXPECT_EQ(out.size(), 101U);
  for (const Datagram& each : out) EXPECT_EQ(each.from, bob.address());
}

TEST(ArpRateLimiterTest, DoubtsAreChargedByNeighbourAndLeaveSomeForNewOnes) {
  ArpRateLimiter arp_limiter;
  int asked = 0;
  for (uint32_t i = 0; i < 2000; ++i) asked += arp_limiter.on_refresh(i / 2, {}) ? 1 : 0;
  EXPECT_EQ(asked, ArpRateLimiter::kMaxRequests / 2);
  EXPECT_TRUE(arp_limiter.on_refresh(600, ArpRateLimiter::kRequestGap));
  EXPECT_FALSE(arp_limiter.on_refresh(601, ArpRateLimiter::kRequestGap));
  EXPECT_EQ(arp_limiter.on_unknown(602, ArpRateLimiter::kRequestGap), ArpRateLimiter::Verdict::kAsk);
}

TEST_F(SwitchTest, WhatAClientSentBeforeLeavingStillGoes) {
  for (int i = 0; i < 100; ++i) bob.send(kRemote, pattern(8, i));
  hub.detach(bob.port);
  EXPECT_EQ(sent().size(), 100U);
  arrive(bob.port, pattern(8, 0));
  settle();
  EXPECT_THAT(bob.read(), IsEmpty());
}

// Random bytes alone would look like an empty ring, so the sequence numbers are right and little else is.
TEST_F(SwitchTest, GarbageInOneClientsMemoryStaysThere) {
  std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same garbage every time
  const RingShape ring = hub.layout().outbound(bob.memory.data());
  uint32_t next = 0;
  for (size_t round = 0; round < 3000; ++round) {
    for (int i = 0; i < 50; ++i)
      store<uint32_t>(&bob.memory[random() % (i < 5 ? 192 : bob.memory.size() - 4)], random());
    for (int i = 0; i < 5; ++i, ++next) {
      const std::array<IpAddress, 4> ips{kHere.ip, kThere.ip, static_cast<uint32_t>(random()),
                                         std::bit_cast<IpAddress>(std::array{random(), random()})};
      ring.header(next) = {next + 1,
                           static_cast<uint32_t>(random()) >> random() % 32,
                           std::bit_cast<decltype(SlotHeader::ip)>(ips[random() % 4]),
                           static_cast<uint16_t>(7002 + random() % 3),
                           static_cast<uint16_t>(random()),
                           static_cast<uint32_t>(random())};
    }
    hub.set_time(static_cast<int>(round) * ArpRateLimiter::kLongestPause);
    arrive(bob.port, pattern(kMaxPacket, round));
    arrive(alice.port, pattern(100, round));
    alice.send(kRemote, pattern(200, round));
    settle();
    ASSERT_THAT(alice.read(), ElementsAre(pattern(100, round)));
    std::vector<Buffer> hers;
    for (const Datagram& each : sent()) {
      if (each.from != bob.address()) hers.push_back(each.payload);
    }
    ASSERT_THAT(hers, ElementsAre(pattern(200, round)));
  }
  EXPECT_GT(counters.drop_malformed, 1000U);
  EXPECT_GT(counters.drop_rx_overflow, 1000U);
}

TEST(PolicyTest, PortsAreThoseThatBothAllow) {
  Policy policy;
  EXPECT_FALSE(policy.ports_for({}));
  EXPECT_EQ(policy.ports_for({.ports = {1, 2000}}).value().first, 1024);
  EXPECT_THAT(error_of([&] { policy.ports_for({.ports = {53, 53}}); }), HasSubstr("outside"));
  EXPECT_THAT(error_of([&] { policy.ports_for({.ports = {7000, 6000}}); }), HasSubstr("outside"));
  policy.ports = {7000, 7099};
  EXPECT_EQ(policy.ports_for({}).value().first, 7000);
  EXPECT_EQ(policy.ports_for({.ports = {7050, 8000}}).value().last, 7099);
}

TEST(PolicyTest, AUserGetsHalfOfThePortsUnlessToldOtherwise) {
  EXPECT_EQ(Policy{}.user_share(), 1024U);
  EXPECT_EQ((Policy{.ports = PortRange{7000, 7099}}.user_share()), 50U);
  EXPECT_EQ((Policy{.ports = PortRange{7000, 7000}}.user_share()), 1U);
  EXPECT_EQ((Policy{.ports = PortRange{7000, 60000}}.user_share()), 1024U);
  EXPECT_EQ((Policy{.clients_per_user = 100, .ports = PortRange{7000, 7099}}.user_share()), 100U);
}

TEST(PolicyTest, AClassIsGrantedOrRefusedButNeverChanged) {
  const Policy policy{.usual_class = {50, 3}, .allowed_dscps = parse_number_set(" 10, 24 - 26,", 63)};
  EXPECT_EQ(policy.class_for({}).dscp, 50);
  EXPECT_EQ(policy.class_for({.traffic_class = {50, 0}}).priority, 3);
  EXPECT_EQ(policy.class_for({.traffic_class = {26, 5}}).dscp, 26);
  EXPECT_THAT(error_of([&] { policy.class_for({.traffic_class = {27, 0}}); }), HasSubstr("--allow-dscp"));
  EXPECT_THAT(error_of([&] { policy.class_for({.traffic_class = {0, 255}}); }),
              HasSubstr("--allow-priority"));
  for (const char* text : {"", "8", "3-1", "1,x", "-1"}) {
    EXPECT_THAT(error_of([&] { parse_number_set(text, 7); }), HasSubstr("from 0 to 7")) << text;
  }
}

}  // namespace
}  // namespace sluice::nic
