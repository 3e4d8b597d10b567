#include "driver/module.hpp"

#include "driver/dpdk/memif/memif.hpp"
#include "driver/dpdk/pcap_port.hpp"
#include "driver/dpdk/pci/device.hpp"

sluice::Device* sluice_open_device(const sluice::DriverOptions& options) {
  using namespace sluice;
  const DriverSpec spec = parse_driver_spec(options.spec);
  if (spec.kind == DriverSpec::Kind::kMemif) return dpdk::open_memif(options).release();
  return dpdk::open_free_device(spec.devices, options).release();
}

sluice::Device* sluice_open_pcap_pmd(const std::string& path) {
  return sluice::dpdk::open_pcap_port(path).release();
}
