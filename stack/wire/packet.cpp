#include "stack/wire/packet.hpp"

#include "stack/wire/crc32c.hpp"
#include "stack/wire/handshake.hpp"

namespace sluice::wire {
namespace {

uint32_t stored_crc(Bytes packet) { return load<uint32_t>(packet.last(kCrcSize).data()); }

// If the CRC holds with the right magic, version and length put back, the packet is ours and was damaged
// there.
[[gnu::cold]] bool damaged_in_preamble(Bytes datagram) {
  if (datagram.size() < kOverhead || datagram.size() > kMaxPacket) return false;
  auto header = load<Header>(datagram.data());
  header.magic = kMagic;
  header.length = static_cast<uint16_t>(datagram.size());
  const Bytes rest = datagram.subspan(kHeaderSize, datagram.size() - kHeaderSize - kCrcSize);
  for (header.version = kOldestVersion; header.version <= kVersion; header.version++) {
    if (crc32c(rest, crc32c(bytes_of(header))) == stored_crc(datagram)) return true;
  }
  return false;
}

}  // namespace

Verdict check_preamble(Bytes datagram) {
  if (datagram.size() < offsetof(Header, type) ||
      std::memcmp(datagram.data(), kMagic.data(), kMagic.size()) != 0) {
    [[unlikely]] return Verdict::kForeign;
  }
  const auto version = load<uint8_t>(datagram.data() + offsetof(Header, version));
  if (version < kOldestVersion || version > kVersion) [[unlikely]]
    return Verdict::kForeign;
  if (datagram.size() < kOverhead) [[unlikely]]
    return Verdict::kMalformed;
  const size_t length = load<uint16_t>(datagram.data() + offsetof(Header, length));
  return length >= kOverhead && length <= datagram.size() ? Verdict::kOk : Verdict::kMalformed;
}

Verdict check_packet(Bytes datagram) {
  if (const Verdict verdict = check_preamble(datagram); verdict != Verdict::kOk) [[unlikely]] {
    return damaged_in_preamble(datagram) ? Verdict::kBadCrc : verdict;
  }
  const Bytes packet = datagram.first(load<uint16_t>(datagram.data() + offsetof(Header, length)));
  return crc32c(packet.first(packet.size() - kCrcSize)) == stored_crc(packet) ? Verdict::kOk
                                                                              : Verdict::kBadCrc;
}

bool PacketView::well_formed() const {
  const size_t body = bytes_.size() - kOverhead;
  const size_t sack = header().sack_size;
  if (header().version == 1 && header().flags >= Header::kMarked) return false;
  if (sack != 0 && (sack > body || sack % 8 != 0 || sack < 16 || sack > SackView::kMaxSize)) return false;
  const auto is_handshake_of = [&](size_t fixed) {
    if (header().flags != 0 || sack != 0 || body < fixed) return false;
    fixed += host_name_size_of(*this);
    if (body < fixed || (body - fixed) % sizeof(Locator) != 0) return false;
    const size_t locators = (body - fixed) / sizeof(Locator);
    return header().version == 1 ? locators == 0 : locators > 0 && locators <= kMaxLocators;
  };
  switch (header().type) {
    case PacketType::kHello: return is_handshake_of(sizeof(Hello));
    case PacketType::kWelcome: return is_handshake_of(sizeof(Welcome));
    case PacketType::kAck: return body == sack;
    case PacketType::kPing: return true;
    case PacketType::kOrdered:
    case PacketType::kBulk: return body > sack;
  }
  return false;
}

void write_crc(MutableBytes packet) {
  store(packet.last(kCrcSize).data(), crc32c(packet.first(packet.size() - kCrcSize)));
}

}  // namespace sluice::wire
