#pragma once

// What the raw modes put in a datagram.

#include <optional>

#include "stack/wire/crc32c.hpp"
#include "tools/perf/pattern.hpp"

namespace sluice::tools::perf {

inline constexpr size_t kMaxDatagram = 65535;

inline bool is_one_host(IpAddress ip) { return ip.is_unicast() || ip.is_loopback(); }

// Starts a measured datagram. The Pattern fills the rest.
struct Stamp {
  uint32_t number = 0;
  uint32_t guard = 0;  // shows damage to the number or the length

  static Stamp of(uint32_t number, size_t size) { return {number, ~number ^ static_cast<uint32_t>(size)}; }
  friend bool operator==(const Stamp&, const Stamp&) = default;
};

inline void write_datagram(MutableBytes out, uint32_t number, const Pattern& pattern) {
  store(out.data(), Stamp::of(number, out.size()));
  copy_bytes(out.data() + sizeof(Stamp), pattern.payload(number, out.size() - sizeof(Stamp)));
}

// Without a valid stamp the rest cannot be judged, and that counts as one.
inline uint64_t wrong_bytes_in(Bytes datagram, const Pattern& pattern) {
  if (datagram.size() < sizeof(Stamp)) return 1;
  const auto stamp = load<Stamp>(datagram.data());
  if (stamp != Stamp::of(stamp.number, datagram.size())) return 1;
  const Bytes rest = datagram.subspan(sizeof stamp);
  return wrong_bytes_in(rest, pattern.payload(stamp.number, rest.size()));
}

// A sender asks "are you there?" before it sends anything else, so it floods nobody who has not answered, and
// no network with ARP requests. The answer is no longer than the question.
struct Probe {
  static constexpr uint64_t kMark = 0x6672'6570'6563'6c73;

  uint64_t mark = kMark;
  uint64_t received = 0;  // in an answer: the datagrams so far, without probes
  uint32_t number = 0;
  uint16_t is_answer = 0;
  uint16_t accepts_gso = 0;
  uint64_t crc = 0;

  uint64_t right_crc() const { return wire::crc32c(bytes_of(*this).first(offsetof(Probe, crc))); }

  static std::optional<Probe> parse(Bytes datagram) {
    if (datagram.size() != sizeof(Probe) || load<uint64_t>(datagram.data()) != kMark) return std::nullopt;
    const auto probe = load<Probe>(datagram.data());
    return probe.crc == probe.right_crc() ? std::optional(probe) : std::nullopt;
  }
};

}  // namespace sluice::tools::perf
