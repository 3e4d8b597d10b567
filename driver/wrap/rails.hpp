#pragma once

#include <memory>
#include <vector>

#include "driver/device.hpp"

namespace sluice {

// Of rails of datagrams, taken as one device.
DeviceInfo joined_info(std::span<const DeviceInfo> rails);

// Several devices as one. `infos` describe their datagrams. Its queue comes from join_queues().
std::unique_ptr<Device> join_devices(
    std::vector<std::unique_ptr<Device>> rails, std::span<const DeviceInfo> infos,
    std::function<std::unique_ptr<Queue>(Device&, Counters&)> open_datagram_queue);

// Makes one queue of datagrams from those of several rails. Each packet leaves by the rail that it names, at
// the cost of one copy. A rail that is stuck holds up no other.
std::unique_ptr<Queue> join_queues(std::vector<std::unique_ptr<Queue>> rails, uint32_t max_packet,
                                   Counters& counters);

}  // namespace sluice
