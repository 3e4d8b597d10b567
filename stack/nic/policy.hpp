#pragma once

#include <bitset>
#include <optional>
#include <string_view>

#include "driver/nic/protocol.hpp"

namespace sluice::nic {

// Bit N stands for the number N.
using NumberSet = std::bitset<64>;

// "0,24-26", with numbers from 0 to `most`. Throws Error.
NumberSet parse_number_set(std::string_view text, unsigned most);

// What the administrator lets clients have.
struct Policy {
  static constexpr uint16_t kFirstUnprivilegedPort = 1024;

  std::optional<unsigned> clients_per_user;
  std::optional<PortRange> ports;
  TrafficClass usual_class;  // for a client that names none
  // By default, all but the classes that networks keep for their own control.
  NumberSet allowed_dscps = parse_number_set("0-47", 63);
  NumberSet allowed_priorities = parse_number_set("0-5", 7);

  // The most clients of one user. By default, one user cannot take every port.
  unsigned user_share() const;

  // These throw an Error that is meant for the client.
  std::optional<PortRange> ports_for(const Request& request) const;
  TrafficClass class_for(const Request& request) const;
};

}  // namespace sluice::nic
