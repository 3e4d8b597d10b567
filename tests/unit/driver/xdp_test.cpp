#include <linux/rtnetlink.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <filesystem>

#include "driver/bypass/udp_ports.hpp"
#include "tests/unit/driver/support.hpp"

namespace sluice {
namespace {

class Xdp : public TwoHosts {
 protected:
  void SetUp() override {
    SLUICE_SKIP_WITHOUT("xdp");
    TwoHosts::SetUp();
    if (!IsSkipped()) run("ip address add 198.19.0.1/24 dev eth1");
  }

  Node on_other_host(const std::string& spec) {
    enter(1);
    return Node(spec);
  }

  static void expect_arrival(Node& from, Node& to) {
    to.inbox.clear();
    from.send({{to.address(), pattern(100, 1)}});
    ASSERT_TRUE(to.await(1, &from));
  }

  static std::string modules() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/sluice";
  }

  static void attach_filter_for_good() {
    run(fmt::format("ip link set eth1 xdp obj '{}/xdp_filter.bpf.o' sec xdp", modules()));
  }

  static std::string error_without(std::initializer_list<int> capabilities) {
    return sluice::error_without(capabilities, "xdp:eth1");
  }
};

TEST_F(Xdp, TakesItsReservedPortsAndLeavesTheRestToTheKernel) {
  Counters counters;
  const auto device = open_device({"xdp:eth1"});
  const auto queue = device->open_queue(counters);
  auto& ports = dynamic_cast<EthernetDevice&>(*device);
  constexpr uint16_t kPort = 7000;
  std::optional held(hold_udp_port(kHost0, PortRange{kPort, kPort}));
  ports.listen_on(kPort);
  EXPECT_THAT(error_of([] { Node("udp:eth1", PortRange{7000, 7000}); }), HasSubstr("cannot take"));
  Node kernel("udp:eth1");
  Node far = on_other_host("udp:eth1");
  expect_arrival(far, kernel);
  far.send({{{kHost0, kPort}, pattern(100, 0)}});
  EXPECT_TRUE(eventually([&] { return queue->receive().packets.size() == 1; }));

  ports.stop_listening_on(kPort);
  held.reset();
  enter(0);
  Node heir("udp:eth1", PortRange{7000, 7000});
  expect_arrival(far, heir);
  EXPECT_TRUE(queue->receive().packets.empty());
}

TEST_F(Xdp, FollowsTheKernelsRoutesAndKeepsItsPermanentNeighbours) {
  Node near("xdp:eth1");
  enter(1);
  run("ip address add 198.19.7.7/32 dev lo && ip link set eth1 address 02:00:00:00:00:02");
  run("echo 1 >/proc/sys/net/ipv4/conf/eth1/arp_ignore");  // so that only the gateway can be found
  Node beyond("udp:198.19.7.7");
  Node far("udp:eth1");
  enter(0);
  run("ip route add 198.19.7.0/24 via 198.19.0.2");
  expect_arrival(near, beyond);
  run("ip neighbour replace 198.19.0.2 lladdr 02:00:00:00:00:02 dev eth1 nud permanent");
  expect_arrival(near, far);
  run("ip neighbour | grep -q PERMANENT");
}

TEST_F(Xdp, ReceivesOnEveryQueue) {
  run("ethtool -L eth1 rx 4 tx 4");
  enter(1);
  run("ethtool -L eth1 rx 4 tx 4");
  enter(0);
  Node near("xdp:eth1");
  for (int flow = 0; flow < 80 && !HasFailure(); ++flow) {
    Node far = on_other_host("udp:eth1");
    expect_arrival(far, near);
  }
  enter(0);
  run("[ $(ethtool -S eth1 | grep -c 'rx_queue_._xdp_redirect: [1-9]') = 4 ]");
}

TEST_F(Xdp, CountsWhatOverflowsItsRing) {
  Node near("xdp:eth1");
  Node far = on_other_host("udp:eth1");
  expect_arrival(far, near);
  for (int i = 0; i < 2500; ++i) far.send({{near.address(), pattern(100, i)}});
  EXPECT_TRUE(eventually([&] {
    near.poll();
    near.collect_counters();
    return near.inbox.size() + near.counters.drop_rx_overflow == 2501;
  }));
  EXPECT_GT(near.counters.drop_rx_overflow, 0U);
}

TEST_F(Xdp, SaysHowToFindWhoHasTheInterface) {
  const Node first("xdp:eth1");
  const std::string error = error_of([] { Node("xdp:eth1"); });
  const size_t start = error.find("ss -xap");
  ASSERT_NE(start, std::string::npos) << error;
  run(fmt::format("{} | grep -q pid={},", error.substr(start, error.find('"', start) - start), getpid()));
}

// Red Hat's DPDK has no driver for AF_XDP.
TEST_F(Xdp, NeedsNoDpdk) {
  run(fmt::format("needs=$(ldd '{}'/*xdp*.so) && echo $needs | grep libbpf | grep -qv librte", modules()));
}

// Many NICs drop their link whenever a program comes or goes. A veth changes the offloads of its other end.
TEST_F(Xdp, AttachesOnlyOnce) {
  enter(1);
  const Descriptor changes(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
  const sockaddr_nl links{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
  ASSERT_EQ(bind(changes.get(), reinterpret_cast<const sockaddr*>(&links), sizeof links), 0);
  enter(0);
  const Node near("xdp:eth1");
  int count = 0;
  while (recv(changes.get(), nullptr, 0, MSG_DONTWAIT | MSG_TRUNC) > 0) count++;
  EXPECT_EQ(count, 1);
}

TEST_F(Xdp, LeavesAnotherProgramAlone) {
  attach_filter_for_good();
  EXPECT_THAT(error_without({}), HasSubstr("run \"ip link set dev eth1 xdp off\""));
  run("ip link show eth1 | grep -q xdp");
}

TEST_F(Xdp, MarksItsFramesWithTheirClass) {
  Counters counters;
  const auto device = open_device({.spec = "xdp:eth1", .traffic_class = {26, 3}});
  const auto queue = net::over_ethernet(device->open_queue(counters), device->info(), counters);
  enter(1);
  const auto far = open_device({"xdp:eth1"});
  const auto frames = far->open_queue(counters);
  enter(0);
  PacketBuffer& packet = queue->transmit(0).front();
  packet = {packet.data, 8, PacketBuffer::kEcnCapable, far->info().local};
  queue->transmit(1);
  Burst burst;
  ASSERT_TRUE(eventually([&] { return queue->receive(), !(burst = frames->receive()).packets.empty(); }));
  const Bytes tag = net::EthernetView::parse(burst.packets[0].bytes()).value().payload();
  EXPECT_EQ(net::load_be16(tag.data()), 3 << 13);
  const auto ip = net::Ipv4View::parse(net::VlanView::parse(tag).value().payload()).value();
  EXPECT_EQ(ip.type_of_service() >> 2, 26);
  EXPECT_TRUE(ip.checksum_ok());
}

TEST_F(Xdp, NamesTheCureForWhatItLacks) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(error_without({CAP_SYS_ADMIN, CAP_PERFMON}), "");
  EXPECT_THAT(error_without({CAP_NET_ADMIN}), HasSubstr("needs CAP_NET_ADMIN"));
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = 65536;
  setrlimit(RLIMIT_MEMLOCK, &limit);
  EXPECT_THAT(error_without({CAP_IPC_LOCK}), HasSubstr("ulimit -l unlimited"));
  EXPECT_THAT(error_of([] { open_device({.spec = "xdp:eth1", .queues = 2}); }),
              HasSubstr("ethtool -L eth1 combined 2"));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace sluice
