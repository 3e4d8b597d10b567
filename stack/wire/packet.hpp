#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/bytes.hpp"
#include "base/time.hpp"

// A packet is: header, selective ack, payload, tag, CRC. docs/design/protocol.md defines each field.
namespace sluice::wire {

inline constexpr std::array<char, 3> kMagic = {'S', 'L', 'U'};
inline constexpr uint8_t kVersion = 2;
// Captures may hold any version from this one on. Each has only added to the one before.
inline constexpr uint8_t kOldestVersion = 1;

enum class PacketType : uint8_t {
  kHello = 1,
  kWelcome = 2,
  kAck = 3,      // the only one of the link's packets that is not itself acknowledged
  kPing = 4,     // its payload is control messages or padding
  kOrdered = 5,  // bytes of the ordered lane: records
  kBulk = 6,     // bytes of the bulk lane: what the receiver has granted
};

enum class Lane : uint8_t { kOrdered, kBulk };

inline size_t index_of(Lane lane) { return static_cast<size_t>(lane); }
inline bool carries_data(PacketType type) {
  return type == PacketType::kOrdered || type == PacketType::kBulk;
}
inline Lane lane_of(PacketType type) { return type == PacketType::kOrdered ? Lane::kOrdered : Lane::kBulk; }

struct [[gnu::packed, gnu::may_alias]] Header {
  static constexpr uint8_t kAckNow = 1;
  static constexpr uint8_t kResend = 2;
  static constexpr uint8_t kSawDuplicate = 4;
  static constexpr uint8_t kEncrypted = 8;
  static constexpr uint8_t kPause = 16;
  static constexpr uint8_t kMarked = 32;
  static constexpr uint8_t kTimed = 64;
  static constexpr uint8_t kNoEcn = 128;
  static constexpr uint16_t kSaturated = 0xffff;

  std::array<char, 3> magic = kMagic;
  uint8_t version = kVersion;
  PacketType type = PacketType::kAck;
  uint8_t flags = 0;
  uint16_t length = 0;      // of the whole packet
  uint32_t connection = 0;  // chosen by this packet's receiver
  uint32_t ack = 0;         // low bits; every number below it has arrived or was given up
  uint64_t number = 0;
  uint16_t floor_distance = 0;  // nothing below number - floor_distance is in flight; or kSaturated
  uint16_t ack_delay = 0;       // ticks since the newest acknowledged packet was read; or kSaturated
  uint16_t ring_wait = 0;       // ticks that it may have waited to be read; or kSaturated
  uint16_t sack_size = 0;
  uint32_t offset = 0;  // low bits of the payload's place in its lane
};

inline constexpr size_t kHeaderSize = sizeof(Header);
static_assert(kHeaderSize == 36);
inline constexpr size_t kTagSize = 16;
inline constexpr size_t kCrcSize = 4;
inline constexpr size_t kOverhead = kHeaderSize + kTagSize + kCrcSize;

inline constexpr uint32_t kEthernetMtu = 1500;
// Packet sizes that fit IPv4 packets of 576, 1500 and 9000 bytes.
inline constexpr uint32_t kMinPacket = 548;
inline constexpr uint32_t kEthernetPacket = 1472;
inline constexpr uint32_t kMaxPacket = 8972;

inline constexpr Duration kTick = 256ns;

inline uint16_t to_ticks(Duration duration) {
  return static_cast<uint16_t>(std::clamp<int64_t>(duration / kTick, 0, Header::kSaturated));
}

// The 64-bit value nearest to `near` that has these low bits.
inline uint64_t widen(uint32_t low_bits, uint64_t near) {
  return near + static_cast<uint64_t>(static_cast<int32_t>(low_bits - static_cast<uint32_t>(near)));
}

// A selective ack: a packet number, then one bit for it and for each that follows.
class SackView {
 public:
  static constexpr size_t kMaxWords = 24;
  static constexpr size_t kMaxSize = 8 * (1 + kMaxWords);

  explicit SackView(Bytes bytes) : bytes_(bytes) {}

  bool empty() const { return bytes_.empty(); }
  uint64_t first() const { return load<uint64_t>(bytes_.data()); }
  uint64_t span() const { return (bytes_.size() - 8) * 8; }

  // One past the highest number that is marked.
  uint64_t end() const {
    return first() + span() - std::countl_zero(load<uint64_t>(bytes_.data() + bytes_.size() - 8));
  }

  bool contains(uint64_t number) const {
    if (empty()) return false;
    const uint64_t bit = number - first();
    return bit < span() && (std::to_integer<unsigned>(bytes_[8 + bit / 8]) >> (bit % 8) & 1) != 0;
  }

 private:
  Bytes bytes_;
};

enum class Verdict : uint8_t {
  kOk,
  kForeign,    // not Sluice's, or of an unknown version
  kMalformed,  // starts as Sluice's, but is too short for what it claims
  kBadCrc,
};

// Checks magic, length and CRC of the packet that starts a datagram. Others may follow it.
Verdict check_packet(Bytes datagram);
// The same without the CRC.
Verdict check_preamble(Bytes datagram);

// A packet that check_preamble() has passed.
class PacketView {
 public:
  explicit PacketView(Bytes datagram)
      : bytes_(datagram.first(load<uint16_t>(datagram.data() + offsetof(Header, length)))) {}

  // Read in place: a copy's fields would wait for the stores of the last packet's payload.
  const Header& header() const { return *reinterpret_cast<const Header*>(bytes_.data()); }
  Bytes bytes() const { return bytes_; }

  // Whether its parts fit together. The two views below need this.
  bool well_formed() const;

  SackView sack() const { return SackView(bytes_.subspan(kHeaderSize, header().sack_size)); }
  Bytes payload() const {
    return bytes_.subspan(kHeaderSize + header().sack_size, bytes_.size() - kOverhead - header().sack_size);
  }

 private:
  Bytes bytes_;
};

// Writes the CRC into a packet's last bytes.
void write_crc(MutableBytes packet);

}  // namespace sluice::wire
