#pragma once

#include <unordered_set>
#include <vector>

#include "pcap/decode/layers.hpp"
#include "pcap/decode/tag_checker.hpp"
#include "pcap/decode/usnic.hpp"

// Says what each captured frame is, and whether it is valid.
namespace sluice::pcap {

enum class Protocol : uint8_t { kSluice, kUsnic, kOther };
enum class Verdict : uint8_t { kOk, kTruncated, kBadChecksum, kBadCrc, kBadAuth, kMalformed };

std::string_view name_of(Protocol protocol);
std::string_view name_of(Verdict verdict);

// One Sluice packet. A datagram that GSO or GRO merged has several.
struct Packet {
  Bytes bytes;  // as far as captured
  std::optional<wire::Header> header;
  Verdict verdict = Verdict::kOk;
  bool crc_holds = false;
  TagCheck tag = TagCheck::kUnchecked;
  Bytes payload;  // empty unless the packet is valid, and in clear or decrypted
};

inline bool is_handshake(wire::PacketType type) {
  return type == wire::PacketType::kHello || type == wire::PacketType::kWelcome;
}

struct Frame {
  uint64_t number = 0;
  Record record;
  Layers layers;
  Protocol protocol = Protocol::kOther;
  Verdict verdict = Verdict::kOk;
  Opaque opaque = Opaque::kNone;
  std::vector<Packet> packets;
  size_t unseen_packets = 0;  // merged into the datagram, but beyond the snap length
  UsnicFrame usnic;
};

// Directions that are followed at once. Frames of further ones are still decoded and counted.
inline constexpr size_t kMaxFlows = 65536;

class Decoder {
 public:
  explicit Decoder(std::span<const security::LinkSecrets> keys = {}) : tags_(keys) {}

  // The result is on loan until the next call, and no longer than the record.
  const Frame& decode(uint64_t number, const Record& record);

 private:
  void find_parts();
  Packet whole_packet(Bytes rest);
  void find_usnic();
  Verdict verdict() const;
  Opaque opaque() const;

  Frame frame_;
  TagChecker tags_;
  std::vector<std::byte> opened_;
  std::unordered_set<Path, HashBytes> usnic_paths_;
};

}  // namespace sluice::pcap
