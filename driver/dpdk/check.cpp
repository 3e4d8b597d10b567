#include "driver/dpdk/eal.hpp"
#include "driver/dpdk/pci/device.hpp"
#include "driver/module.hpp"

void sluice_check_driver(const sluice::DriverOptions& options, std::string& found) {
  using namespace sluice;
  const DriverSpec spec = parse_driver_spec(options.spec);
  if (spec.kind == DriverSpec::Kind::kMemif) {
    dpdk::require_device_driver("net_memif");
    found = "DPDK starts, and can join two ranks of this host";
  }
  for (const DeviceSpec& device : spec.devices) {
    found.append(found.empty() ? "" : "; ").append(dpdk::check_device(device));
  }
}
