// An Ethernet port takes any frames, and what it passes up lies inside them.
#include <fuzzer/FuzzedDataProvider.h>

#include "stack/net/ethernet_port.hpp"
#include "tests/unit/fake_queue.hpp"

namespace sluice {
namespace {

// The address whose last two bytes differ from that one's by these bits.
IpAddress beside(IpAddress ip, uint16_t bits) {
  auto words = std::bit_cast<std::array<uint16_t, 8>>(ip);
  words.back() ^= __builtin_bswap16(bits);
  return std::bit_cast<IpAddress>(words);
}

void feed_port(IpAddress local, const uint8_t* data, size_t size) {
  constexpr MacAddress kMac{2, 0, 0, 0, 0, 1};
  const DeviceInfo device{.layer = Layer::kEthernet,
                          .local = {local, 7000},
                          .max_packet = 1514,
                          .prefix_length = 24,
                          .mac = kMac};
  auto fake = std::make_unique<FakeQueue>(device.max_packet);
  FakeQueue& wire = *fake;
  Counters counters;
  const std::unique_ptr<Queue> port = net::over_ethernet(std::move(fake), device, counters);

  FuzzedDataProvider input(data, size);
  while (input.remaining_bytes() > 0) {
    Buffer frame = input.ConsumeBytes<std::byte>(input.ConsumeIntegral<uint8_t>());
    // Few random frames would get past the IPv4 checksum.
    if (frame.size() >= net::kIpv4DatagramHeaders && input.ConsumeBool()) {
      std::byte* ip = &frame[net::EthernetView::kSize];
      net::store_be16(ip + 10, 0);
      net::store_be16(ip + 10, net::Checksum().add(Bytes(ip, net::Ipv4View::kSize)).value());
    }
    wire.arriving.push_back(std::move(frame));
    for (const PacketBuffer& packet : port->receive().packets) std::memset(packet.data, 0, packet.size);

    PacketBuffer& out = port->transmit(0).front();
    out.size = 8;
    out.peer = {beside(local, input.ConsumeIntegral<uint16_t>()), 1};
    port->transmit(1);
  }
}

}  // namespace
}  // namespace sluice

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const char* local : {"10.0.0.1", "fd00::1"})
    sluice::feed_port(sluice::parse_ip(local).value(), data, size);
  return 0;
}
