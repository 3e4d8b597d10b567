#include <netinet/udp.h>

#include <random>

#include "driver/host/udp_socket.hpp"
#include "driver/udp/partner.hpp"
#include "tests/unit/driver/support.hpp"

namespace sluice {
namespace {

TEST(Udp, AnyMixOfSizesAndPeersArrivesWholeAndInOrder) {
  Node sender("udp:lo");
  std::array<Node, 2> receivers = {Node("udp:lo"), Node("udp:127.0.0.0/8")};
  ASSERT_EQ(sender.info.max_packet, 8972U);
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<Node::Outgoing> burst;
    std::array<std::vector<Buffer>, 2> expected;
    // Small enough for the kernel's default socket buffer.
    for (size_t cost = 0; cost < 100'000;) {
      const size_t size = std::array{0, 1, 100, 1472, 8971, 8972}[random() % 6];
      const size_t to = random() % 2;
      for (size_t run = 1 + random() % 70; run > 0 && cost < 100'000; --run, cost += 2 * size + 1000) {
        burst.push_back({receivers[to].address(), pattern(size, random()),
                         random() % 20 == 0 ? PacketBuffer::kNoGso : 0});
        expected[to].push_back(burst.back().bytes);
      }
    }
    sender.send(burst);
    for (size_t to = 0; to < 2; ++to) {
      ASSERT_TRUE(receivers[to].await(expected[to].size()));
      ASSERT_TRUE(std::exchange(receivers[to].inbox, {}) == expected[to]) << "round " << round;
    }
  }
  EXPECT_EQ(receivers[0].last_sender, sender.address());
  EXPECT_EQ(sender.counters.drop_tx, 0U);
}

TEST(Udp, MergesPacketsUnlessTheyMustGoAlone) {
  Node sender("udp:lo");
  const UdpSocket receiver({sender.address().ip}, {});
  ASSERT_TRUE(receiver.try_set(SOL_UDP, UDP_GRO, 1));
  std::vector<Node::Outgoing> burst(44, {receiver.local(), pattern(1472, 0)});
  burst.insert(burst.end(), 2, {receiver.local(), pattern(1472, 0)});
  burst.push_back({receiver.local(), pattern(10, 0)});
  burst.insert(burst.end(), 2, {receiver.local(), pattern(10, 0), PacketBuffer::kNoGso});
  sender.send(burst);
  for (const ssize_t expected : {44 * 1472, 2 * 1472 + 10, 10, 10}) {
    ssize_t size = 0;
    eventually([&] { return (size = recv(receiver.fd(), nullptr, 0, MSG_TRUNC)) >= 0; });
    EXPECT_EQ(size, expected);
  }
}

TEST(Udp, AClosedPortGivesAPeerErrorAndDisturbsNobodyElse) {
  Node node("udp:lo");
  Node alive("udp:lo");
  const SocketAddress closed = Node("udp:lo").address();
  for (size_t round = 1; round <= 50; ++round) {
    node.send({{closed, pattern(8, 0)}, {alive.address(), pattern(8, 1)}, {closed, pattern(8, 0)}});
    node.send({{alive.address(), pattern(8, 2)}});
    node.send({{closed, pattern(8, 0)}});
    alive.send({{node.address(), pattern(8, 3)}});
    ASSERT_TRUE(node.await(round) && alive.await(2 * round));
  }
  EXPECT_THAT(node.await_peer_errors(),
              testing::ElementsAre(testing::FieldsAre(PeerError::Kind::kRefused, closed)));
  EXPECT_EQ(node.counters.drop_tx, 0U);
}

TEST(UdpPartner, IsThePeerThatHasNearlyAllDatagrams) {
  udp::PartnerChoice choice;
  const auto changes = [&](int count, uint32_t port) {
    int changed = 0;
    for (int i = 0; i < count; i++) changed += choice.on_datagram({1, port}) ? 1 : 0;
    return changed;
  };
  EXPECT_EQ(changes(255, 1), 0);
  EXPECT_EQ(changes(1, 1), 1);
  EXPECT_EQ(choice.partner(), (SocketAddress{1, 1}));
  for (int i = 0; i < 100; i++) EXPECT_EQ(changes(64, 1) + changes(1, 2), 0);
  int changed = 0;
  for (int i = 0; i < 1000; i++) changed += changes(16, 1) + changes(1, 2);
  EXPECT_EQ(changed, 1);
  EXPECT_FALSE(choice.partner());
}

// Whether a socket on that port is connected to the peer.
bool is_connected(const Node& node, SocketAddress peer) {
  return std::ranges::any_of(node.info.poll_descriptors, [&](int socket) {
    SocketName name;
    socklen_t size = sizeof name;
    return getpeername(socket, name.get(), &size) == 0 && name.address() == peer;
  });
}

TEST(Udp, NothingIsLostAsThePartnerChangesAndOthersStillGetThrough) {
  Node node("udp:lo");
  std::array<Node, 2> peers = {Node("udp:lo"), Node("udp:lo")};
  for (const size_t busy : {0, 1, 0}) {
    for (size_t i = 0; i < 600; i++) {
      Node& peer = peers[i % 100 == 99 ? 1 - busy : busy];
      peer.send({{node.address(), pattern(9, i)}});
      node.send({{peer.address(), pattern(9, i)}, {peer.address(), pattern(9, i)}});
      ASSERT_TRUE(node.await(1) && peer.await(2));
      ASSERT_EQ(std::exchange(node.inbox, {}), std::vector<Buffer>{pattern(9, i)});
      ASSERT_EQ(node.last_sender, peer.address());
      ASSERT_EQ(peer.last_sender, node.address());
      peer.inbox.clear();
    }
    EXPECT_TRUE(is_connected(node, peers[busy].address()));
  }
  const SocketAddress closed = peers[0].address();
  peers[0].close();
  node.send({{closed, pattern(8, 0)}});
  EXPECT_THAT(node.await_peer_errors(),
              testing::ElementsAre(testing::FieldsAre(PeerError::Kind::kRefused, closed)));
}

TEST(Udp, NoThirdSocketCanJoinThePort) {
  const Node node("udp:lo");
  const Descriptor third(socket(AF_INET, SOCK_DGRAM, 0));
  const int on = 1;
  for (const int option : {SO_REUSEADDR, SO_REUSEPORT})
    setsockopt(third.get(), SOL_SOCKET, option, &on, sizeof on);
  SocketName name(node.address(), false);
  EXPECT_NE(bind(third.get(), name.get(), name.size()), 0);
}

TEST(Udp, CountsWhatOverflowsTheSocket) {
  Node sender("udp:lo");
  Node receiver("udp:lo");
  constexpr size_t kCount = 3000;
  sender.send(
      std::vector<Node::Outgoing>(kCount, {receiver.address(), pattern(8972, 0), PacketBuffer::kNoGso}));
  EXPECT_TRUE(eventually([&] {
    receiver.poll();
    receiver.collect_counters();
    return receiver.inbox.size() + receiver.counters.drop_rx_overflow == kCount;
  }));
  EXPECT_GT(receiver.counters.drop_rx_overflow, 0U);
}

using UdpBetweenHosts = TwoHosts;

TEST_F(UdpBetweenHosts, KeepsToThePortRange) {
  const Node first("udp:lo", PortRange{7000, 7001});
  const Node second("udp:lo", PortRange{7000, 7001});
  EXPECT_EQ(first.address().port + second.address().port, 14001U);
  EXPECT_THAT(error_of([] { Node("udp:lo", PortRange{7000, 7001}); }), HasSubstr("from 7000 to 7001"));
}

TEST_F(UdpBetweenHosts, AutoPassesOverDocker0AndOffersTheRestWithTheBestFirst) {
  run("ip link add docker0 up type veth peer name eth2 && ip link set eth2 mtu 1400 up");
  run("ip address add 172.17.0.1/16 dev docker0");
  EXPECT_EQ(Node("auto").info.name, "udp:lo");
  run("ip address add 198.19.0.1/24 dev eth1 && ip address add 198.19.1.1/24 dev eth2");
  EXPECT_EQ(Node("auto").address().ip, kHost0);
  run("ip link set eth2 mtu 1500 && ip route add default via 198.19.0.9");
  EXPECT_EQ(Node("auto").info.name, "udp:eth2,eth1");
  EXPECT_EQ(Node("udp:0.0.0.0/0").info.name, "udp:eth1");
}

TEST_F(UdpBetweenHosts, WhatTheKernelRefusesIsCountedAndTheRestGoesOn) {
  run("ip address add 198.19.0.1/24 dev eth1");
  Node near("udp:eth1");
  enter(1);
  Node far("udp:eth1");
  enter(0);
  const SocketAddress no_route{0xc6120909, 7000};
  near.send({{no_route, pattern(9, 0)}, {no_route, pattern(9, 0)}, {far.address(), pattern(9, 1)}});
  ASSERT_TRUE(far.await(1));
  run("ip link set eth1 mtu 1400");
  near.send({{far.address(), pattern(1472, 0), PacketBuffer::kNoGso}, {far.address(), pattern(9, 2)}});
  ASSERT_TRUE(far.await(2));
  run("ip link set eth1 down");
  near.send({{far.address(), pattern(9, 0)}});
  EXPECT_EQ(near.counters.drop_tx, 4U);
  EXPECT_EQ(far.inbox, std::vector({pattern(9, 1), pattern(9, 2)}));
}

TEST_F(UdpBetweenHosts, SaysWhichPacketsWereMarkedAndHowLongEachWaited) {
  run("ip address add 198.19.0.1/24 dev eth1");
  Node near("udp:eth1");
  enter(1);
  Node far("udp:eth1");
  run("nft 'table ip marks { chain in { type filter hook input priority 0; ip ecn ect0 ip ecn set ce; }; }'");
  near.send({{far.address(), pattern(9, 0), PacketBuffer::kEcnCapable}, {far.address(), pattern(9, 1)}});
  ASSERT_TRUE(far.await(2));
  EXPECT_THAT(far.hints,
              testing::ElementsAre(PacketBuffer::kMarked | PacketBuffer::kTimed, PacketBuffer::kTimed));
  // The kernel starts to take timestamps a moment after it is asked to.
  EXPECT_TRUE(eventually([&] {
    near.send({{far.address(), pattern(9, 0)}});
    std::this_thread::sleep_for(5ms);
    const Burst burst = far.queue->receive();
    return !burst.packets.empty() && Duration(burst.packets[0].waited_ns) > 4ms;
  }));
}

TEST_F(UdpBetweenHosts, NoticesThatThePartnersPacketsAreMarkedAndThenReportsEveryMark) {
  run("ip address add 198.19.0.1/24 dev eth1");
  Node near("udp:eth1");
  enter(1);
  Node far("udp:eth1");
  const auto arrives_marked = [&] {
    far.inbox.clear();
    near.send({{far.address(), pattern(9, 0), PacketBuffer::kEcnCapable}});
    return far.await(1) && (far.hints.back() & PacketBuffer::kMarked) != 0;
  };
  for (int i = 0; i < 600; i++) ASSERT_FALSE(arrives_marked());
  ASSERT_TRUE(is_connected(far, near.address()));
  run("nft 'table ip marks { chain in { type filter hook input priority 0; ip ecn ect0 ip ecn set ce; }; }'");
  ASSERT_TRUE(eventually(arrives_marked));
  for (int i = 0; i < 50; i++) {
    std::this_thread::sleep_for(1ms);
    ASSERT_TRUE(arrives_marked()) << i;
  }
}

TEST_F(UdpBetweenHosts, ASocketFullOfPacketsThatWaitForArpHoldsUpNothing) {
  run("ip address add 198.19.0.1/24 dev eth1");
  run("ip ntable change name arp_cache dev eth1 queue 100000 retrans 100000");
  Node near("udp:eth1");
  const SocketAddress nobody{0xc6130009, 7000};
  for (auto loan = near.queue->transmit(0); !loan.empty(); loan = near.queue->transmit(loan.size())) {
    for (PacketBuffer& packet : loan) packet = {packet.data, 1472, 0, nobody};
  }
  EXPECT_EQ(near.counters.drop_tx, 0U);
  EXPECT_TRUE(eventually([&] { return !near.queue->transmit(0).empty(); }));
  EXPECT_GT(near.counters.drop_tx, 0U);
}

TEST_F(UdpBetweenHosts, KeepsWhatAFullSocketCannotTakeYet) {
  run("ip address add 198.19.0.1/24 dev eth1");
  Node near("udp:eth1");
  enter(1);
  Node far("udp:eth1");
  enter(0);
  near.send({{far.address(), pattern(1, 0)}});
  ASSERT_TRUE(far.await(1));
  run("tc qdisc add dev eth1 root tbf rate 10mbit burst 4k limit 100m");
  size_t sent = 1;
  for (auto loan = near.queue->transmit(0); !loan.empty(); loan = near.queue->transmit(loan.size())) {
    for (PacketBuffer& packet : loan) packet = {packet.data, 1472, 0, far.address()};
    sent += loan.size();
    ASSERT_LT(sent, 50'000U);
  }
  run("tc qdisc change dev eth1 root tbf rate 200mbit burst 100k limit 100m");
  EXPECT_TRUE(far.await(sent, &near));
  EXPECT_EQ(near.counters.drop_tx, 0U);
}

}  // namespace
}  // namespace sluice
