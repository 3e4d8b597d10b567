#pragma once

#include <algorithm>
#include <optional>

#include "base/ip/checksum.hpp"
#include "driver/device.hpp"

// Views of network headers. parse() gives one only if the header is whole, so no accessor reads out of
// bounds. A payload may still be cut short, by a capture or a device: truncated() tells.
namespace sluice::net {

inline constexpr uint16_t kEtherTypeIpv4 = 0x0800;
inline constexpr uint16_t kEtherTypeArp = 0x0806;
inline constexpr uint16_t kEtherTypeVlan = 0x8100;
inline constexpr uint16_t kEtherTypeIpv6 = 0x86dd;

inline constexpr uint8_t kProtocolHopByHop = 0;
inline constexpr uint8_t kProtocolIcmp = 1;
inline constexpr uint8_t kProtocolUdp = 17;
inline constexpr uint8_t kProtocolIcmpv6 = 58;

// It shows that a packet of neighbour discovery has passed no router.
inline constexpr uint8_t kNeighbourHopLimit = 255;

inline constexpr MacAddress kBroadcastMac = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

class EthernetView {
 public:
  static constexpr size_t kSize = 14;

  static std::optional<EthernetView> parse(Bytes bytes) {
    if (bytes.size() < kSize) return std::nullopt;
    return EthernetView(bytes);
  }

  bool is_for(const MacAddress& mac) const { return std::memcmp(bytes_.data(), mac.data(), sizeof mac) == 0; }
  bool is_for_ipv6_group() const { return load_be16(bytes_.data()) == 0x3333; }
  MacAddress source() const { return load<MacAddress>(&bytes_[6]); }
  uint16_t ether_type() const { return load_be16(&bytes_[12]); }
  Bytes payload() const { return bytes_.subspan(kSize); }

 private:
  explicit EthernetView(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

// What follows kEtherTypeVlan (IEEE 802.1Q).
class VlanView {
 public:
  static constexpr size_t kSize = 4;

  static std::optional<VlanView> parse(Bytes bytes) {
    if (bytes.size() < kSize) return std::nullopt;
    return VlanView(bytes);
  }

  uint8_t priority() const { return load<uint8_t>(bytes_.data()) >> 5; }
  uint16_t id() const { return load_be16(bytes_.data()) & 0xfff; }
  uint16_t ether_type() const { return load_be16(&bytes_[2]); }
  Bytes payload() const { return bytes_.subspan(kSize); }

 private:
  explicit VlanView(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

// RFC 826, for IPv4 on Ethernet only.
class ArpView {
 public:
  static constexpr size_t kSize = 28;
  static constexpr uint16_t kRequest = 1;
  static constexpr uint16_t kReply = 2;
  // The types of both kinds of address, then their lengths.
  static constexpr std::array<uint8_t, 6> kPreamble = {0, 1, 8, 0, 6, 4};

  static std::optional<ArpView> parse(Bytes bytes) {
    if (bytes.size() < kSize || !std::ranges::equal(bytes.first(6), bytes_of(kPreamble))) return std::nullopt;
    return ArpView(bytes);
  }

  uint16_t operation() const { return load_be16(&bytes_[6]); }
  MacAddress sender_mac() const { return load<MacAddress>(&bytes_[8]); }
  uint32_t sender_ip() const { return load_be32(&bytes_[14]); }
  uint32_t target_ip() const { return load_be32(&bytes_[24]); }

 private:
  explicit ArpView(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

// RFC 791.
class Ipv4View {
 public:
  static constexpr size_t kSize = 20;  // without options
  static constexpr uint16_t kDontFragment = 0x4000;

  static std::optional<Ipv4View> parse(Bytes bytes) {
    if (bytes.size() < kSize || load<uint8_t>(bytes.data()) >> 4 != 4) return std::nullopt;
    const Ipv4View view(bytes);
    const size_t header = view.header_size();
    if (header < kSize || header > bytes.size() || header > view.total_length()) return std::nullopt;
    return view;
  }

  size_t header_size() const { return (load<uint8_t>(bytes_.data()) & 0xfU) * size_t{4}; }
  uint8_t type_of_service() const { return load<uint8_t>(&bytes_[1]); }
  uint16_t total_length() const { return load_be16(&bytes_[2]); }
  bool is_fragment() const { return (load_be16(&bytes_[6]) & 0x3fff) != 0; }
  uint8_t protocol() const { return load<uint8_t>(&bytes_[9]); }
  uint32_t source() const { return load_be32(&bytes_[12]); }
  uint32_t destination() const { return load_be32(&bytes_[16]); }
  bool checksum_ok() const { return Checksum().add(bytes_.first(header_size())).value() == 0; }
  bool truncated() const { return total_length() > bytes_.size(); }

  // Without the padding of a short Ethernet frame.
  Bytes payload() const {
    return bytes_.first(std::min<size_t>(total_length(), bytes_.size())).subspan(header_size());
  }

 private:
  explicit Ipv4View(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

// RFC 8200.
class Ipv6View {
 public:
  static constexpr size_t kSize = 40;

  static std::optional<Ipv6View> parse(Bytes bytes) {
    if (bytes.size() < kSize || load<uint8_t>(bytes.data()) >> 4 != 6) return std::nullopt;
    return Ipv6View(bytes);
  }

  uint8_t type_of_service() const { return static_cast<uint8_t>(load_be16(bytes_.data()) >> 4); }
  uint8_t protocol() const { return load<uint8_t>(&bytes_[6]); }  // or the first extension header
  uint8_t hop_limit() const { return load<uint8_t>(&bytes_[7]); }
  IpAddress source() const { return load<IpAddress>(&bytes_[8]); }
  IpAddress destination() const { return load<IpAddress>(&bytes_[24]); }
  bool truncated() const { return total_length() > bytes_.size(); }
  Bytes payload() const { return bytes_.first(std::min(total_length(), bytes_.size())).subspan(kSize); }
  bool is_icmp_checksum_ok(Bytes message) const {
    return ipv6_pseudo_header(bytes_.data(), kProtocolIcmpv6, message.size()).add(message).value() == 0;
  }

 private:
  explicit Ipv6View(Bytes bytes) : bytes_(bytes) {}
  size_t total_length() const { return kSize + load_be16(&bytes_[4]); }
  Bytes bytes_;
};

// RFC 792 and RFC 4443. The identifier and the sequence number are those of an echo.
class IcmpView {
 public:
  static constexpr size_t kSize = 8;
  static constexpr uint8_t kEchoReply = 0;
  static constexpr uint8_t kEchoRequest = 8;
  // The rest are IPv6's.
  static constexpr uint8_t kEchoRequestV6 = 128;
  static constexpr uint8_t kEchoReplyV6 = 129;
  static constexpr uint8_t kListenerQuery = 130;
  static constexpr uint8_t kListenerReport = 131;
  static constexpr uint8_t kNeighbourRequest = 135;
  static constexpr uint8_t kNeighbourReply = 136;

  static std::optional<IcmpView> parse(Bytes bytes) {
    if (bytes.size() < kSize) return std::nullopt;
    return IcmpView(bytes);
  }

  uint8_t type() const { return load<uint8_t>(bytes_.data()); }
  uint16_t identifier() const { return load_be16(&bytes_[4]); }
  uint16_t sequence() const { return load_be16(&bytes_[6]); }
  bool checksum_ok() const { return Checksum().add(bytes_).value() == 0; }
  Bytes payload() const { return bytes_.subspan(kSize); }

 private:
  explicit IcmpView(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

// What follows the ICMP header of a neighbour request or reply (RFC 4861).
class DiscoveryView {
 public:
  static std::optional<DiscoveryView> parse(Bytes bytes) {
    if (bytes.size() < sizeof(IpAddress)) return std::nullopt;
    return DiscoveryView(bytes);
  }

  IpAddress target() const { return load<IpAddress>(bytes_.data()); }
  // The sender's in a request, and the target's in a reply.
  std::optional<MacAddress> mac() const {
    constexpr size_t kUnit = 8;
    for (size_t at = sizeof(IpAddress); at + kUnit <= bytes_.size();) {
      const auto [type, units] = load<std::array<uint8_t, 2>>(&bytes_[at]);
      if (units == 0) break;
      if (type == 1 || type == 2) return load<MacAddress>(&bytes_[at + 2]);
      at += units * kUnit;
    }
    return std::nullopt;
  }

 private:
  explicit DiscoveryView(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

// RFC 768.
class UdpView {
 public:
  static constexpr size_t kSize = 8;

  static std::optional<UdpView> parse(Bytes bytes) {
    if (bytes.size() < kSize || UdpView(bytes).length() < kSize) return std::nullopt;
    return UdpView(bytes);
  }

  uint16_t source_port() const { return load_be16(bytes_.data()); }
  uint16_t destination_port() const { return load_be16(&bytes_[2]); }
  uint16_t length() const { return load_be16(&bytes_[4]); }
  uint16_t checksum() const { return load_be16(&bytes_[6]); }  // 0 if the sender made none
  bool truncated() const { return length() > bytes_.size(); }
  Bytes payload() const { return bytes_.first(std::min<size_t>(length(), bytes_.size())).subspan(kSize); }

 private:
  explicit UdpView(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

}  // namespace sluice::net
