#include "stack/host/datagram_port.hpp"

#include "driver/open.hpp"
#include "driver/wrap/capture.hpp"
#include "driver/wrap/faults.hpp"
#include "driver/wrap/rails.hpp"
#include "stack/host/own_file.hpp"
#include "stack/net/ethernet_port.hpp"

namespace sluice {
namespace {

DeviceInfo datagram_info_of(const Device& device) {
  DeviceInfo info =
      device.info().layer == Layer::kEthernet ? net::datagram_info(device.info()) : device.info();
  if (info.attachment.locators.empty()) info.attachment.locators = {info.locator()};
  return info;
}

FrameHeaders synthetic_headers_for(Device& device) {
  if (device.info().layer == Layer::kEthernet) return nullptr;
  return [&device](MutableBytes room, const PacketBuffer& packet, bool is_incoming) {
    const SocketAddress own = device.local_end(packet.peer.ip, is_incoming ? 0 : packet.source_port);
    return net::write_synthetic_headers(room, is_incoming ? packet.peer : own,
                                        is_incoming ? own : packet.peer, packet.bytes());
  };
}

}  // namespace

DatagramPort::DatagramPort(const Settings& settings, Counters& counters) {
  std::vector<std::unique_ptr<Device>> rails = open_rails(settings.driver);
  const auto path = own_file(settings.capture_folder, rails.front()->info().local, "pcap");
  const auto file = path.empty() ? nullptr : std::make_shared<CaptureFile>(path, settings.capture_size);
  const auto open_datagram_queue = [file = std::weak_ptr(file), faults = settings.faults](
                                       Device& rail, Counters& its_counters) {
    std::unique_ptr<Queue> frames = rail.open_queue(its_counters);
    if (faults) frames = with_faults(std::move(frames), *faults, its_counters);
    if (!file.expired()) frames = with_capture(std::move(frames), file.lock(), synthetic_headers_for(rail));
    if (rail.info().layer == Layer::kDatagram) return frames;
    return net::over_ethernet(std::move(frames), rail.info(), its_counters);
  };
  std::vector<DeviceInfo> infos;
  infos.reserve(rails.size());
  for (const auto& rail : rails) infos.push_back(datagram_info_of(*rail));
  const bool is_one = rails.size() == 1;
  device = is_one ? std::move(rails.front()) : join_devices(std::move(rails), infos, open_datagram_queue);
  info = datagram_info_of(*device);
  queue = is_one ? open_datagram_queue(*device, counters) : device->open_queue(counters);
}

}  // namespace sluice
