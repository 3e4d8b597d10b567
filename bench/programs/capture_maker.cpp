// capture_maker FRAMES PAYLOAD: prints a pcap of 16 ranks that stream in pairs, as a mirror port would see
// it. Every eighth frame is acknowledged, and one in a thousand is lost and resent. Checksums and CRCs hold.
#include <cstdio>
#include <string>
#include <vector>

#include "stack/net/frames.hpp"
#include "stack/wire/packet.hpp"

namespace {

using namespace sluice;

constexpr uint32_t kRanks = 16;

struct Rank {
  uint64_t number = 0;
  uint32_t offset = 0;
};

void print(Bytes bytes) { std::fwrite(bytes.data(), 1, bytes.size(), stdout); }

void print_frame(uint64_t microseconds, uint32_t rank, wire::Header header, size_t payload) {
  static std::array<std::byte, net::kIpv4DatagramHeaders + wire::kMaxPacket> space;
  const SocketAddress from{0x0a010001 + rank, 40000};
  const SocketAddress to{0x0a010001 + (rank ^ 1), 40000};
  header.connection = rank;
  header.length = static_cast<uint16_t>(wire::kOverhead + payload);
  const MutableBytes all = std::span(space).first(net::kIpv4DatagramHeaders + header.length);
  const MutableBytes packet = all.last(header.length);
  store(packet.data(), header);
  wire::write_crc(packet);
  net::write_synthetic_headers(all, from, to, packet);
  const MutableBytes udp = all.last(net::UdpView::kSize + packet.size());
  net::Checksum sum;
  sum.add(from.ip.ipv4())
      .add(to.ip.ipv4())
      .add(net::kProtocolUdp)
      .add(static_cast<uint32_t>(udp.size()))
      .add(udp);
  net::store_be16(&udp[6], sum.value());
  const auto size = static_cast<uint32_t>(all.size());
  print(bytes_of(std::array{static_cast<uint32_t>(1 + microseconds / 1'000'000),
                            static_cast<uint32_t>(microseconds % 1'000'000), size, size}));
  print(all);
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return 2;
  const uint64_t frames = std::strtoull(words[1], nullptr, 10);
  const size_t payload =
      std::min<size_t>(std::strtoul(words[2], nullptr, 10), wire::kMaxPacket - wire::kOverhead);
  print(bytes_of(std::array<uint32_t, 6>{0xa1b2c3d4, 0x40002, 0, 0, 1 << 18, 1}));
  std::array<Rank, kRanks> ranks;
  for (uint64_t i = 0; i < frames; i++) {
    const auto index = static_cast<uint32_t>(i / 9 % kRanks);
    Rank& sender = ranks[index];
    Rank& receiver = ranks[index ^ 1];
    if (i % 9 == 8) {
      print_frame(i, index ^ 1, {.ack = static_cast<uint32_t>(sender.number), .number = receiver.number++},
                  0);
      continue;
    }
    const bool is_resend = i % 1000 == 999;
    sender.number += is_resend;
    print_frame(i, index,
                {.type = wire::PacketType::kBulk,
                 .flags = is_resend ? wire::Header::kResend : uint8_t{0},
                 .ack = static_cast<uint32_t>(receiver.number),
                 .number = sender.number++,
                 .offset = sender.offset},
                payload);
    sender.offset += payload;
  }
  return std::fflush(stdout) == 0 ? 0 : 1;
}
