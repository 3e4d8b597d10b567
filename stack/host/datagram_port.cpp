#include "stack/host/datagram_port.hpp"

#include "driver/open.hpp"
#include "driver/wrap/capture.hpp"
#include "driver/wrap/faults.hpp"
#include "stack/host/own_file.hpp"
#include "stack/net/ethernet_port.hpp"

namespace sluice {
namespace {

std::unique_ptr<Queue> open_datagram_queue(Device& device, const Settings& settings, Counters& counters) {
  const DeviceInfo& info = device.info();
  std::unique_ptr<Queue> queue = device.open_queue(counters);
  if (settings.faults) queue = with_faults(std::move(queue), *settings.faults, counters);
  if (const auto file = own_file(settings.capture_folder, info.local, "pcap"); !file.empty()) {
    queue = with_capture(std::move(queue), info, file, settings.capture_size, net::write_synthetic_headers);
  }
  if (info.layer == Layer::kEthernet) queue = net::over_ethernet(std::move(queue), info, counters);
  return queue;
}

}  // namespace

DatagramPort::DatagramPort(const Settings& settings, Counters& counters)
    : device(open_device(settings.driver)),
      info(device->info().layer == Layer::kEthernet ? net::datagram_info(device->info()) : device->info()),
      queue(open_datagram_queue(*device, settings, counters)) {}

}  // namespace sluice
