#include "stack/host/datagram_driver.hpp"

#include "driver/open.hpp"
#include "driver/wrap/capture.hpp"
#include "driver/wrap/faults.hpp"
#include "stack/host/own_file.hpp"
#include "stack/net/ethernet_port.hpp"

namespace sluice {

std::unique_ptr<Driver> open_datagram_driver(const Settings& settings, Counters& counters) {
  std::unique_ptr<Driver> driver = open_driver(settings.driver, counters);
  const DriverInfo device = driver->info();
  if (settings.faults) driver = with_faults(std::move(driver), *settings.faults, counters);
  if (const auto file = own_file(settings.capture_folder, device.local, "pcap"); !file.empty()) {
    driver = with_capture(std::move(driver), file, settings.capture_size, net::write_synthetic_headers);
  }
  if (device.layer == Layer::kEthernet) driver = net::over_ethernet(std::move(driver), counters);
  return driver;
}

}  // namespace sluice
