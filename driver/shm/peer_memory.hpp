#pragma once

#include <sys/types.h>

#include "base/bytes.hpp"

namespace sluice::shm {

// A word in a process's memory, which it keeps at this value for as long as it lends its buffers.
struct Seal {
  uint64_t address = 0;
  uint64_t value = 0;
};

// Copies straight out of another process, where the kernel allows that.
class PeerMemory {
 public:
  PeerMemory(pid_t process, Seal seal) : process_(process), seal_(seal) {}

  // The seal is read last, in the same call. So this fails, rather than giving wrong bytes, if the process
  // has taken its buffer back, or has died and left its id to another.
  bool read(uint64_t address, MutableBytes into) const;

 private:
  pid_t process_;
  Seal seal_;
};

}  // namespace sluice::shm
