#pragma once

#include <map>
#include <set>

#include "driver/shm/bootstrap.hpp"
#include "stack/wire/address.hpp"

namespace sluice::sim {

// Stands in for the operating system under the hosts that share memory. Their rings are the shipping ones.
class Machine {
 public:
  explicit Machine(uint64_t number);

  wire::HostId id() const { return id_; }
  // The machine must outlive the result.
  std::unique_ptr<shm::Bootstrap> listen(const wire::Address& endpoint);

  bool allows_single_copy = true;  // as kernel.yama.ptrace_scope may not
  bool is_busy = false;            // no ring can be passed for now
  uint64_t doorbells = 0;

 private:
  class Endpoint;
  class Memory;
  struct ReaderMapping;

  wire::HostId id_{};
  std::map<wire::EndpointId, Endpoint*> listening_;
  std::set<IpAddress> addresses_;
};

}  // namespace sluice::sim
