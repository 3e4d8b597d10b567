#include "stack/nic/daemon.hpp"

#include <sys/stat.h>

#include <future>
#include <set>

#include "driver/bypass/udp_ports.hpp"
#include "driver/host/unix_socket.hpp"
#include "driver/nic/lease.hpp"
#include "tests/unit/driver/support.hpp"

namespace sluice::nic {
namespace {

constexpr const char* kDevice = "dpdk:net_af_packet0,iface=eth1@198.19.0.1/24";

// The real daemon on host 0, on a thread, and a kernel socket on host 1.
class DaemonTest : public TwoHosts {
 protected:
  void SetUp() override {
    SLUICE_SKIP_WITHOUT(kDevice);
    TwoHosts::SetUp();
    if (IsSkipped()) return;
    enter(1);
    remote = std::make_unique<Node>("udp:eth1");
    enter(0);
  }

  void start(const Policy& policy = {}) { start_with({kDevice, policy}); }
  void start_with(const DaemonOptions& options) {
    auto daemon = std::make_unique<Daemon>(options);
    thread = std::jthread([own = std::move(daemon)](const std::stop_token& stop) {
      while (!stop.stop_requested()) own->step();
    });
  }

  static std::string refusal(std::optional<PortRange> ports = {}) {
    return error_of([&] { const Node node("auto", ports); });
  }

  // It goes on sending, as the stack would.
  bool exchanges(Node& node) const {
    node.inbox.clear();
    remote->inbox.clear();
    return eventually([&] {
      if (!node.queue->transmit(0).empty()) node.send({{remote->address(), pattern(100, 1)}});
      remote->send({{node.address(), pattern(100, 2)}});
      std::this_thread::sleep_for(1ms);
      node.poll();
      remote->poll();
      return !node.inbox.empty() && !remote->inbox.empty();
    });
  }

  static std::optional<Lease> lease_with(const Descriptor& token) {
    return request_lease(std::string(kSocketName), {}, token, [](const Descriptor&) { return true; });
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
  // One that was refused counts until its socket has closed.
  std::optional<Node> second;
  ASSERT_TRUE(eventually([&] { return error_of([&] { second.emplace("nic"); }).empty(); }));
  EXPECT_THAT(refusal(), HasSubstr("--clients-per-user"));
  first.reset();
  EXPECT_TRUE(eventually([&] { return refusal(kOnePort).empty(); }));
}

TEST_F(DaemonTest, APortThatIsGivenBackStaysItsUsersForAWhile) {
  const auto device = open_device({kDevice});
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
  std::vector<std::unique_ptr<Device>> devices;
  devices.push_back(open_device({kDevice}));
  std::deque<Worker> workers;
  workers.emplace_back(devices, workers);
  Listener listener(listen_for_clients(), {}, devices, workers, "");
  for (int i = 0; i < 20; ++i) connect_to_name(kSocketName);
  Descriptor socket = connect_to_name(kSocketName);
  send_message(socket, bytes_of(Request{}));
  listener.poll({});
  listener.poll({});
  Reply reply;
  receive_message(socket, {});  // the greeting
  const UnixMessage message =
      receive_message(socket, std::as_writable_bytes(std::span(&reply, 1))).value_or(UnixMessage{});
  ASSERT_EQ(write(message.attached.get(), "x", 1), 1);
  socket = {};
  listener.poll({});
  struct stat status{};
  EXPECT_TRUE(
      eventually([&] { return fstat(message.attached.get(), &status) == 0 && status.st_blocks == 0; }));
}

TEST_F(DaemonTest, AClientHearsOfAClosedPortAndOfTheDaemonsEnd) {
  start();
  Node node("nic", PortRange{7000, 7000});
  const SocketAddress closed = Node("nic", PortRange{7001, 7001}).address();
  std::vector<PeerError> refused;
  eventually([&] {
    node.send({{closed, pattern(8, 0)}});
    std::this_thread::sleep_for(50ms);
    node.poll();
    return !(refused = node.device->take_peer_errors()).empty();
  });
  ASSERT_EQ(refused.size(), 1U);
  EXPECT_EQ(refused[0].kind, PeerError::Kind::kRefused);
  EXPECT_EQ(refused[0].peer, (SocketAddress{kHost0, 7001}));
  EXPECT_TRUE(node.inbox.empty());
  thread = {};
  const std::vector<PeerError> gone = node.await_peer_errors();
  ASSERT_EQ(gone.size(), 1U);
  EXPECT_EQ(gone[0].kind, PeerError::Kind::kDaemonGone);
}

TEST_F(DaemonTest, AClientKeepsItsPortThroughARestartAndNobodyElseGetsIt) {
  run("ip address add 198.19.0.1/24 dev eth1");
  constexpr PortRange kOnePort{7000, 7000};
  start();
  Node node("nic", kOnePort);
  for (int round = 0; round < 3; round++) {
    ASSERT_TRUE(exchanges(node));
    thread = {};
    remote->send({{node.address(), pattern(8, 0)}});
    EXPECT_THAT(error_of([&] { Node("udp:eth1", kOnePort); }), HasSubstr("cannot take"));
    remote->poll();
    EXPECT_TRUE(remote->device->take_peer_errors().empty()) << "the kernel has said that the port is closed";
    start();
    EXPECT_THAT(refusal(kOnePort), HasSubstr("7000"));
  }
  EXPECT_TRUE(exchanges(node));
  EXPECT_EQ(remote->last_sender, node.address());
  EXPECT_TRUE(node.device->take_peer_errors().empty());
}

TEST_F(DaemonTest, OnlyItsOwnTokenGetsAPortAgain) {
  start();
  const Lease first = lease_with({}).value();
  EXPECT_THAT(error_of([&] { lease_with(first.token); }), HasSubstr("another client has its port"));
  EXPECT_THAT(error_of([&] { lease_with(first.socket); }), HasSubstr("not from a daemon"));
  const Descriptor foreign = hold_udp_port(kHost0, {}).release();
  ASSERT_EQ(fchown(foreign.get(), 1234, 1234), 0);
  EXPECT_THAT(error_of([&] { lease_with(foreign); }), HasSubstr("not from a daemon"));
  EXPECT_THAT(error_of([&] { lease_with(hold_udp_port(kHost1, {}).release()); }),
              HasSubstr("address 198.19.0.2"));

  // Nor is it a way onto the host's network.
  run("ip address add 198.19.0.1/24 dev eth1");
  SocketName far(remote->address(), false);
  EXPECT_EQ(sendto(first.token.get(), "x", 1, MSG_NOSIGNAL, far.get(), far.size()), -1);
}

// A TCP socket with unsent data, whose last close waits for a minute.
Descriptor slow_to_close(const Descriptor& listener) {
  SocketName name({0x7f000001, 0}, false);
  socklen_t size = name.size();
  getsockname(listener.get(), name.get(), &size);
  Descriptor slow(socket(AF_INET, SOCK_STREAM, 0));
  EXPECT_EQ(connect(slow.get(), name.get(), size), 0);
  for (const Buffer bytes(65536); send(slow.get(), bytes.data(), bytes.size(), MSG_DONTWAIT) > 0;) continue;
  const linger minute{1, 60};
  setsockopt(slow.get(), SOL_SOCKET, SO_LINGER, &minute, sizeof minute);
  return slow;
}

TEST_F(DaemonTest, ADescriptorThatIsSlowToCloseHoldsUpNobody) {
  const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  SocketName loopback({0x7f000001, 0}, false);
  ASSERT_TRUE(bind(listener.get(), loopback.get(), loopback.size()) == 0 && listen(listener.get(), 8) == 0);
  // They are sent before it looks, so that the daemon has the last reference.
  Daemon daemon({kDevice, {.clients_per_user = 1}});
  for (int i = 0; i < 3; i++) {
    const Descriptor socket = connect_to_name(kSocketName);
    for (int message = 0; message < 2; message++)
      send_message(socket, bytes_of(Request{}), slow_to_close(listener));
  }
  const std::jthread stepping([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) daemon.step();
  });
  EXPECT_TRUE(eventually([&] { return refusal().empty(); }));
}

class SeveralCores : public DaemonTest, public testing::WithParamInterface<const char*> {};

TEST_P(SeveralCores, ShareWhatArrivesAndEveryClientReachesThePeer) {
  SLUICE_SKIP_WITHOUT(GetParam());
  for (const int host : {1, 0}) {
    enter(host);
    run("ethtool -L eth1 rx 4 tx 4");
  }
  if (std::string_view(GetParam()) != kDevice) run("ip address add 198.19.0.1/24 dev eth1");
  const auto here = static_cast<unsigned>(sched_getcpu());
  start_with({.driver = GetParam(), .cores = {here, here}});
  Node first("nic");
  Node second("nic");
  EXPECT_TRUE(exchanges(first) && exchanges(second));

  const Lease lease = lease_with({}).value();
  ASSERT_EQ(lease.rings->layout.cores(), 2U);
  enter(1);
  for (int flow = 0; flow < 64; flow++) Node("udp:eth1").send({{lease.reply.locator.socket, pattern(8, 0)}});
  for (const uint32_t core : {0, 1}) {
    const RingReader ring(lease.rings->layout.inbound(lease.rings->data(), core));
    EXPECT_TRUE(eventually([&] { return ring.has_packet(); })) << core;
  }
}

INSTANTIATE_TEST_SUITE_P(Drivers, SeveralCores, testing::Values("xdp:eth1", kDevice),
                         [](const auto& each) { return std::string(each.param, strchr(each.param, ':')); });

}  // namespace
}  // namespace sluice::nic
