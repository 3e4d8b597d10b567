#include "driver/conf/ports_conf.hpp"
#include "driver/host/interfaces.hpp"
#include "tests/unit/driver/support.hpp"

namespace sluice {
namespace {

// Each text, with a part of the one line that refuses it.
void expect_refusals(const std::function<void(const std::string&)>& parse,
                     const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& each : cases) {
    const std::string message = error_of([&] { parse(each.first); });
    EXPECT_THAT(message, HasSubstr(each.second)) << each.first;
    EXPECT_EQ(message.find_first_of("\n\x1b"), std::string::npos) << each.first;
  }
}

TEST(Options, FaultsAsPeopleTypeThem) {
  const Faults faults = parse_faults(" Loss = 1 %,corrupt=0.1%, DUPLICATE=100%,reorder=0,seed=7,\r\n");
  EXPECT_DOUBLE_EQ(faults.loss, 0.01);
  EXPECT_DOUBLE_EQ(faults.corrupt, 0.001);
  EXPECT_EQ(faults.duplicate, 1);
  EXPECT_EQ(faults.reorder, 0);
  EXPECT_EQ(faults.seed, 7U);
  expect_refusals(parse_faults, {{"loss=0.01", "percent sign"},
                                 {"loss=101%", "0% to 100%"},
                                 {"loss=-1%", "0% to 100%"},
                                 {"loss=nan%", "0% to 100%"},
                                 {"loss=1%%", "0% to 100%"},
                                 {"loss", "not a percentage"},
                                 {"de\nlay=1%", "unknown fault"},
                                 {"seed=-1", "whole number"},
                                 {"loss=1%,loss=2%", "twice"}});
}

TEST(Options, PortRanges) {
  EXPECT_THAT(parse_port_range(" 7000 - 7099\n"), testing::FieldsAre(7000, 7099));
  EXPECT_THAT(parse_port_range("65535"), testing::FieldsAre(65535, 65535));
  expect_refusals(
      parse_port_range,
      {{"", "1 to 65535"}, {"0", "1 to"}, {"1-65536", "1 to"}, {"7-", "1 to"}, {"9-8", "write 8-9"}});
}

TEST(Options, DriverSpecs) {
  EXPECT_EQ(parse_driver_spec(" MemIf\r\n").kind, DriverSpec::Kind::kMemif);
  EXPECT_EQ(parse_driver_spec("UDP: Eth0.100").interface.name, "Eth0.100");
  EXPECT_EQ(parse_driver_spec("udp:10.1.0.0/16").interface.subnet, (Subnet{0x0a010000, 16}));
  EXPECT_EQ(parse_driver_spec("XDP: eth1").kind, DriverSpec::Kind::kXdp);
  EXPECT_EQ(parse_driver_spec("Verbs: mlx5_0").rdma_device, "mlx5_0");
  const auto devices = parse_driver_spec("dpdk:3B:00.1; net_af_packet0, iface = eth1 @10.1.0.7/16;").devices;
  ASSERT_EQ(devices.size(), 2U);
  EXPECT_THAT(devices[0], testing::FieldsAre("0000:3b:00.1", "", true, std::nullopt));
  EXPECT_THAT(devices[1], testing::FieldsAre("net_af_packet0", ",iface=eth1", false, Subnet{0x0a010007, 16}));
  expect_refusals(parse_driver_spec, {{"", "unknown driver"},
                                      {"tcp\x1b", "unknown driver"},
                                      {"memif:0", "nothing after"},
                                      {"udp:", "neither"},
                                      {"udp:10.1.0.0/33", "neither"},
                                      {"udp:10.1.0", "neither"},
                                      {"xdp:10.1", "write xdp, xdp:eth1"},
                                      {"verbs:mlx5_0:1", "write verbs or"},
                                      {"dpdk", "needs a device"},
                                      {"dpdk:eth1", "net_af_packet0,iface=eth1"},
                                      {"dpdk:net_null0,a\nb", "not a DPDK device"},
                                      {"dpdk:net_null0@10.1.0.7", "prefix length"}});
}

TEST(Options, PortsConf) {
  const std::string conf =
      "\xef\xbb\xbf# ports\r\n\r\n3B:00.1 Address = 10.1.0.7/16\tgateway=10.1.0.1 VLAN=7 # first\r\n"
      "net_af_packet0,iface=eth1 address=10.2.0.7 prefix=24";
  EXPECT_THAT(find_port_address(conf, parse_device_spec("0000:3b:00.1,queues=1")),
              testing::FieldsAre(Subnet{0x0a010007, 16}, 0x0a010001U, 7, 0U));
  EXPECT_THAT(find_port_address(conf, parse_device_spec("net_af_packet0,iface=eth1")),
              testing::FieldsAre(Subnet{0x0a020007, 24}, 0U, 0, 0U));
  EXPECT_EQ(
      find_port_address("net_null0 address=10.1.0.7/16 MTU = 4000\r\n", parse_device_spec("net_null0")).mtu,
      4000U);
  expect_refusals([](const auto& text) { find_port_address(text, parse_device_spec("net_null0")); },
                  {{conf, "net_null0 has no address"},
                   {"\nnet_null0 address=10.1.0.7", "line 2: \"10.1.0.7\" is not"},
                   {"net_null0 address=10.1.0.7/16 mtu=9216", "from 1280 to 9000"},
                   {"net_null0 address=10.1.0.7/16 gateway=10.2.0.1", "gateway"},
                   {"net_null0 address=", "one value"},
                   {"net_null0 address=10.1.0.7/16 vlan=4095", "1 to 4094"},
                   {"net_null0 speed=9000", "unknown setting"},
                   {conf + "\n3b:00.1 address=10.1.0.8/16", "twice"}});
}

Interface live(const std::string& name, uint32_t ip, std::optional<uint32_t> metric = {}) {
  return {name, ip, 1500, true, true, name == "lo", metric};
}

TEST(InterfaceChoice, PrefersTheDefaultRouteThenTheFirstThenLoopback) {
  std::vector<Interface> all = {live("lo", 0x7f000001), live("docker0", 0xac110001, 0),
                                live("br-0123456789ab", 0xac120001), live("bare0", 0),
                                live("unplugged0", 9, 0)};
  all.back().carrier = false;
  EXPECT_EQ(choose_interface(all, {}).name, "lo");
  all.push_back(live("br-data", 0x0a010001));
  all.push_back(live("eth1", 0x0a020001));
  EXPECT_EQ(choose_interface(all, {}).name, "br-data");
  all.push_back(live("wlan0", 0x0a030001, 600));
  all.push_back(live("eth2", 0x0a040001, 100));
  EXPECT_EQ(choose_interface(all, {}).name, "eth2");

  EXPECT_EQ(choose_interface(all, {.name = "docker0"}).ip, 0xac110001);
  EXPECT_EQ(choose_interface(all, {.subnet = Subnet{0x0a020000, 16}}).name, "eth1");
  EXPECT_EQ(choose_interface(all, {.subnet = Subnet{0, 0}}).name, "eth2");
}

TEST(InterfaceChoice, SaysWhyNoneFits) {
  std::vector<Interface> all = {live("docker0", 0xac110001), live("bare0", 0), live("down0", 1)};
  all.back().up = false;
  expect_refusals([&](const auto& text) { choose_interface(all, parse_driver_spec(text).interface); },
                  {{"udp", "container bridges aside"},
                   {"udp:eth9", "use udp:docker0 (172.17.0.1)"},
                   {"udp:bare0", "no IP address"},
                   {"udp:down0", "ip link set down0 up"},
                   {"udp:10.0.0.0/8", "10.0.0.0/8"}});
}

}  // namespace
}  // namespace sluice
