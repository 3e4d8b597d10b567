#include "driver/open.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/file_size_limit.hpp"
#include "base/text.hpp"
#include "driver/conf/site_default.hpp"
#include "driver/host/fabric.hpp"
#include "driver/host/udp_socket.hpp"
#include "driver/module.hpp"
#include "driver/nic/client.hpp"
#include "driver/spec.hpp"
#include "driver/udp/udp.hpp"

namespace sluice {
namespace {

// This code is linked into programs in PREFIX/bin and PREFIX/tests, and into libraries in PREFIX/lib and
// PREFIX/lib/libfabric.
std::filesystem::path module_path(std::string_view name) {
  static const char anchor = 0;
  Dl_info unused{};
  link_map* self = nullptr;
  dladdr1(&anchor, &unused, reinterpret_cast<void**>(&self), RTLD_DL_LINKMAP);
  const bool in_program = self->l_name[0] == '\0';
  auto folder = std::filesystem::weakly_canonical(in_program ? "/proc/self/exe" : self->l_name).parent_path();
  if (folder.filename() == "libfabric") folder = folder.parent_path();
  if (in_program) folder = folder.parent_path() / "lib";
  return folder / "sluice" / fmt::format("libsluice-{}.so", name);
}

void* module_entry(std::string_view name, std::string_view library, const char* symbol) {
  // Never closed: DPDK starts once in a process, and its thread runs until the end.
  void* module = dlopen(module_path(name).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module != nullptr ? dlsym(module, symbol) : nullptr;
  if (entry == nullptr) {
    throw Error("cannot load the {} driver: {}; install {} and the whole of Sluice, or use --driver udp",
                name, in_quotes(dlerror()), library);
  }
  return entry;
}

std::unique_ptr<Device> open_module(std::string_view name, std::string_view library,
                                    const DriverOptions& options) {
  void* entry = module_entry(name, library, "sluice_open_device");
  const FileSizeSignalGuard guard;  // DPDK keeps its huge pages in files
  return std::unique_ptr<Device>(reinterpret_cast<decltype(&sluice_open_device)>(entry)(options));
}

bool needs_dpdk(DriverSpec::Kind kind) {
  using enum DriverSpec::Kind;
  return kind == kMemif || kind == kDpdk || kind == kXdp;
}

std::unique_ptr<Device> open_udp(const InterfaceSpec& wanted, const DriverOptions& options) {
  const std::vector<Interface> all = list_interfaces();
  if (!wanted.is_named()) return open_udp(interfaces_to_offer(all), options);
  Interface named = choose_interface(all, wanted);
  if (options.is_rail) examine_link(named);
  return open_udp({&named, 1}, options);
}

std::vector<DriverOptions> options_of_rails(const DriverOptions& options) {
  const std::vector<std::string> specs = split_rails(with_site_default(options.spec));
  std::vector<DriverOptions> rails(specs.size(), options);
  for (size_t i = 0; i < specs.size(); i++) {
    rails[i].spec = specs[i];
    rails[i].is_rail = specs.size() > 1;
  }
  return rails;
}

std::string check_rail(const DriverOptions& options) {
  std::string found;
  if (needs_dpdk(parse_driver_spec(options.spec).kind)) {
    void* entry = module_entry("dpdk", "DPDK", "sluice_check_driver");
    reinterpret_cast<decltype(&sluice_check_driver)>(entry)(options, found);
    return found;
  }
  Counters unused;
  const std::unique_ptr<Device> device = open_device(options);
  device->open_queue(unused);
  const DeviceInfo& info = device->info();
  return fmt::format("{} at {}, packets of up to {} bytes", info.name, to_string(info.local.ip),
                     info.max_packet);
}

}  // namespace

std::vector<std::unique_ptr<Device>> open_rails(const DriverOptions& options) {
  std::vector<DriverOptions> rails = options_of_rails(options);
  // A port that is free on every address.
  const auto port = static_cast<uint16_t>(rails.size() == 1 ? 0 : UdpSocket({}, options.ports).local().port);
  std::vector<std::unique_ptr<Device>> devices;
  for (DriverOptions& rail : rails) {
    rail.preferred_port = devices.empty() ? port : static_cast<uint16_t>(devices.front()->info().local.port);
    std::unique_ptr<Device> device = open_device(rail);
    for (const auto& other : devices) {
      if (other->info().local.ip == device->info().local.ip)
        throw Error("two rails have the address {}; name interfaces with different ones",
                    to_string(other->info().local.ip));
    }
    devices.push_back(std::move(device));
  }
  for (auto& more : nic::attach_other_rails(*devices.front(), options)) devices.push_back(std::move(more));
  return devices;
}

std::unique_ptr<Device> open_device(const DriverOptions& options) {
  const DriverSpec spec = parse_driver_spec(options.spec);
  switch (spec.kind) {
    using enum DriverSpec::Kind;
    case kAuto: {
      auto client = nic::attach(options);
      return client ? std::move(client) : open_udp(spec.interface, options);
    }
    case kNic:
      if (auto client = nic::attach(options)) return client;
      throw Error(
          "no `sluice nic` runs in this network namespace; start it (\"systemctl start sluice-nic\"), or use "
          "--driver udp");
    case kUdp: return open_udp(spec.interface, options);
    case kVerbs: return open_module("verbs", "rdma-core", options);
    case kMemif:
    case kXdp:
    case kDpdk: break;
  }
  return open_module("dpdk", "DPDK", options);
}

std::unique_ptr<Device> open_pcap_pmd(const std::string& path) {
  void* entry = module_entry("dpdk", "DPDK", "sluice_open_pcap_pmd");
  return std::unique_ptr<Device>(reinterpret_cast<decltype(&sluice_open_pcap_pmd)>(entry)(path));
}

std::string check_driver(const DriverOptions& options) {
  std::string found;
  for (const DriverOptions& rail : options_of_rails(options))
    found += (found.empty() ? "" : "; ") + check_rail(rail);
  return found;
}

}  // namespace sluice
