#pragma once

#include "pcap/decode/socket.hpp"
#include "pcap/read/capture.hpp"

// Strips link headers, tags and tunnels, down to the innermost UDP payload.
namespace sluice::pcap {

enum class Header : uint8_t {
  kEthernet,
  kCooked,
  kLoopback,
  kIpv4,
  kIpv6,
  kUdp,
  // Those from here on are encapsulation.
  kVlan,
  kGre,
  kPpp,
  kErspan1,
  kErspan2,
  kErspan3,
  kVxlan,
  kVxlanGpe,
  kGeneve,
  kGue,
  kFou,
  kMpls,
  kAh,
  kUnknown,  // whatever came before an IP packet that a search has found
};

inline constexpr size_t kHeaderKinds = static_cast<size_t>(Header::kUnknown) + 1;

std::string_view name_of(Header header);
inline bool is_encapsulation(Header header) { return header >= Header::kVlan; }

// Why stripping stopped short of a whole payload.
enum class StopReason : uint8_t {
  kNone,
  kTruncated,  // by the capture
  kMalformed,  // a header contradicts itself or the frame's length
  kFragment,
  kTooDeep,
  kUnknownLink,
};

// Why a frame may carry traffic that cannot be seen.
enum class Opaque : uint8_t {
  kNone,
  kEsp,
  kWireGuard,
  kMacsec,
  kUnknownEncapsulation,
  kFragment,
  kTruncated,
  kTooDeep,
  kUnknownLink,
};

inline constexpr size_t kOpaqueKinds = static_cast<size_t>(Opaque::kUnknownLink) + 1;

std::string_view name_of(Opaque opaque);

enum class Checksum : uint8_t {
  kAbsent,  // none was made, or not all that it covers was captured
  kGood,
  kOffloaded,  // captured before the NIC filled it in
  kBad,
};

struct Layers {
  static constexpr size_t kMaxHeaders = 32;

  struct Place {
    Header header;
    uint32_t offset;
    uint32_t size;
  };

  std::span<const Place> headers() const { return std::span(places).first(count); }

  std::array<Place, kMaxHeaders> places;
  size_t count = 0;
  StopReason stop = StopReason::kNone;
  Opaque opaque = Opaque::kNone;  // by the headers alone; a datagram may yet be of a known protocol
  bool is_cut_by_tunnel = false;  // a mirror says so, or the outer packet is a first fragment
  bool is_pause = false;          // IEEE 802.3x or 802.1Qbb

  Path path;  // of the innermost IP header and the innermost UDP header
  bool has_ports = false;
  Bytes ip_packet;
  Checksum ip_checksum = Checksum::kAbsent;

  bool is_datagram = false;  // the innermost header is UDP; then these are set
  Bytes payload;
  size_t payload_length = 0;  // on the wire
  Checksum udp_checksum = Checksum::kAbsent;

  Bytes tcp_segment;
};

bool is_known_link(int link_type);

Layers strip(const Record& record);

}  // namespace sluice::pcap
