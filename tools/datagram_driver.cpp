#include "tools/datagram_driver.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "driver/capture.hpp"
#include "driver/faults.hpp"
#include "driver/open.hpp"
#include "stack/net/ethernet_port.hpp"

namespace sluice::tools {
namespace {

std::filesystem::path capture_file(const std::filesystem::path& folder, SocketAddress local) {
  std::error_code shows_when_the_file_is_made;
  std::filesystem::create_directories(folder, shows_when_the_file_is_made);
  return folder / fmt::format("{}-{}-{}.pcap", ip_to_string(local.ip), local.port, getpid());
}

}  // namespace

std::unique_ptr<Driver> open_datagram_driver(const Settings& settings, Counters& counters) {
  std::unique_ptr<Driver> driver = open_driver(settings.driver, counters);
  const DriverInfo device = driver->info();
  if (settings.faults) driver = with_faults(std::move(driver), *settings.faults, counters);
  if (!settings.capture_folder.empty()) {
    driver = with_capture(std::move(driver), capture_file(settings.capture_folder, device.local),
                          settings.capture_size, net::write_synthetic_headers);
  }
  if (device.layer == Layer::kEthernet) driver = net::over_ethernet(std::move(driver), counters);
  return driver;
}

}  // namespace sluice::tools
