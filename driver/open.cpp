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

struct Module {
  std::string_view name;
  std::string_view library;
  std::string_view option;  // of CMake
  bool is_built;
};
constexpr Module kDpdkModule{"dpdk", "DPDK", "SLUICE_WITH_DPDK", SLUICE_HAS_DPDK};
constexpr Module kXdpModule{"xdp", "libbpf", "SLUICE_WITH_XDP", SLUICE_HAS_XDP};
constexpr Module kVerbsModule{"verbs", "rdma-core", "SLUICE_WITH_VERBS", SLUICE_HAS_VERBS};

void* module_entry(const Module& module, const char* symbol) {
  if (!module.is_built) {
    throw Error("this Sluice was built without {}; build it with -D{}=ON, or use --driver udp",
                module.library, module.option);
  }
  // Never closed: DPDK starts once in a process, and its thread runs until the end.
  void* loaded = dlopen(module_path(module.name).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = loaded != nullptr ? dlsym(loaded, symbol) : nullptr;
  if (entry == nullptr) {
    throw Error("cannot load the {} driver: {}; install {} and the whole of Sluice, or use --driver udp",
                module.name, in_quotes(dlerror()), module.library);
  }
  return entry;
}

std::unique_ptr<Device> open_module(const Module& module, const DriverOptions& options) {
  void* entry = module_entry(module, "sluice_open_device");
  const FileSizeSignalGuard guard;  // DPDK keeps its huge pages in files
  return std::unique_ptr<Device>(reinterpret_cast<decltype(&sluice_open_device)>(entry)(options));
}

// Null unless the driver takes a device for itself, and so cannot be checked by opening it.
const Module* exclusive_module(DriverSpec::Kind kind) {
  using enum DriverSpec::Kind;
  return kind == kXdp ? &kXdpModule : kind == kMemif || kind == kDpdk ? &kDpdkModule : nullptr;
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
  if (const Module* module = exclusive_module(parse_driver_spec(options.spec).kind)) {
    void* entry = module_entry(*module, "sluice_check_driver");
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
  const auto port = static_cast<uint16_t>(
      rails.size() == 1 || options.is_shared ? 0 : UdpSocket({}, options.ports).local().port);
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
  for (auto& more : nic::attach_other_rails(*devices.front(), rails.front()))
    devices.push_back(std::move(more));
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
      if (!spec.socket_file.empty()) {
        throw Error(
            "no `sluice nic` listens at {}; start it with --socket, and mount that file's folder here",
            in_quotes(spec.socket_file));
      }
      throw Error(
          "no `sluice nic` runs in this network namespace; start it (\"systemctl start sluice-nic\"), or use "
          "--driver udp");
    case kUdp: return open_udp(spec.interface, options);
    case kVerbs: return open_module(kVerbsModule, options);
    case kXdp: return open_module(kXdpModule, options);
    case kMemif:
    case kDpdk: break;
  }
  return open_module(kDpdkModule, options);
}

bool is_built(DriverSpec::Kind kind) {
  const Module* module = kind == DriverSpec::Kind::kVerbs ? &kVerbsModule : exclusive_module(kind);
  return module == nullptr || module->is_built;
}

std::unique_ptr<Device> open_pcap_pmd(const std::string& path) {
  void* entry = module_entry(kDpdkModule, "sluice_open_pcap_pmd");
  return std::unique_ptr<Device>(reinterpret_cast<decltype(&sluice_open_pcap_pmd)>(entry)(path));
}

std::string check_driver(const DriverOptions& options) {
  std::string found;
  for (const DriverOptions& rail : options_of_rails(options))
    found += (found.empty() ? "" : "; ") + check_rail(rail);
  return found;
}

}  // namespace sluice
