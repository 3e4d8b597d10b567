#include "stack/nic/daemon.hpp"

#include <sys/stat.h>

#include <future>
#include <set>

#include "driver/host/unix_socket.hpp"
#include "tests/unit/driver/support.hpp"

namespace sluice::nic {
namespace {

// The real daemon on host 0, on a thread, and a kernel socket on host 1.
class DaemonTest : public TwoHosts {
 protected:
  void SetUp() override {
    TwoHosts::SetUp();
    if (IsSkipped()) return;
    enter(1);
    remote = std::make_unique<Node>("udp:eth1");
    enter(0);
  }

  void start(const Policy& policy = {}) {
    auto daemon =
        std::make_unique<Daemon>(DaemonOptions{"dpdk:net_af_packet0,iface=eth1@198.19.0.1/24", policy});
    thread = std::jthread([own = std::move(daemon)](const std::stop_token& stop) {
      while (!stop.stop_requested()) own->step();
    });
  }

  static std::string refusal(std::optional<PortRange> ports = {}) {
    return error_of([&] { const Node node("auto", ports); });
  }

  std::unique_ptr<Node> remote;
  std::jthread thread;
};

TEST_F(DaemonTest, AutoTakesTheDaemonOnlyWhileItRunsInThisNamespace) {
  EXPECT_THAT(error_of([] { const Node node("nic"); }), HasSubstr("no `sluice nic` runs"));
  start();
  EXPECT_THAT(Node("auto").info.name, testing::StartsWith("nic (dpdk:"));
  EXPECT_THAT(error_of([&] { start(); }), HasSubstr("another `sluice nic`"));
  enter(1);
  EXPECT_EQ(Node("auto").info.name, "udp:eth1");
}

TEST_F(DaemonTest, SixtyFourClientsAttachAtOnceAndEachGetsItsOwnPackets) {
  start();
  std::vector<std::future<std::unique_ptr<Node>>> attaching(64);
  for (auto& each : attaching)
    each = std::async(std::launch::async, [] { return std::make_unique<Node>("nic"); });
  std::vector<std::unique_ptr<Node>> nodes;
  std::set<uint32_t> ports;
  for (auto& each : attaching) ports.insert(nodes.emplace_back(each.get())->address().port);
  ASSERT_EQ(ports.size(), 64U);

  for (size_t i = 0; i < 64; ++i) {
    nodes[i]->send(
        {{remote->address(), pattern(1472, i)}, {nodes[(i + 1) % 64]->address(), pattern(100, i)}});
    ASSERT_TRUE(remote->await(i + 1));
    EXPECT_EQ(remote->inbox.back(), pattern(1472, i));
    EXPECT_EQ(remote->last_sender, nodes[i]->address());
    remote->send({{remote->last_sender, pattern(1000, i)}});
  }
  for (size_t i = 0; i < 64; ++i) {
    ASSERT_TRUE(nodes[i]->await(2));
    EXPECT_THAT(nodes[i]->inbox,
                testing::UnorderedElementsAre(pattern(1000, i), pattern(100, (i + 63) % 64)));
  }
}

TEST_F(DaemonTest, APortAndAUsersShareComeBackWhenAClientLeaves) {
  start({.clients_per_user = 2});
  constexpr PortRange kOnePort{7000, 7000};
  std::optional<Node> first(std::in_place, "nic", kOnePort);
  EXPECT_EQ(first->address(), (SocketAddress{kHost0, 7000}));
  EXPECT_THAT(refusal(kOnePort), HasSubstr("7000"));
  const Node second("nic");
  EXPECT_THAT(refusal(), HasSubstr("--clients-per-user"));
  first.reset();
  EXPECT_TRUE(eventually([&] { return refusal(kOnePort).empty(); }));
}

TEST_F(DaemonTest, APortThatIsGivenBackStaysItsUsersForAWhile) {
  const auto device = open_device({"dpdk:net_af_packet0,iface=eth1@198.19.0.1/24"});
  PortLeases leases(dynamic_cast<EthernetDevice&>(*device));
  constexpr PortRange kOnePort{7000, 7000};
  leases.give_back(1, leases.take(1, kOnePort, 9), {});
  leases.give_back(1, leases.take(1, kOnePort, 9), {});
  leases.expire(59s);
  EXPECT_THAT(error_of([&] { leases.take(2, kOnePort, 9); }), HasSubstr("wait 60 s"));
  leases.expire(60s);
  EXPECT_EQ(leases.take(2, kOnePort, 9), 7000);
  for (int i = 0; i < 20; ++i) leases.give_back(1, leases.take(1, {}, 2), 60s);
  EXPECT_EQ(leases.kept(), 3U);
}

TEST_F(DaemonTest, OnePollAnswersAQueueAndLeavingFreesTheRings) {
  Counters counters;
  std::deque<Rail> rails;
  rails.emplace_back(open_device({"dpdk:net_af_packet0,iface=eth1@198.19.0.1/24"}), counters);
  Listener listener(listen_for_clients(), {}, rails, "");
  for (int i = 0; i < 20; ++i) connect_to_name(kSocketName);
  Descriptor socket = connect_to_name(kSocketName);
  send_message(socket, bytes_of(Request{}));
  listener.poll({});
  listener.poll({});
  Reply reply;
  const UnixMessage message =
      receive_message(socket, std::as_writable_bytes(std::span(&reply, 1))).value_or(UnixMessage{});
  ASSERT_EQ(write(message.attached.get(), "x", 1), 1);
  socket = {};
  listener.poll({});
  struct stat status{};
  ASSERT_EQ(fstat(message.attached.get(), &status), 0);
  EXPECT_EQ(status.st_blocks, 0);
}

TEST_F(DaemonTest, AClientHearsOfAClosedPortAndOfTheDaemonsEnd) {
  start();
  Node node("nic", PortRange{7000, 7000});
  node.send({{{kHost0, 7001}, pattern(8, 0)}});
  const std::vector<PeerError> refused = node.await_peer_errors();
  ASSERT_EQ(refused.size(), 1U);
  EXPECT_EQ(refused[0].kind, PeerError::Kind::kRefused);
  EXPECT_EQ(refused[0].peer, (SocketAddress{kHost0, 7001}));
  EXPECT_TRUE(node.inbox.empty());
  thread = {};
  const std::vector<PeerError> gone = node.await_peer_errors();
  ASSERT_EQ(gone.size(), 1U);
  EXPECT_EQ(gone[0].kind, PeerError::Kind::kDaemonGone);
}

}  // namespace
}  // namespace sluice::nic
