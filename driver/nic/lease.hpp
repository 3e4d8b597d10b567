#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "driver/host/shared_region.hpp"
#include "driver/nic/protocol.hpp"
#include "driver/nic/ring.hpp"

// A client's side of protocol.hpp.
namespace sluice::nic {

struct Rings {
  Rings(const Reply& reply, const Descriptor& memory)
      : layout(reply.locator.max_packet, reply.cores), region(memory, layout.size()) {}

  std::byte* data() const { return region.bytes().data(); }

  Layout layout;
  SharedRegion region;
};

struct Lease {
  Descriptor socket;
  Descriptor token;
  Reply reply;
  std::shared_ptr<Rings> rings;
};

// Waits a moment, or until the socket has input. False ends the attempt.
using Pause = std::function<bool(const Descriptor& socket)>;

// Nothing if no daemon listens on that name or file. Nothing too if `pause` says so, or if a token is given
// and the daemon ends before it has answered. Throws Error.
std::optional<Lease> request_lease(const std::string& name, const Request& request, const Descriptor& token,
                                   const Pause& pause);

}  // namespace sluice::nic
