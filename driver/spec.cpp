#include "driver/spec.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/ip/locator.hpp"
#include "base/text.hpp"
#include "driver/syntax.hpp"

namespace sluice {
namespace {

constexpr size_t kMaxInterfaceName = 15;
constexpr size_t kMaxDeviceName = 32;

bool only(std::string_view letters, std::string_view text) {
  return text.find_first_not_of(letters) == std::string_view::npos;
}

bool printable(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

bool is_pci_address(std::string_view text) {
  constexpr std::string_view kPattern = "xxxx:xx:xx.x";
  return std::ranges::equal(text, kPattern, [](char letter, char wanted) {
    return wanted == 'x' ? only("0123456789abcdef", {&letter, 1}) : letter == wanted;
  });
}

bool is_virtual_device(std::string_view name) {
  return name.size() <= kMaxDeviceName && name.find('_') != std::string_view::npos &&
         only("abcdefghijklmnopqrstuvwxyz0123456789_", name);
}

InterfaceSpec parse_interface(std::string_view driver, std::string_view text) {
  if (const auto ip = parse_ip(text))
    return {.subnet = Subnet{*ip, static_cast<uint8_t>(8 * ip->on_wire().size())}};
  if (const auto subnet = syntax::subnet(text)) return {.subnet = subnet};
  if (text.size() > kMaxInterfaceName || only("0123456789.", text) || !printable(text) ||
      text.find_first_of("/ ") != std::string_view::npos) {
    throw Error("{0} is neither an interface nor a subnet; write {1}, {1}:eth1 or {1}:10.1.0.0/16",
                in_quotes(text), driver);
  }
  return {.name = std::string(text)};
}

std::string parse_rdma_device(std::string_view text) {
  if (!text.empty() && printable(text) && text.find_first_of("/: ") == std::string_view::npos)
    return std::string(text);
  throw Error("{} is not the name of an RDMA device; write verbs or verbs:mlx5_0", in_quotes(text));
}

std::vector<DeviceSpec> parse_devices(std::string_view text) {
  std::vector<DeviceSpec> devices;
  for (const std::string_view item : syntax::split(text, ";")) devices.push_back(parse_device_spec(item));
  if (devices.empty()) throw Error("the dpdk driver needs a device; name one, as in dpdk:0000:3b:00.1");
  return devices;
}

}  // namespace

std::optional<std::string> DeviceSpec::argument(std::string_view key) const {
  for (const std::string_view item : syntax::split(arguments, ",")) {
    const auto [before, after] = syntax::cut(item, '=');
    if (before == key && after) return std::string(*after);
  }
  return std::nullopt;
}

DeviceSpec parse_device_spec(std::string_view text) {
  const auto [devargs, address] = syntax::cut(text, '@');
  const auto [name, arguments] = syntax::cut(devargs, ',');
  DeviceSpec device{.name = lower_case(name)};
  if (is_pci_address("0000:" + device.name)) device.name.insert(0, "0000:");
  device.is_pci = is_pci_address(device.name);
  if (!printable(devargs) || !(device.is_pci || is_virtual_device(device.name))) {
    throw Error(
        "{} is not a DPDK device; give a PCI address such as 0000:3b:00.1, or a virtual device such as "
        "net_af_packet0,iface=eth1",
        in_quotes(devargs));
  }
  for (const std::string_view item : syntax::split(arguments.value_or(""), ",")) {
    const auto [key, value] = syntax::cut(item, '=');
    device.arguments += value ? fmt::format(",{}={}", key, *value) : fmt::format(",{}", key);
  }
  if (address) {
    device.address = syntax::subnet(*address);
    if (!device.address) {
      throw Error("{} is not an IP address with a prefix length; write it as in {}@10.1.0.7/16",
                  in_quotes(*address), device.name);
    }
  }
  return device;
}

namespace {

DriverSpec parse_rail(std::string_view text) {
  using enum DriverSpec::Kind;
  const auto [given, rest] = syntax::cut(text, ':');
  const std::string name = lower_case(given);
  if (name == "udp")
    return {.kind = kUdp, .interface = rest ? parse_interface(name, *rest) : InterfaceSpec{}};
  if (name == "xdp")
    return {.kind = kXdp, .interface = rest ? parse_interface(name, *rest) : InterfaceSpec{}};
  if (name == "verbs") return {.kind = kVerbs, .rdma_device = rest ? parse_rdma_device(*rest) : ""};
  if (name == "dpdk") return {.kind = kDpdk, .devices = parse_devices(rest.value_or(""))};
  if (name == "nic" && rest) {
    if (rest->starts_with('/')) return {.kind = kNic, .socket_file = std::string(*rest)};
    throw Error("{} is not the full path of a socket; write just nic, or nic:/run/sluice-nic/socket",
                in_quotes(*rest));
  }
  if (name != "auto" && name != "nic" && name != "memif") {
    throw Error(
        "unknown driver {}; use auto, nic, udp[:IFACE], xdp:IFACE, verbs[:DEVICE], memif or dpdk:DEVICE",
        in_quotes(given));
  }
  if (rest) throw Error("the {0} driver takes nothing after its name; write just {0}", name);
  return {.kind = name == "auto" ? kAuto : name == "nic" ? kNic : kMemif};
}

}  // namespace

std::vector<std::string> split_rails(std::string_view text) {
  const auto [driver, rest] = syntax::cut(text, ':');
  if (!rest || rest->starts_with('/') || rest->find('+') == std::string_view::npos)
    return {std::string(text)};
  const std::vector<std::string_view> choices = syntax::split(*rest, ";");
  std::vector<std::string> rails(std::ranges::count(choices.front(), '+') + 1);
  if (rails.size() > kMaxLocators)
    throw Error("{} rails are too many; join at most {}", rails.size(), kMaxLocators);
  for (const std::string_view choice : choices) {
    const std::vector<std::string_view> names = syntax::split(choice, "+");
    if (names.size() != rails.size()) {
      throw Error("{} does not name {} rails; put one on each side of every +, as in udp:eth0+eth1",
                  in_quotes(choice), rails.size());
    }
    for (size_t i = 0; i < rails.size(); i++) {
      if (std::ranges::count(names, names[i]) > 1)
        throw Error("the rail {} is named twice; name it once", in_quotes(names[i]));
      rails[i].append(rails[i].empty() ? std::string(driver) + ":" : ";").append(names[i]);
    }
  }
  return rails;
}

DriverSpec parse_driver_spec(std::string_view text) {
  const std::vector<std::string> rails = split_rails(text);
  for (const std::string& rail : std::span(rails).subspan(1)) parse_rail(rail);
  return parse_rail(rails.front());
}

}  // namespace sluice
