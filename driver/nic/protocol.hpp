#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/ip/locator.hpp"
#include "driver/options.hpp"

// How a client attaches to `sluice nic`, on a Unix socket for each rail:
//
// | From   | Message  | Its descriptor                                                                 |
// |--------|----------|--------------------------------------------------------------------------------|
// | daemon | kVersion | none                                                                           |
// | client | Request  | none, or the *token* from an earlier daemon, to get the same port again        |
// | daemon | Reply    | the rings, unless it refuses                                                   |
// | daemon | one byte | the token: the socket that keeps the port from the kernel, while either has it |
//
// After that the socket only tells each side when the other has gone. A daemon that may do so sends its
// version in the name of the client's user. A client in a user namespace, which cannot see root, waits for
// that before it shows its token.
namespace sluice::nic {

// An abstract name, so it belongs to the network namespace and goes with the daemon.
inline constexpr std::string_view kSocketName = "sluice-nic";

// Of these messages and of the rings. Every version's messages start with it. Jobs outlive an upgrade of the
// daemon, so one with a later version must still serve this one.
inline constexpr uint32_t kVersion = 3;

inline constexpr uint8_t kMaxCores = 16;

struct Request {
  uint32_t version = kVersion;
  PortRange ports;  // zeros for any
  TrafficClass traffic_class;
  uint16_t preferred_port = 0;
  uint32_t rail = 0;
};

struct Reply {
  uint32_t version = kVersion;
  Locator locator;  // its port is 0 for a refusal
  int16_t numa_node = -1;
  uint16_t cores = 1;
  uint8_t rails = 0;
  uint8_t accepts_gso = 0;
  std::array<uint16_t, kMaxSourcePorts - 1> more_ports{};  // to send from; zeros after the last
  std::array<char, 300> text{};  // the daemon's driver, or why it refuses; padded with zeros

  void set_text(std::string_view line) { line.copy(text.data(), text.size()); }
  std::string_view get_text() const {
    const std::string_view all(text.data(), text.size());
    return all.substr(0, all.find('\0'));
  }
};

}  // namespace sluice::nic
