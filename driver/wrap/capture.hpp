#pragma once

#include <filesystem>
#include <memory>

#include "driver/driver.hpp"

namespace sluice {

// Writes the 42 bytes of Ethernet, IPv4 and UDP headers that a datagram would have on the wire.
using FrameHeaders = void (*)(MutableBytes out42, SocketAddress from, SocketAddress to, Bytes payload);

// Records what the driver sends and receives in a new CaptureFile. Throws Error if it cannot make it.
// Only a driver of Layer::kDatagram needs `headers`.
std::unique_ptr<Driver> with_capture(std::unique_ptr<Driver> driver, const std::filesystem::path& file,
                                     uint64_t limit, FrameHeaders headers);

}  // namespace sluice
