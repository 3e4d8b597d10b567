#include "driver/conf/ports_conf.hpp"

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/conf/conf_file.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/syntax.hpp"

namespace sluice {
namespace {

constexpr std::string_view kExample = "address=10.1.0.7/16 gateway=10.1.0.1";

std::map<std::string, std::string> parse_settings(std::string_view text) {
  std::map<std::string, std::string> settings;
  const auto words = syntax::split(text, " \t=");
  for (size_t i = 0; i < words.size(); i += 2) {
    const std::string key = lower_case(words[i]);
    if (key != "address" && key != "prefix" && key != "gateway" && key != "vlan" && key != "mtu") {
      throw Error("unknown setting {}; use address, prefix, gateway, vlan or mtu", in_quotes(words[i]));
    }
    if (i + 1 == words.size() || !settings.emplace(key, words[i + 1]).second) {
      throw Error("{} needs exactly one value; write {}", key, kExample);
    }
  }
  return settings;
}

uint16_t parse_vlan(std::string_view text) {
  const uint16_t vlan = syntax::number<uint16_t>(text).value_or(0);
  if (vlan >= 1 && vlan <= 4094) return vlan;
  throw Error("{} is not a VLAN; give a number from 1 to 4094", in_quotes(text));
}

uint32_t parse_mtu(std::string_view text) {
  constexpr uint32_t kLeast = 1280;
  const uint32_t mtu = syntax::number<uint32_t>(text).value_or(0);
  if (mtu >= kLeast && mtu <= kMaxMtu) return mtu;
  throw Error("{} is not an MTU that Sluice takes; give a number from {} to {}", in_quotes(text), kLeast,
              kMaxMtu);
}

PortAddress parse_address(std::string_view text) {
  auto settings = parse_settings(text);
  std::string address = settings["address"];
  if (settings.contains("prefix")) address += "/" + settings["prefix"];
  const auto subnet = syntax::subnet(address);
  if (!subnet) {
    throw Error("{} is not an IP address with a prefix length; write {}", in_quotes(address), kExample);
  }
  const uint16_t vlan = settings.contains("vlan") ? parse_vlan(settings["vlan"]) : 0;
  const uint32_t mtu = settings.contains("mtu") ? parse_mtu(settings["mtu"]) : 0;
  if (!settings.contains("gateway")) return {.subnet = *subnet, .vlan = vlan, .mtu = mtu};
  const auto gateway = parse_ip(settings["gateway"]);
  if (!gateway || !(subnet->contains(*gateway) || (subnet->ip.is_ipv6() && gateway->is_link_local()))) {
    throw Error("the gateway {} is not an address in {}; give one that is", in_quotes(settings["gateway"]),
                address);
  }
  return {*subnet, *gateway, vlan, mtu};
}

}  // namespace

PortAddress find_port_address(std::string_view conf, const DeviceSpec& device) {
  std::map<std::string, PortAddress> ports;
  for_each_conf_line(kPortsConf, conf, [&](std::string_view line) {
    const std::string_view first = line.substr(0, line.find_first_of(" \t"));
    const DeviceSpec listed = parse_device_spec(first);
    if (!ports.emplace(listed.text(), parse_address(line.substr(first.size()))).second) {
      throw Error("{} is listed twice; remove one of its lines", listed.text());
    }
  });
  for (const std::string& key : {device.text(), device.name}) {
    if (ports.contains(key)) return ports.at(key);
  }
  throw Error("{0} has no address; write dpdk:{0}@10.1.0.7/16, or add the line \"{0} {1}\" to {2}",
              device.text(), kExample, kPortsConf);
}

PortAddress port_address(const DeviceSpec& device) {
  if (device.address) return {*device.address};
  return find_port_address(read_conf_file(kPortsConf), device);
}

}  // namespace sluice
