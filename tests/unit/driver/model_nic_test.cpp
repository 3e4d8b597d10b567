// The model lasts for a process, and so serves one test.
#include "tests/unit/driver/model_nic.hpp"

#include <sys/mount.h>

#include <filesystem>
#include <fstream>

#include "tests/unit/driver/support.hpp"

namespace sluice {
namespace {

class Model : public TwoHosts {
 protected:
  void SetUp() override {
    static bool is_used = false;
    if (std::exchange(is_used, true)) GTEST_SKIP() << "each needs a process of its own, as under ctest";
    TwoHosts::SetUp();
    if (IsSkipped()) return;
    enter(1);
    far.emplace("udp:eth1");
    enter(0);
  }

  void share_with_kernel() {
    nic.driver = "mlx5_pci";
    nic.shares_kernel_port = true;
    run("ip address add 198.19.0.1/24 dev eth1");
  }

  // For this thread and those that it starts.
  static void put_empty_folder_at(const char* path) {
    EXPECT_EQ(unshare(CLONE_NEWNS), 0);
    EXPECT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    EXPECT_EQ(mount("none", path, "tmpfs", 0, nullptr), 0);
  }

  static std::string with_settings(const std::string& settings) {
    put_empty_folder_at("/etc");
    std::filesystem::create_directory("/etc/sluice");
    std::ofstream("/etc/sluice/ports.conf") << "net_model0 address=198.19.0.1/24 " << settings;
    return "dpdk:net_model0";
  }

  // It goes on sending, as the stack would.
  bool exchanges() {
    near->inbox.clear();
    far->inbox.clear();
    return eventually([&] {
      if (!near->queue->transmit(0).empty()) near->send({{far->address(), pattern(100, 1)}});
      far->send({{near->address(), pattern(100, 2)}});
      poll_for(2ms);
      return !near->inbox.empty() && !far->inbox.empty();
    });
  }

  void poll_for(Duration time) {
    for (const auto until = std::chrono::steady_clock::now() + time;
         std::chrono::steady_clock::now() < until;) {
      near->poll();
      near->collect_counters();
      far->poll();
    }
  }

  // The other host has the wrong MAC address for us, and takes the right one from nothing but an
  // announcement.
  void expect_announcement(const std::function<void()>& cause) {
    enter(1);
    run("echo 0 >/proc/sys/net/ipv4/neigh/eth1/locktime");
    run("ip neighbour replace 198.19.0.1 lladdr 02:00:00:00:00:99 dev eth1 nud reachable");
    enter(0);
    cause();
    enter(1);
    EXPECT_TRUE(eventually([&] {
      near->poll();
      return std::system("ip neighbour | grep -q 02:00:00:00:00:99") != 0;
    }));
    enter(0);
  }

  static constexpr const char* kSpec = "dpdk:net_model0@198.19.0.1/24";
  ModelNic& nic = model_nic();
  std::optional<Node> far;
  std::optional<Node> near;
};

TEST_F(Model, APortThatTheKernelSharesTakesOnlyItsOwnFlowsAndLeavesTheMtu) {
  share_with_kernel();
  run("ip link set eth1 mtu 1400");
  near.emplace(kSpec);
  EXPECT_FALSE(nic.took_kernels_traffic);
  run("ip link show eth1 | grep -q 'mtu 1400'");
  EXPECT_EQ(near->info.max_packet, 1372U);
  EXPECT_TRUE(exchanges()) << "it hears no ARP, so its neighbours must come from the kernel";
  EXPECT_EQ(near->counters.drop_foreign, 0U);

  auto& ports = dynamic_cast<EthernetDevice&>(*near->device);
  ports.listen_on(7000);
  EXPECT_EQ(nic.flows, 2);
  ports.stop_listening_on(7000);
  EXPECT_EQ(nic.flows, 1);
}

TEST_F(Model, ASharedPortIsRefusedBeforeItCanDoHarm) {
  share_with_kernel();
  run("ip address add 198.19.5.1/32 dev lo");
  for (const char* spec : {"dpdk:net_model0@198.19.0.9/24", "dpdk:net_model0@198.19.5.1/24"})
    EXPECT_THAT(error_of([&] { Node{spec}; }), HasSubstr("give an address of eth1"));
  nic.can_isolate = false;
  EXPECT_THAT(error_of([] { Node{kSpec}; }),
              HasSubstr("cannot be isolated: \"not supported\"; use --driver xdp:eth1"));
  EXPECT_THAT(error_of([] { Node{with_settings("vlan=7")}; }), HasSubstr("leave out vlan="));
  EXPECT_THAT(error_of([] { Node{with_settings("mtu=9000")}; }), HasSubstr("ip link set eth1 mtu 9000"));
  nic.shares_kernel_port = false;
  EXPECT_THAT(error_of([] { Node{kSpec}; }), HasSubstr("not in this network namespace"));
  EXPECT_FALSE(nic.took_kernels_traffic);
}

TEST_F(Model, ASharedPortTakesItsFlowsFromTheKernelsVlanAndKeepsItsFlags) {
  share_with_kernel();
  run("ip link set eth1 promisc on allmulticast on");
  nic.kernels_vlan = 7;
  EXPECT_THAT(error_of([] { Node{kSpec}; }), HasSubstr("write vlan=7"));
  near.emplace(with_settings("vlan=7"), PortRange{7000, 7000});
  EXPECT_EQ(nic.last_flow, "vlan 7 198.19.0.1 port 7000 queue 0");
  EXPECT_TRUE(nic.is_promiscuous);
  EXPECT_TRUE(nic.takes_all_groups);
}

TEST_F(Model, ASharedPortSpreadsIpv6OverTheQueuesOfADaemon) {
  share_with_kernel();
  run("ip address add fd00:19::1/64 dev eth1 nodad");
  nic.queues = 2;
  const auto device = open_device({.spec = "dpdk:net_model0@fd00:19::1/64", .is_shared = true, .queues = 2});
  EXPECT_EQ(nic.flows, 0);
  dynamic_cast<EthernetDevice&>(*device).listen_on(7000);
  EXPECT_EQ(nic.last_flow, "vlan 0 fd00:19::1 port 7000 queues 0,1 by port");
  EXPECT_FALSE(nic.is_promiscuous);
  EXPECT_FALSE(nic.takes_all_groups);
}

TEST_F(Model, MlxNamesTheCapabilitiesAndTheInterfaceThatItNeeds) {
  put_empty_folder_at("/sys/bus");
  const std::filesystem::path device = "/sys/bus/pci/devices/0000:3b:00.0";
  const std::string spec = "dpdk:0000:3b:00.0@198.19.0.1/24";
  std::filesystem::create_directories(device / "net/ens1");
  std::filesystem::create_symlink("../../drivers/mlx5_core", device / "driver");
  std::ofstream(device / "net/ens1/flags") << "0x1002\n";
  EXPECT_THAT(error_without({}, spec), HasSubstr("run \"ip link set ens1 up\""));
  std::ofstream(device / "net/ens1/flags") << "0x1003\n";
  for (const int capability : {CAP_NET_RAW, CAP_NET_ADMIN})
    EXPECT_THAT(error_without({capability}, spec), HasSubstr("needs CAP_NET_RAW and CAP_NET_ADMIN"));
}

TEST_F(Model, ASharedPortThatCannotSteerIsRefused) {
  share_with_kernel();
  nic.can_steer = false;
  EXPECT_THAT(error_of([] { Node{kSpec}; }), HasSubstr("cannot steer"));
  EXPECT_FALSE(nic.took_kernels_traffic);
}

TEST_F(Model, AnIxgbeFunctionAsksForNoJumboFramesUnasked) {
  nic.driver = "net_ixgbe_vf";
  nic.parents_mtu = 1500;
  near.emplace(kSpec);
  EXPECT_TRUE(exchanges());
}

TEST_F(Model, AnIxgbeFunctionSaysThatItsParentRefusesTheMtu) {
  nic.driver = "net_ixgbe_vf";
  nic.parents_mtu = 1500;
  EXPECT_THAT(error_of([] { Node{with_settings("mtu=9000")}; }),
              HasSubstr("its parent refuses an MTU of 9000"));
}

TEST_F(Model, APortTakesTheMtuThatItIsGiven) {
  EXPECT_EQ(Node(with_settings("mtu=4000")).info.max_packet, 3972U);
}

TEST_F(Model, IceWithoutItsPackageGetsTheCure) {
  nic.probe_failure = "ice_load_pkg(): failed to search file path";
  EXPECT_THAT(error_of([] { Node{kSpec}; }), HasSubstr("intel/ice/ddp/ice.pkg"));
}

TEST_F(Model, APortAnnouncesItselfAtItsStartAndWhenItsLinkIsBack) {
  expect_announcement([&] { near.emplace(kSpec); });
  testing::internal::CaptureStderr();
  nic.has_link = false;
  poll_for(2500ms);  // past the repeats of the first
  expect_announcement([&] { nic.has_link = true; });
  EXPECT_TRUE(exchanges());
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::MatchesRegex(".*lost its link.*link again\n"));
}

TEST_F(Model, AResetIsMadeWithTheQueueAtRestAndAgainUntilItWorks) {
  near.emplace(kSpec);
  ASSERT_TRUE(exchanges());
  nic.failing_resets = 2;
  expect_announcement([&] { nic.ask_for_reset(); });
  EXPECT_TRUE(exchanges());
  nic.ask_for_reset();
  std::this_thread::sleep_for(300ms);
  EXPECT_EQ(nic.resets, 1) << "for all that it knows, the queue is in the midst of a burst";
  EXPECT_TRUE(exchanges());
  EXPECT_TRUE(eventually([&] { return near->poll(), nic.resets == 2; }));
  EXPECT_EQ(nic.forbidden_calls, 0);
}

TEST_F(Model, EnasWatchdogIsServed) {
  nic.driver = "net_ena";
  near.emplace(kSpec);
  nic.has_hung = true;
  EXPECT_TRUE(exchanges());
  EXPECT_TRUE(eventually([&] { return near->poll(), nic.resets == 1; }));
}

TEST_F(Model, APortThatWasUnpluggedIsLeftAlone) {
  near.emplace(kSpec);
  ASSERT_TRUE(exchanges());
  testing::internal::CaptureStderr();
  nic.unplug();
  poll_for(800ms);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("has failed or was removed"));
  EXPECT_EQ(nic.resets + nic.forbidden_calls, 0);
}

TEST_F(Model, BnxtIsLeftAloneWhileItRecovers) {
  nic.driver = "net_bnxt";
  near.emplace(kSpec);
  nic.begin_recovery();
  poll_for(400ms);
  nic.end_recovery(true);
  EXPECT_TRUE(exchanges());
  testing::internal::CaptureStderr();
  nic.begin_recovery();
  nic.end_recovery(false);
  std::this_thread::sleep_for(200ms);
  poll_for(800ms);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("has failed or was removed"));
  EXPECT_EQ(nic.resets + nic.forbidden_calls, 0);
}

}  // namespace
}  // namespace sluice
