#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/time.hpp"
#include "driver/host/kernel_neighbours.hpp"

namespace sluice::dpdk {

// Answers the stack's ARP requests from the kernel's tables, on an interface where the kernel gets the
// replies.
class KernelArp {
 public:
  // Throws Error.
  KernelArp(const std::string& interface, uint32_t own_ip) : kernel_(interface, own_ip) {}

  // False if the frame is not ARP.
  bool take_request(Bytes frame);

  bool has_pending() const { return !pending_.empty(); }

  // The replies that can be given by now. They last until the next call.
  std::span<PacketBuffer> replies();

 private:
  using Frame = std::array<std::byte, 42>;

  struct PendingRequest {
    Frame request;
    uint32_t next_hop;
    Time asked{};
    Time next_check{};
  };

  KernelNeighbours kernel_;
  std::map<uint32_t, PendingRequest> pending_;  // by the address that is asked for
  Time next_check_{};                           // the earliest of theirs
  std::vector<Frame> frames_;
  std::vector<PacketBuffer> replies_;
};

}  // namespace sluice::dpdk
