#include "driver/module.hpp"

#include "driver/dpdk/memif/memif.hpp"
#include "driver/dpdk/pcap_port.hpp"
#include "driver/dpdk/pci/device.hpp"
#include "driver/dpdk/xdp/xdp.hpp"

sluice::Driver* sluice_open_driver(const sluice::DriverOptions& options, sluice::Counters& counters) {
  using namespace sluice;
  const DriverSpec spec = parse_driver_spec(options.spec);
  if (spec.kind == DriverSpec::Kind::kMemif) return dpdk::open_memif(options, counters).release();
  if (spec.kind == DriverSpec::Kind::kXdp) {
    return dpdk::open_xdp(choose_interface(list_interfaces(), spec.interface), options, counters).release();
  }
  return dpdk::open_free_device(spec.devices, options, counters).release();
}

sluice::Driver* sluice_open_pcap_pmd(const std::string& path) {
  return sluice::dpdk::open_pcap_port(path).release();
}
