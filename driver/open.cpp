#include "driver/open.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/file_size_limit.hpp"
#include "base/text.hpp"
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

}  // namespace

std::unique_ptr<Device> open_device(const DriverOptions& options) {
  const DriverSpec spec = parse_driver_spec(options.spec);
  const auto udp = [&] { return open_udp(choose_interface(list_interfaces(), spec.interface), options); };
  switch (spec.kind) {
    using enum DriverSpec::Kind;
    case kAuto: {
      auto client = nic::attach(options);
      return client ? std::move(client) : udp();
    }
    case kNic:
      if (auto client = nic::attach(options)) return client;
      throw Error(
          "no `sluice nic` runs in this network namespace; start it (\"systemctl start sluice-nic\"), or use "
          "--driver udp");
    case kUdp: return udp();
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
  const DriverSpec spec = parse_driver_spec(options.spec);
  std::string found;
  if (needs_dpdk(spec.kind)) {
    void* entry = module_entry("dpdk", "DPDK", "sluice_check_driver");
    reinterpret_cast<decltype(&sluice_check_driver)>(entry)(options, found);
    return found;
  }
  Counters unused;
  const std::unique_ptr<Device> device = open_device(options);
  device->open_queue(unused);
  const DeviceInfo& info = device->info();
  return fmt::format("{} at {}, packets of up to {} bytes", info.name, ip_to_string(info.local.ip),
                     info.max_packet);
}

}  // namespace sluice
