#pragma once

#include "base/counters.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/shm/bootstrap.hpp"

namespace sluice::shm {

// The same text for processes that can share rings: one boot of one kernel, one network namespace, one user.
// Clones of a virtual machine may have the same text too.
std::string describe_host();

// "ulimit -f" counts shared memory as a file. Rings shrink to fit it, but only so far.
bool can_make_rings();

// Passes each ring as a sealed memfd over a Unix socket with an abstract name, so nothing is on disk.
class BootstrapSocket final : public Bootstrap {
 public:
  // Throws Error.
  BootstrapSocket(uint64_t id, Counters& counters);

  bool is_listening(uint64_t id) override;
  bool is_own_address(IpAddress ip) override;
  Connected connect(uint64_t id, const PeerInfo& self, size_t capacity) override;
  void ring_doorbell(uint64_t id) override;
  bool has_events() const override;
  int descriptor() const override { return epoll_.get(); }
  Events take_events() override;

 private:
  void watch(const Descriptor& socket, uint32_t events, uint64_t id);
  void accept_peers();
  void take_ring(Descriptor socket, Events& events);

  Counters& counters_;
  Descriptor listener_;
  Descriptor epoll_;
  std::vector<Descriptor> awaited_;    // accepted, and yet to bring their ring
  std::vector<Interface> interfaces_;  // read when first needed
};

}  // namespace sluice::shm
