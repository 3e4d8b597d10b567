#pragma once

#include <string>
#include <string_view>

#include "driver/descriptor.hpp"

// Abstract Unix socket names: each is held by one socket of a network namespace, and goes with its process.
namespace sluice::dpdk {

// Both give a SOCK_SEQPACKET socket that does not block. They give none if the name is taken, or if nobody
// listens on it.
Descriptor claim_name(std::string_view name);
Descriptor connect_to_name(std::string_view name);

// These take any descriptor. A socket that was accepted has its listener's name.
bool is_bound_to(int fd, std::string_view name);
bool is_connected_to(int fd, std::string_view name);

}  // namespace sluice::dpdk
