#pragma once

#include <filesystem>
#include <memory>

#include "driver/device.hpp"

namespace sluice {

// Writes the 42 bytes of Ethernet, IPv4 and UDP headers that a datagram would have on the wire.
using FrameHeaders = void (*)(MutableBytes out42, SocketAddress from, SocketAddress to, Bytes payload);

// Records what the queue sends and receives in a new CaptureFile. Throws Error if it cannot make it.
// Only a device of Layer::kDatagram needs `headers`.
std::unique_ptr<Queue> with_capture(std::unique_ptr<Queue> queue, const DeviceInfo& device,
                                    const std::filesystem::path& file, uint64_t limit, FrameHeaders headers);

}  // namespace sluice
