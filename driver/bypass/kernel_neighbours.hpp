#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/time.hpp"
#include "driver/host/kernel_routes.hpp"

namespace sluice {

// Answers the stack's requests for neighbours from the kernel's tables, on an interface where the kernel gets
// the replies.
class KernelNeighbours {
 public:
  // Throws Error.
  KernelNeighbours(uint32_t interface, IpAddress own_ip) : interface_(interface), own_ip_(own_ip) {}

  // Takes note of a request of ARP or of neighbour discovery. False if the frame is to go on the wire.
  bool take_request(Bytes frame);

  bool has_pending() const { return !pending_.empty(); }

  // The replies that can be given by now. They last until the next call.
  std::span<PacketBuffer> replies();

 private:
  using Frame = std::vector<std::byte>;

  struct PendingRequest {
    Frame request;
    IpAddress next_hop;
    Time asked{};
    Time next_check{};
  };

  KernelRoutes kernel_;
  uint32_t interface_;
  IpAddress own_ip_;
  std::map<IpAddress, PendingRequest> pending_;  // by the address that is asked for
  Time next_check_{};                            // the earliest of theirs
  std::vector<Frame> frames_;
  std::vector<PacketBuffer> replies_;
};

}  // namespace sluice
