#pragma once

#include <sys/types.h>

#include "base/bytes.hpp"

namespace sluice::shm {

// A word in a process's memory, which it keeps at this value for as long as a peer may read its buffers.
struct Canary {
  uint64_t address = 0;
  uint64_t value = 0;
};

// Copies straight out of a peer's memory. That fails, rather than giving wrong bytes, if the peer has taken
// its buffers back.
class PeerMemory {
 public:
  virtual ~PeerMemory() = default;
  virtual bool read(uint64_t address, MutableBytes into) const = 0;
};

// Linux's cross-memory attach, where the kernel allows it.
class ProcessMemory final : public PeerMemory {
 public:
  ProcessMemory(pid_t process, Canary canary) : process_(process), canary_(canary) {}

  // The canary is read last, in the same call. So a process that has died and left its id to another fails
  // too.
  bool read(uint64_t address, MutableBytes into) const override;

 private:
  pid_t process_;
  Canary canary_;
};

}  // namespace sluice::shm
