#pragma once

#include <functional>
#include <memory>

#include "driver/queue.hpp"
#include "driver/wrap/capture_file.hpp"

namespace sluice {

// Writes the Ethernet, IP and UDP headers that a datagram would have on the wire, and returns their size.
using FrameHeaders = std::function<size_t(MutableBytes room, const PacketBuffer& datagram, bool is_incoming)>;

// Records what the queue sends and receives. A queue of whole frames needs no `headers`.
std::unique_ptr<Queue> with_capture(std::unique_ptr<Queue> queue, std::shared_ptr<CaptureFile> file,
                                    FrameHeaders headers);

}  // namespace sluice
