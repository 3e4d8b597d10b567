// With no option, a pair settles on the best network that works.
#include "stack/core/connection/candidates.hpp"
#include "tests/sim/paths/rig.hpp"

namespace sluice::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Locator kManagement{.megabits = 1000, .max_packet = 1472, .flags = Locator::kDefaultRoute};
constexpr Locator kFabric{.megabits = 100'000, .max_packet = 1472};

// The network whose place in the list that is.
size_t network_of(IpAddress ip) { return ip.ipv4() >> 16 & 0xff; }

// Counts the packets to each network, and the bytes of data in them.
struct Networks : Pair {
  explicit Networks(std::vector<Locator> links) : Pair(with_networks(std::move(links))) {
    network.filter = [this](const Departure& packet) {
      const size_t index = network_of(packet.to.ip);
      packets[index]++;
      if (carries_data(header_of(packet.bytes).type)) data[index] += packet.bytes.size();
      return index != dead;
    };
  }

  std::map<size_t, size_t> packets, data;
  std::optional<size_t> dead;
};

TEST(Fabric, TheFastestLinkWinsThenTheLargestMtuThenOneWithoutTheDefaultRoute) {
  const auto with = [](uint32_t megabits, uint16_t max_packet, uint8_t flags) {
    return Locator{{}, megabits, max_packet, 0, flags};
  };
  for (const auto& [worse, better] :
       {std::pair(with(1000, 8972, 0), with(25'000, 1472, Locator::kDefaultRoute)),
        {with(25'000, 1472, 0), with(25'000, 8972, Locator::kDefaultRoute)},
        {with(25'000, 1472, Locator::kDefaultRoute), with(25'000, 1472, Locator::kFar)},
        {with(25'000, 1472, Locator::kFar), with(25'000, 1472, 0)},
        {with(100'000, 8972, Locator::kTunnel), with(100, 1472, Locator::kDefaultRoute)}}) {
    Networks pair({worse, better});
    ASSERT_TRUE(pair.transfers(1 << 20));
    pair.network.run_for(10s);
    EXPECT_THAT(pair.packets, ElementsAre(testing::Key(1))) << "the other is not even probed";
  }
}

TEST(Fabric, ANetworkThatLeadsNowhereGetsNoDataAndFewProbes) {
  Networks pair({kManagement, kFabric});
  pair.dead = 1;
  ASSERT_TRUE(pair.transfers(1 << 20, 10ms));
  Stream stream(pair, 8, 1);
  pair.network.wire.delay = 5ms;
  pair.network.run_for(60s);
  EXPECT_EQ(pair.data[1], 0);
  EXPECT_LT(pair.packets[1], 60);
  EXPECT_THAT(pair.a.reports,
              ElementsAre(HasSubstr(
                  "nothing passes from 10.1.0.1 to 10.1.0.2, so traffic goes from 10.0.0.1 to 10.0.0.2")));
  pair.dead.reset();
  pair.network.run_for(31s);
  EXPECT_GT(pair.data[1], 0) << "it was only unplugged";
}

TEST(Fabric, TheNextNetworkStandsInUntilTheBestIsBack) {
  Networks pair({kManagement, kFabric});
  pair.network.wire.gigabits = 1;
  Stream stream(pair, 16'000, 4);
  pair.network.run_for(10ms);
  pair.dead = 1;
  EXPECT_LT(stream.stall_over(500ms), 25ms);
  EXPECT_EQ(pair.a.reports.size(), 1);
  pair.dead.reset();
  pair.network.run_for(300ms);
  pair.data = {};
  pair.network.run_for(10ms);
  EXPECT_THAT(pair.data, ElementsAre(testing::Key(1)));
}

TEST(Fabric, TheBestNetworkMayComeBackJustAsItsStandInFails) {
  for (Duration overlap = 5ms; overlap < 20ms; overlap += 250us) {
    Networks pair({kManagement, kFabric});
    ASSERT_TRUE(pair.transfers(8));
    pair.dead = 1;
    const uint64_t heartbeats = pair.a.counters.heartbeats + pair.b.counters.heartbeats;
    pair.network.run_until(
        [&] { return pair.a.counters.heartbeats + pair.b.counters.heartbeats > heartbeats; }, 2s);
    pair.network.run_for(overlap);
    pair.dead = 0;
    pair.network.run_for(130s);
    ASSERT_EQ(pair.a.counters.peers_lost + pair.b.counters.peers_lost, 0) << overlap.count();
  }
}

TEST(Fabric, AnAddressThatEveryHostHasIsNeverTried) {
  Locator nat = kFabric;
  nat.socket.ip = 0x0a09020f;
  Networks pair({kManagement, nat});
  ASSERT_TRUE(pair.transfers(1 << 20));
  EXPECT_THAT(pair.packets, ElementsAre(testing::Key(0)));
}

TEST(Fabric, AddressesBeyondTheFourOfAnAddressComeInTheHandshake) {
  Locator ipv6 = kFabric;
  ipv6.megabits *= 2;
  ipv6.socket.ip = *parse_ip("fd00::a05:0");
  Networks pair({kFabric, kFabric, kFabric, kFabric, kManagement, ipv6});
  const wire::Address address = wire::decode_address(pair.a.core.address());
  EXPECT_EQ(network_of(address.more.back()), 4) << "the default route's keeps a place";
  ASSERT_TRUE(pair.transfers(1 << 20));
  EXPECT_THAT(pair.data, ElementsAre(testing::Key(5)));
  EXPECT_EQ(paths_of(pair.a)[0].packet_size, 1452);
}

TEST(Fabric, IfNothingWorksTheErrorListsWhatWasTried) {
  Networks pair({kManagement, kFabric});
  pair.network.filter = [](const Departure&) { return false; };
  EXPECT_FALSE(pair.transfers(8, 61s));
  EXPECT_THAT(pair.a.reports, ElementsAre(HasSubstr("tried 10.1.0.1 to 10.1.0.2, 10.0.0.1 to 10.0.0.2")));
}

TEST(Fabric, ANamedInterfaceKeepsToItsNetwork) {
  Network network;
  Host& named = network.add_host(with_rails(1));
  Host& open = network.add_host(with_networks({kManagement, kFabric}));
  network.filter = [](const Departure& packet) {
    EXPECT_EQ(network_of(packet.to.ip), 0);
    return true;
  };
  open.receive(named, {});
  named.send(open, {}, 0, SendMode::kDelivered);
  EXPECT_TRUE(network.run_until([&] { return !named.sent.empty(); }, 1ms));
}

TEST(Fabric, HostsWithNoIpVersionInCommonSaySoAtOnce) {
  Network network;
  Host& old = network.add_host();
  old.send(network.add_host({.local = {*parse_ip("fd00::2"), 7000}}), {});
  network.run_for(1100ms);
  EXPECT_THAT(old.reports,
              ElementsAre(HasSubstr("lost peer [fd00::2]:7000: its addresses are of another IP version")));
}

TEST(Fabric, AHelloThatCrossesOursShowsWaysThatTheAddressHadNoRoomFor) {
  Locator ipv6 = kFabric;
  ipv6.socket.ip = *parse_ip("fd00::a01:0");
  for (const bool is_reversed : {false, true}) {
    Network network;
    Host& both = network.add_host(with_networks({kManagement, ipv6}));
    Host& modern = network.add_host(with_networks({ipv6}));
    Host& first = is_reversed ? modern : both;
    Host& second = is_reversed ? both : modern;
    first.send(second, {}, 0, SendMode::kDelivered);
    second.send(first, {}, 0, SendMode::kDelivered);
    first.receive(second, {});
    second.receive(first, {});
    network.run_for(100ms);
    EXPECT_EQ(first.received.size() + second.received.size(), 2);
  }
}

TEST(Fabric, PacketsFitTheDriversBuffersWhicheverLinkTheRouteTakes) {
  const Attachment own{.locators = {{{0x0a000001, 7000}, 1000, 1472}},
                       .route_to = [](IpAddress) { return Locator{{0x0a010001, 7000}, 1000, 8972}; }};
  const std::array offered{Locator{{0x0a010002, 7000}, 1000, 8972}};
  EXPECT_EQ(core::candidates_for(own, offered).at(0).max_packet, 1472);
}

TEST(Fabric, AHelloWithAnotherAddressPutInGetsNoAnswer) {
  Networks pair({kManagement, kFabric});
  Packet hello;
  pair.network.tap = [&](Host& from, const Packet& packet) {
    EXPECT_EQ(&from, &pair.a);
    hello = packet;
    return false;
  };
  pair.a.send(pair.b, {});
  store(&hello[wire::kHeaderSize + sizeof(wire::Hello)], IpAddress(0x0a010063));
  wire::write_crc(hello);
  pair.network.inject(pair.b, hello);
  pair.network.run_for(100us);
  EXPECT_EQ(pair.b.counters.drop_auth, 1);
}

}  // namespace
}  // namespace sluice::sim
